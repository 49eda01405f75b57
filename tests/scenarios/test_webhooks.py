"""The public listener."""

import asyncio

import aiohttp
import pytest

from gateway.server.webhooks import MAX_BODY_BYTES
from tests.fakes.chat_service import ADA
from tests.harness import without_matrix
from tests.servers import free_port


@pytest.fixture
async def public(bot, telegram, slack):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    await bot.stop()
    hooks = telegram.webhook_environment(f"{url}/telegram") | slack.webhook_environment(
        f"{url}/slack"
    )
    await bot.start(**hooks, SLACK_APP_TOKEN="", webhook_port=port)
    await telegram.until(lambda: telegram.webhook_url)
    return url


async def status_of(method, url, **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status


@without_matrix
async def test_both_platforms_are_answered_by_webhook(bot, platform, public):
    assert await bot.ask(platform, ADA, "hello") == "You said: hello"


@pytest.mark.parametrize("path", ["telegram", "slack"])
async def test_unsigned_and_oversize_requests_are_refused(bot, public, path):
    async def chunks():
        for _ in range(17):
            yield b" " * (MAX_BODY_BYTES // 16)

    assert await status_of("POST", f"{public}/{path}", json={"update_id": 1}) in (401, 403)
    assert await status_of("POST", f"{public}/{path}", data=chunks()) == 413
    assert await bot.rows() == {}


async def test_a_body_that_never_ends_is_given_up_on(public, monkeypatch):
    monkeypatch.setattr("gateway.server.webhooks.BODY_SECONDS", 0.05)

    async def stalling():
        yield b"{"
        await asyncio.Future()

    async with asyncio.timeout(30):
        assert await status_of("POST", f"{public}/slack", data=stalling()) == 413


@pytest.mark.parametrize("path", ["metrics", "readyz", "api/users", "openapi.json"])
async def test_the_public_listener_serves_nothing_else(public, path):
    assert await status_of("GET", f"{public}/{path}") in (404, 405)
