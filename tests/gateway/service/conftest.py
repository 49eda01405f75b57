import aiohttp
import pytest

from gateway.service import Memory
from tests.gateway.service.client import ADA, Client
from tests.harness import Bot


@pytest.fixture
async def bot(request, tmp_path):
    """With no platform and no model, so facts come from patterns."""
    settings = {}
    if "database_urls" in request.fixturenames:
        urls = request.getfixturevalue("database_urls")
        settings = {"database_url": urls.data, "keys_url": urls.keys}
    async with Bot(tmp_path / "home", **settings) as running:
        yield running


@pytest.fixture
async def http(bot):
    async with aiohttp.ClientSession(bot.url) as session:
        yield session


@pytest.fixture
async def client(bot, http):
    return await Client.of(bot, http, ADA)


@pytest.fixture(params=["python", "http"])
async def memory(request, bot, http):
    """Ada's memory, through either door."""
    if request.param == "python":
        return await Memory.of(bot.core, ADA)
    return await Client.of(bot, http, ADA)
