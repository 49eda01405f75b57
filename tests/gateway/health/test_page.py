"""When people get no answers, the page in a real Chromium, `doctor` and the metrics all say so."""

import pytest
from playwright.async_api import expect

from tests.fakes.chat_service import ADA, BOB
from tests.gateway.admin.browsing import open_content, press
from tests.gateway.admin.test_page import says
from tests.gateway.health.looking import (
    REVOKED,
    doctor,
    fail_sends,
    metrics,
    no_room_for,
    troubled,
    well,
)


async def shows(page, light):
    await page.goto("/")
    await expect(page.locator(".light.bad").filter(has_text=light)).to_have_text(f"{light} failing")


async def is_green(page):
    await page.goto("/")
    await expect(page.locator(".light").first).to_be_visible()
    await expect(page.locator(".light.bad, .banner.bad")).to_have_count(0)


async def test_a_revoked_key_is_a_red_light_and_its_errors_are_no_replies(
    bot, page, api, telegram, claude
):
    await bot.ask(telegram, ADA, "hello")
    await is_green(page)
    before = (await api.get("/api/activity"))["total"]

    claude.outage = REVOKED
    assert "I can't use the model" in await bot.ask(telegram, ADA, "my locker code is 4471")
    await shows(page, "Model")
    await says(page, "the API key was not accepted")
    await says(page, "Check ANTHROPIC_API_KEY")
    await says(page, "1 error and 0 not delivered")
    assert "locker" not in await page.content()
    after = (await api.get("/api/activity"))["total"]
    assert (after["replies"], after["reply_seconds"]) == (1, before["reply_seconds"])
    measured = await metrics(bot)
    assert (measured['trouble{part="model"}'], measured['up{part="model"}']) == (2, 0)
    assert (measured["reply_seconds_count"], measured["error_replies_total"]) == (1, 1)
    assert (await api("GET", "/readyz")).status == 200
    await press(page, "Replies", "link")
    await says(page, "I can't use the model")

    claude.outage = None
    await bot.ask(telegram, BOB, "hello")
    await is_green(page)


@pytest.mark.settings(daily_tokens=1)
async def test_a_spent_budget_is_a_red_light_until_midnight(bot, page, api, telegram):
    await bot.ask(telegram, ADA, "hello")
    assert "budget" in await bot.ask(telegram, BOB, "hello")
    await shows(page, "Budget")
    await says(page, "Raise CHATKEEP_DAILY_TOKENS")
    await says(page, "1 error and 0 not delivered")
    measured = await metrics(bot)
    assert measured['trouble{part="budget"}'] == 2
    assert measured['budget_used_ratio{unit="tokens"}'] > 1
    assert measured["reply_seconds_count"] == 1
    found = await doctor(bot)
    assert "fault Budget: " in found
    bot.clock.advance(days=1)
    await well(bot)


async def test_refused_sends_are_not_called_answered(bot, page, platform):
    title, name = type(platform).__name__.removeprefix("Fake"), platform.key(ADA).split(":")[0]
    fail_sends(platform)
    assert await bot.ask(platform, ADA, "hello") == ""
    await shows(page, title)
    await says(page, f"replies are not delivered: {title} refused the call")
    await says(page, "0 errors and 1 not delivered")
    measured = await metrics(bot)
    assert (measured[f'up{{part="{name}"}}'], measured[f'trouble{{part="{name}"}}']) == (0, 2)
    found = await doctor(bot)
    assert f"fault {title}: in `serve`, replies are not" in found

    await press(page, "Replies", "link")
    await expect(page.locator("td .badge")).to_have_text("Not delivered")
    await says(page, f"{title} refused the call")
    await open_content(page, platform.key(ADA))
    await press(page, "Traces", "link")
    await expect(page.locator("summary .badge")).to_have_text("Not delivered")
    await says(page, f"{title} refused the call")

    platform.heal()
    await bot.ask(platform, BOB, "hello")
    await is_green(page)


@pytest.mark.parametrize("database_urls", ["postgresql"], indirect=True)
@pytest.mark.parametrize("table", ["inbox", "turns"])
async def test_a_full_disk_shows_though_small_writes_pass(
    database_urls, bot, page, api, telegram, table
):
    await bot.ask(telegram, BOB, "hello")
    with no_room_for(table, database_urls.data):
        await telegram.say(ADA, "hello")
        await troubled(bot, "store")
        await shows(page, "Database")
        await says(page, "No space left on device")
        await says(page, "Failures")
        measured = await metrics(bot)
        assert (measured['up{part="store"}'], measured['trouble{part="store"}']) == (0, 2)
        found = await doctor(bot)
        assert "fault Database: in `serve`" in found and "No space left" in found
    await telegram.shown(ADA, "You said: hello")
    await bot.idle()
    # The figures that found no room were kept, and are saved by this look.
    assert (await api.get("/api/activity"))["total"]["replies"] == 2
    await well(bot)
    await is_green(page)


@pytest.mark.parametrize("database_urls", ["postgresql"], indirect=True)
async def test_the_lights_outlast_the_database(database_urls, bot, page, postgresql):
    assert "inbox_depth" in await metrics(bot)
    postgresql.stop()
    await page.goto("/")
    await says(page, "The database cannot be used just now")
    assert "is unavailable" in await troubled(bot, "store")
    measured = await metrics(bot)
    assert measured['trouble{part="store"}'] == 2
    assert "inbox_depth" not in measured
    postgresql.start()
    await well(bot)
