from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest

from tests.channels.rig import Rig
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram


@asynccontextmanager
async def _rig(platform: str) -> AsyncIterator[Rig]:
    async with FakeTelegram() if platform == "telegram" else FakeSlack(ack_timeout=1) as service:
        rig = Rig(service)
        yield rig
        await rig.close()


@pytest.fixture(params=["telegram", "slack"])
async def rig(request: pytest.FixtureRequest) -> AsyncIterator[Rig]:
    async with _rig(request.param) as rig:
        yield rig


@pytest.fixture
async def telegram() -> AsyncIterator[Rig]:
    async with _rig("telegram") as rig:
        yield rig


@pytest.fixture
async def slack() -> AsyncIterator[Rig]:
    async with _rig("slack") as rig:
        yield rig
