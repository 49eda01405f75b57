import shutil

import pytest

from tests.fakes.claude import FakeClaude
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.harness import Bot


@pytest.fixture
async def telegram():
    """Set up as the docs say, so that mentions arrive."""
    async with FakeTelegram(privacy_mode=False) as fake:
        yield fake


@pytest.fixture
async def slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def claude():
    async with FakeClaude() as fake:
        yield fake
        assert fake.rejections == []


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
async def bot(request, home, telegram, slack, claude, matrix_if_used):
    """A running gateway. `@pytest.mark.settings(name=value)` changes its settings."""
    settings = {}
    for marker in reversed(list(request.node.iter_markers("settings"))):
        settings |= marker.kwargs
    if "database_urls" in request.fixturenames:
        urls = request.getfixturevalue("database_urls")
        settings |= {"database_url": urls.data, "keys_url": urls.keys}
    elif not home.exists():
        shutil.copytree(request.getfixturevalue("migrated_sqlite"), home)
    async with Bot(home, telegram, slack, claude, *matrix_if_used, **settings) as running:
        for matrix in matrix_if_used:
            # In a group, it hears nothing from before its very first sync.
            await matrix.acknowledged()
        yield running


@pytest.fixture(params=["telegram", "slack", "matrix"])
def platform(request):
    return request.getfixturevalue(request.param)
