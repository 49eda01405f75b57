"""What any release stored opens whole in this one."""

import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData

from gateway.people import export
from gateway.runtime import pruning
from gateway.runtime.storage import open_store
from sessionstore import migrations, schema, sessions
from sessionstore.backup import archive
from sessionstore.erasure.verification import verify
from sessionstore.sql.database import Database
from sessionstore.transaction import DAY
from tests.fakes.chat_service import ADA, BOB, CAROL, TEAM
from tests.fakes.claude import FakeClaude
from tests.fakes.telegram import FakeTelegram
from tests.formats.make import MASTER_KEY
from tests.harness import Bot, chatkeep, environment_for, settings_from
from tests.rooms import Room

FORMATS = sorted(path.parent for path in Path(__file__).parent.glob("*/store.zip"))
FOR_EVER = {"turn_ttl_days": 0, "summary_ttl_days": 0, "idle_ttl_days": 0, "master_key": MASTER_KEY}


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def expected(request, tmp_path):
    shutil.unpack_archive(request.param / "store.zip", tmp_path / "home")
    return json.loads((request.param / "expected.json").read_text(encoding="utf-8"))


def assert_holds(found, expected):
    """A later version may say more, but never less."""
    if isinstance(expected, dict):
        for name in expected.keys() - {"exported_at"}:
            assert_holds(found[name], expected[name])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == expected


async def exports_from(environment, expected):
    def export_all(tx):
        return {user: export.of(tx, sessions.find(tx, user)) for user in expected["exports"]}

    async with open_store(settings_from(environment), lambda: expected["now"]) as store:
        assert (await verify(store, "telegram:103")).status == "erased"
        return json.loads(json.dumps(await store.read(export_all)))


def test_todays_format_is_saved_with_a_row_in_every_table():
    assert FORMATS[-1].name == migrations.DATA.revisions()[-1]
    rows = json.loads((FORMATS[-1] / "expected.json").read_text(encoding="utf-8"))["rows"]
    assert set(rows) == {"sessions", *(table.name for table in schema.OWNED)}


async def test_the_store_opens_whole(tmp_path, expected):
    environment = environment_for(tmp_path / "home", **FOR_EVER)
    assert_holds(await exports_from(environment, expected), expected["exports"])


async def test_its_backup_restores_into_postgresql(tmp_path, expected, new_postgresql_url):
    environment = environment_for(tmp_path / "home", database_url=new_postgresql_url(), **FOR_EVER)
    restored = await chatkeep(environment, "restore", tmp_path / "home" / "backup", "--yes")
    assert restored.code == 0, restored.err
    found = await exports_from(environment, expected)
    for user, exported in expected["exports"].items():
        for section in exported.keys() & {"turns", "facts", "summaries", "reminders", "files"}:
            assert_holds(found[user][section], exported[section])


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_a_first_run_with_a_wrong_clock_erases_nobody(tmp_path, expected, database, request):
    environment = environment_for(tmp_path / "home", master_key=MASTER_KEY)
    if database == "postgresql":
        environment["CHATKEEP_DATABASE_URL"] = request.getfixturevalue("new_postgresql_url")()
        restored = await chatkeep(environment, "restore", tmp_path / "home" / "backup", "--yes")
        assert restored.code == 0, restored.err
    async with open_store(settings_from(environment), lambda: expected["now"] + 400 * DAY) as store:
        outcome = await pruning.run(store)
    assert outcome.held.people > 0
    assert not outcome.pruned.keys() & {"turns", "summaries", "people"}


def copy_into_postgresql(home, url):
    """Row for row, under the revisions that the sample has, as its release would store it."""
    with closing(Database(url)) as target:
        for history in (migrations.DATA, migrations.KEYS):
            with closing(Database.at(home / f"{history.name}.db")) as source:
                revision, tables = source.read(history.current), MetaData()
                target.write(lambda c, h=history, r=revision: command.upgrade(h.config(c), r))
                source.read(tables.reflect)
                tables.remove(tables.tables[history.version_table])
                target.write(partial(archive.copy, source, metadata=tables))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_its_queues_vectors_and_blocks_still_work(tmp_path, expected, database, request):
    settings = dict(FOR_EVER)
    if database == "postgresql":
        settings["database_url"] = request.getfixturevalue("new_postgresql_url")()
        copy_into_postgresql(tmp_path / "home", settings["database_url"])
    async with (
        FakeTelegram() as telegram,
        FakeClaude() as claude,
        Bot(tmp_path / "home", telegram, claude, embedding_model="", **settings) as bot,
    ):
        await telegram.shown(BOB, "You said: Still waiting.")
        assert "Answered, but not yet sent." in telegram.texts_to(BOB)[0]
        # The fake numbers its messages from 1 again, and those are known as seen.
        recalled = await bot.ask(telegram, ADA, "/recall can I eat prawns?", message_id=900)
        assert "shellfish" in recalled.splitlines()[0]
        assert "blocked" in await bot.ask(telegram, CAROL, "hello", message_id=900)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_what_was_said_in_a_group_stays_with_its_sender(
    tmp_path, expected, database, request
):
    settings = dict(FOR_EVER)
    if database == "postgresql":
        settings["database_url"] = request.getfixturevalue("new_postgresql_url")()
        environment = environment_for(tmp_path / "home", **settings)
        restored = await chatkeep(environment, "restore", tmp_path / "home" / "backup", "--yes")
        assert restored.code == 0, restored.err
    async with (
        FakeTelegram() as telegram,
        FakeClaude() as claude,
        Bot(tmp_path / "home", telegram, claude, **settings) as bot,
    ):
        # Past the ids that the store has seen.
        for _ in range(40):
            await telegram.say(BOB, "talk that is not for the bot", group=TEAM)
        room = await Room(bot, telegram).open(ADA, BOB)
        for person in (BOB, ADA):
            await room.ask(person, "Where is the offsite?")
        assert ["Ghent" in request.text for request in claude.chats[-2:]] == [False, True]
