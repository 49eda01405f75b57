import pytest

from tests.fakes.claude import FakeClaude
from tests.scenarios.conftest import home, slack, telegram

__all__ = ["home", "slack", "telegram"]


@pytest.fixture
async def claude():
    """It may refuse requests, since these tests give it wrong keys."""
    async with FakeClaude() as fake:
        yield fake
