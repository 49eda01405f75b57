"""Erasure is complete, wins every race, and finishes after any interruption."""

import asyncio
import shutil

import pytest
from sqlalchemy import MetaData, select

from sessionstore import schema, sessions
from sessionstore.accounts import access, audit, links, usage
from sessionstore.erasure import erase, retention
from sessionstore.erasure.verification import verify
from sessionstore.errors import Erased, LeaseLost
from sessionstore.keys.keystore import KeyStore
from sessionstore.memory import engine_spaces
from sessionstore.queue import inbox, leases, outbox
from sessionstore.records import Fact
from sessionstore.rooms import withdrawals
from sessionstore.sql.database import Database
from tests.sessionstore.conftest import only_postgresql, only_sqlite
from tests.sessionstore.people import (
    ADA,
    ADA_ON_SLACK,
    BOB,
    PLATFORMS,
    fill,
    join,
    keep,
    rows_of,
    said,
    say,
    spend,
)
from tests.sessionstore.races import behind

OUTLIVE_AN_ERASURE = {"seen", "access", "usage", "costs", "erasures", "audit", "session_keys"} | {
    "withdrawals",
    "key_withdrawals",
}
HOLD_AN_ERASURE_OPEN = {"engine_spaces"}
ABOUT_NOBODY = {"installation", "key_installation", "data_version", "keys_version"} | {
    "admins",
    "channel_state",
    "counters",
    "invitations",
    "cursors",
    "lifetimes",
    "moved_chats",
    "roles",
    "room_days",
    "rooms",
}
ONE_OF_EACH = {table.name: 1 for table in (schema.sessions, *schema.OWNED)}


def live_rows(store):
    """The rows of each table that either database really has."""
    rows = {}
    for each in (store.database, store.keys.database):
        with each.snapshot() as connection:
            live = MetaData()
            live.reflect(connection)
            rows |= {name: connection.execute(select(t)).all() for name, t in live.tables.items()}
    return rows


async def test_erasure_empties_every_table_but_the_listed_ones(store):
    def write(tx):
        withdrawals.opt_out(tx, "another room", ADA)
        session_id = fill(tx, ADA, "hello")
        inbox.first_sight(tx, "chat/1")
        access.decide(tx, ADA, allowed=False)
        spend(tx, ADA, 5)
        audit.record(tx, "admin", "block", ADA)
        return session_id

    session_id = await store.write(write)
    before = live_rows(store)
    assert (
        set(before) == set(ONE_OF_EACH) | OUTLIVE_AN_ERASURE | HOLD_AN_ERASURE_OPEN | ABOUT_NOBODY
    )
    assert all(before[name] for name in ONE_OF_EACH), "fill() must cover a new table"
    assert await store.read(erase.preview, session_id) == ONE_OF_EACH

    receipt = await erase.erase(store, ADA)

    after = live_rows(store)
    assert {name for name, rows in after.items() if rows} - ABOUT_NOBODY == OUTLIVE_AN_ERASURE
    assert [row.wrapped for row in after["session_keys"]] == [None]
    assert receipt.finished_at
    assert receipt.deleted == ONE_OF_EACH
    assert receipt.kept == dict.fromkeys(
        ["access", "usage", "costs", "erasures", "audit", "withdrawals"], 1
    )


async def test_an_engines_row_holds_the_erasure_open_until_it_goes(store):
    ada, bob = [await store.write(fill, user, "hi") for user in (ADA, BOB)]
    # Only Bob's is known, as after a restore.
    await store.write(engine_spaces.open_for, "mem0", bob)
    receipt = await erase.erase(store, ADA)
    assert (receipt.finished_at, receipt.awaits) == (None, ("mem0",))
    assert await store.read(engine_spaces.to_erase, "mem0") == [ada]

    await store.write(engine_spaces.remove, "mem0", ada)
    await erase.reconcile(store)
    assert (await store.read(erase.receipt, receipt.id)).finished_at


async def test_erasure_covers_linked_accounts_and_nobody_else(store):
    ada, slack, bob = [await store.write(fill, user, "hi") for user in (ADA, ADA_ON_SLACK, BOB)]
    await store.write(links.join, ada, slack)
    await erase.erase(store, ADA_ON_SLACK)
    assert [await store.read(rows_of, each) for each in (ada, slack, bob)] == [{}, {}, ONE_OF_EACH]


async def test_a_person_returns_to_a_new_key_but_the_same_block_and_budget(store, clock, ada):
    await store.write(access.decide, ADA, allowed=False)
    await store.write(lambda tx: usage.charge(tx, sessions.sender_hash(tx, ADA), chat=5))
    await erase.erase(store, ADA)
    assert await erase.erase(store, ADA) is None
    again = await store.write(join, ADA)
    assert again != ada
    assert await store.read(access.standing, ADA) == access.Standing(False, again, clock.now)
    assert (await store.read(usage.spent, again)).person == 5


