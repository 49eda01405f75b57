"""A real Chromium, which talks to nothing but the listener under test."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.harness import ADMIN_TOKEN
from tests.servers import program

PHONE = {"width": 375, "height": 760}
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@asynccontextmanager
async def chromium():
    path = program("chromium", "chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            await browser.close()


async def press(page, name, role="button"):
    await page.get_by_role(role, name=name, exact=True).first.click()


async def log_in(page, token=ADMIN_TOKEN):
    await page.goto("/")
    await page.get_by_label("Admin token").fill(token)
    await press(page, "Log in")


async def open_content(page, user):
    await page.goto(f"/people/{user}")
    await page.get_by_label("Reason").select_option("support request")
    await press(page, "Open content")
