import pytest

from tests.fakes.chat_service import ADA
from tests.gateway.admin.client import Client
from tests.scenarios.conftest import bot, claude, home, slack, telegram  # noqa: F401


@pytest.fixture
def api(bot):  # noqa: F811
    return Client(bot)


@pytest.fixture
async def ada(bot, telegram):  # noqa: F811
    """The key of somebody who has told the bot a secret."""
    await bot.ask(telegram, ADA, "my locker code is 4471")
    return telegram.key(ADA)
