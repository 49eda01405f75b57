"""Fixtures for every test: a clock, and fresh databases on real servers."""

import gc
import shutil
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from sessionstore import migrations
from sessionstore.keys.masterkey import MasterKey
from sessionstore.sql.database import Database
from sessionstore.store import Store
from tests import forking
from tests.fakes.chat_service import TEAM
from tests.matrix.service import Matrix
from tests.matrix.synapse import Synapse
from tests.servers import PostgreSQL, Redis

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# Every client of an SDK would parse the same root certificates again, at 40 ms each.
ssl.create_default_context = cache(ssl.create_default_context)
# The collector would walk the SDKs' classes over and over.
gc.set_threshold(50_000, 20, 20)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cold: runs the installed program, and not a fork")


def pytest_collection_finish() -> None:
    gc.freeze()


def pytest_runtest_setup(item: pytest.Item) -> None:
    forking.enabled = not item.get_closest_marker("cold")
    _let_midnight_pass()


def _let_midnight_pass() -> None:
    """Servers keep the real time, and a day's end closes its summaries, budgets and counts."""
    if (seconds_left := -time.time() % 86_400) < 60:
        time.sleep(seconds_left)


@dataclass
class Clock:
    """Stands still until a test sets `now` or calls `advance`."""

    now: float = datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp()

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float = 0, *, days: float = 0) -> None:
        self.now += seconds + days * 86_400


class DatabaseUrls(NamedTuple):
    data: str
    keys: str


@pytest.fixture
def clock() -> Clock:
    return Clock()


@pytest.fixture(scope="session")
def postgresql() -> Iterator[PostgreSQL]:
    """One for each test process. A test may stop it: the fixtures below start it again."""
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server() -> Iterator[Redis]:
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def synapse() -> Iterator[Synapse]:
    with Synapse() as server:
        yield server


@pytest.fixture
async def matrix(synapse):
    async with Matrix(synapse, TEAM) as service:
        yield service


@pytest.fixture
def matrix_if_used(request):
    """Only a test that asks for it needs a Synapse."""
    chosen = getattr(request.node, "callspec", None) and request.node.callspec.params
    used = "matrix" in request.fixturenames or (chosen or {}).get("platform") == "matrix"
    return [request.getfixturevalue("matrix")] if used else []


def _migrate(urls: DatabaseUrls) -> None:
    for history, url in ((migrations.DATA, urls.data), (migrations.KEYS, urls.keys)):
        with closing(Database(url)) as database:
            history.upgrade(database)


def _sqlite_in(folder: Path) -> DatabaseUrls:
    return DatabaseUrls(f"sqlite:///{folder}/data.db", f"sqlite:///{folder}/keys.db")


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder to copy, with the tables but no keys. Migrating takes longer than most tests."""
    folder = tmp_path_factory.mktemp("migrated") / "home"
    _migrate(_sqlite_in(folder))
    return folder


@pytest.fixture(scope="session")
def migrated_postgresql(postgresql: PostgreSQL) -> str:
    postgresql.start()
    url = postgresql.create_database()
    _migrate(DatabaseUrls(url, url))
    return url


@pytest.fixture
def new_postgresql_url(postgresql: PostgreSQL) -> Iterator[Callable[..., str]]:
    """Each call makes an empty database, which is dropped after the test."""
    urls: list[str] = []

    def create(**how: str) -> str:
        urls.append(postgresql.create_database(**how))
        return urls[-1]

    yield create
    postgresql.start()
    for url in urls:
        postgresql.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_urls(request: pytest.FixtureRequest, tmp_path: Path) -> DatabaseUrls:
    """Laid out as by default: two SQLite files, or one PostgreSQL database for both.

    They are empty, unless a fixture is about to open them anyway.
    """
    fixture = request.getfixturevalue
    migrated = not {"store", "bot"}.isdisjoint(request.fixturenames)
    if request.param == "sqlite":
        if migrated:
            shutil.copytree(fixture("migrated_sqlite"), tmp_path, dirs_exist_ok=True)
        return _sqlite_in(tmp_path)
    create = fixture("new_postgresql_url")
    url = create(like=fixture("migrated_postgresql")) if migrated else create()
    return DatabaseUrls(url, url)


@pytest.fixture
def store(database_urls: DatabaseUrls, tmp_path: Path, clock: Clock) -> Iterator[Store]:
    store = Store.open(*database_urls, MasterKey(tmp_path / "master.key"), clock=clock)
    yield store
    store.close()


@pytest.fixture
def redis_url(redis_server: Redis) -> str:
    redis_server.start()
    redis_server.flush()
    return redis_server.url
