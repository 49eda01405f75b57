"""Pruning deletes what has expired, and nothing that is still owed some work."""

import pytest

from sessionstore.accounts import links, statistics
from sessionstore.erasure import erase, retention
from sessionstore.memory.visibility import INCOGNITO
from sessionstore.queue import inbox, locks
from sessionstore.tables import TURNS
from sessionstore.transaction import DAY, Lifetimes
from tests.sessionstore.people import ADA, ADA_ON_SLACK, fill, join, rows_of, say, spend


async def test_each_table_is_pruned_at_its_own_age(store, clock):
    def write(tx):
        inbox.first_sight(tx, "chat/1")
        spend(tx, None, 1)
        statistics.add(tx, {"messages": 1})
        say(tx, ADA, "secret", audience=INCOGNITO)
        return fill(tx, ADA, "hello")

    ada, start = await store.write(write), clock.now
    for days, tables in {
        0.9: [],
        1: [
            *("turns", "confirmations", "link_codes", "sign_ins", "traces"),
            *("import_requests", "channel_secrets"),
        ],
        7: ["seen"],
        30: ["turns", "files", "file_pages", "room_texts"],
        36: ["usage", "costs", "counters"],
        365: ["summaries", "imports"],
    }.items():
        clock.now = start + days * DAY
        assert await retention.prune(store) == dict.fromkeys(tables, 1), days
    kept = {"sessions", "inbox", "outbox", "facts", "reminders", "api_tokens", "room_members"}
    assert set(await store.read(rows_of, ada)) == kept | {"access_requests"}


@pytest.mark.parametrize("owed", ["extract_at", "summarise_at"])
async def test_no_turn_is_deleted_before_it_is_condensed(store, clock, owed):
    turn = await store.write(say, ADA, "hello", **{owed: clock.now})
    clock.advance(days=400)
    assert await retention.prune(store) == {}
    await store.write(TURNS.set, [turn.ref], **{owed: None})
    assert await retention.prune(store) == {"turns": 1}


async def test_pruning_goes_on_past_one_batch(store, clock, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    await store.write(lambda tx: [say(tx, ADA, "hello") for _ in range(5)])
    clock.advance(days=30)
    assert await retention.prune(store) == {"turns": 5}


async def test_a_lifetime_of_zero_is_for_ever(store, clock):
    store.lifetimes = Lifetimes(0, 0, 0)
    await store.write(fill, ADA, "hello")
    clock.advance(days=9999)
    assert not {"turns", "summaries", "imports"} & set(await retention.prune(store))
    assert await store.read(retention.idle_people) == []


async def test_the_roles_of_killed_servers_do_not_pile_up(store):
    await store.write(locks.hold, "serving:killed", "one", -2 * DAY)
    await store.write(locks.hold, "serving:alive", "two", 600)
    assert await retention.prune(store) == {"roles": 1}


async def test_a_person_is_idle_only_when_all_their_accounts_are(store, clock, ada):
    slack = await store.write(join, ADA_ON_SLACK)
    await store.write(links.join, ada, slack)
    clock.advance(days=365)
    (idle,) = await store.read(retention.idle_people)
    await store.write(inbox.put, slack, {})
    assert await erase.erase(store, erase.Idle(idle)) is None
    clock.advance(days=365)
    assert (await erase.erase(store, erase.Idle(idle))).deleted["sessions"] == 2