@pytest.mark.parametrize("finished", [False, True])
async def test_work_in_flight_in_another_process_fails(store, open_store, finished):
    other = open_store()
    ada = await other.write(fill, ADA, "hello")
    (lease,) = await other.write(leases.claim, PLATFORMS, 1, 600)
    receipt_id = await store.write(erase.begin, ada)
    if finished:
        await erase.finish(store, receipt_id)
    with pytest.raises(LeaseLost):
        await other.write(leases.check, lease)
    for late in [(keep, Fact, ada, "late"), (inbox.put, ada, {}), (outbox.put, ada, [{}])]:
        with pytest.raises(Erased):
            await other.write(*late)
    assert await other.write(links.redeem, f"hello {ADA}") is None


@only_postgresql
async def test_an_erasure_that_races_a_link_covers_both_accounts(store, ada):
    slack = await store.write(join, ADA_ON_SLACK)
    receipt = await behind(store, lambda tx: links.join(tx, ada, slack), erase.erase(store, ADA))
    assert receipt.deleted["sessions"] == 2


@only_postgresql
async def test_an_erasure_that_races_a_write_deletes_it(store, ada):
    await behind(store, lambda tx: say(tx, ADA, "just in time"), erase.erase(store, ADA))
    assert await store.read(rows_of, ada) == {}


@only_postgresql
async def test_an_erasure_finishes_while_another_process_deletes_too(store, ada, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    for _ in range(5):
        await store.write(say, ADA, "hello")
    receipt_id = await store.write(erase.begin, ada)

    def delete_some(tx):
        retention.delete_batch(tx, schema.turns, schema.turns.c.session_id == ada)

    receipt = await behind(store, delete_some, erase.finish(store, receipt_id))
    assert receipt.finished_at
    assert await store.read(rows_of, ada) == {}


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (KeyStore, "destroy"),
        (Database, "scrub"),
        (retention, "delete_batch"),
        (erase, "_drop_sessions"),
        (erase, "_close"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_interrupted_erasure_ends_at_the_next_start(store, open_store, owner, step):
    def die(*_):
        raise InterruptedError

    await store.write(fill, ADA, "hello")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(owner, step, die)
        await erase.erase(store, ADA, "an admin")
    assert await store.read(said, ADA) is None
    assert (await verify(store, ADA)).status == "incomplete"

    await erase.reconcile(open_store())

    verification = await verify(store, ADA)
    assert verification.status == "erased"
    assert (await store.read(erase.receipt, *verification.receipts)).deleted == ONE_OF_EACH
    (entry,) = await store.read(audit.page, user=ADA)
    assert (entry.actor, entry.detail) == ("an admin", f"receipt {verification.receipts[0]}")


async def test_an_erasure_that_is_asked_for_twice_is_audited_once(store, ada):
    receipt_id = await store.write(erase.begin, ada, "the person", ADA)
    assert (await erase.erase(store, ADA, "an admin")).id == receipt_id
    assert [entry.actor for entry in await store.read(audit.page)] == ["the person"]


async def test_the_erasure_of_an_idle_person_is_audited(store, clock, ada):
    assert await erase.erase(store, erase.Idle(ada)) is None
    clock.advance(days=366)
    receipt = await erase.erase(store, erase.Idle(ada), "the scheduler")
    (entry,) = await store.read(audit.page)
    assert (entry.actor, entry.detail) == ("the scheduler", f"idle; receipt {receipt.id}")


@only_sqlite
async def test_a_long_reader_delays_only_the_receipt(store, ada):
    with store.database.snapshot() as reader:
        reader.execute(select(schema.sessions)).all()
        receipt, _ = await asyncio.gather(erase.erase(store, ADA), store.write(say, BOB, "hi"))
    assert receipt.finished_at is None
    assert (await erase.erase(store, ADA)).finished_at


@only_sqlite
@pytest.mark.parametrize("name", ["data.db", "keys.db"])
async def test_an_old_copy_of_either_file_brings_nobody_back(open_store, tmp_path, name):
    store = open_store()
    for user in (ADA, BOB):
        await store.write(fill, user, "hello")
    store.close()
    shutil.copy(tmp_path / name, tmp_path / "old")
    store = open_store()
    await erase.erase(store, ADA)
    store.close()
    shutil.copy(tmp_path / "old", tmp_path / name)

    store = open_store()
    assert (await verify(store, ADA)).status == "incomplete"
    await erase.reconcile(store)

    assert (await verify(store, ADA)).status == "erased"
    assert await store.read(said, BOB) == ["hello"]
