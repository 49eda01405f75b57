"""What a channel keeps: changed whole or not at all, and erased with its owner."""

import asyncio

import pytest

from channels.state import Conflict, Draft, Entry
from gateway.runtime.channel_state import StoredState
from sessionstore.erasure import erase, retention
from sessionstore.erasure.verification import verify
from tests.sessionstore.people import ADA, join


@pytest.fixture
def state(store):
    return StoredState(store, "matrix")


async def put(state, **entries):
    draft = Draft(state)
    for name, entry in entries.items():
        await draft.put(name, entry)
    await draft.commit()


async def test_of_two_changes_to_one_value_the_later_stores_nothing(state):
    first, second = Draft(state), Draft(state)
    await second.put("other", Entry("x"))
    for draft in (first, second):
        await draft.put("key", Entry(str(id(draft))))
    await first.commit()
    with pytest.raises(Conflict):
        await second.commit()
    assert (await state.get("key"), await state.get("other")) == (str(id(first)), None)


async def test_no_change_is_lost_among_many_at_once(state):
    async def count():
        while True:
            draft = Draft(state)
            await draft.put("count", Entry(str(int(await draft.get("count") or 0) + 1)))
            try:
                return await draft.commit()
            except Conflict:
                continue

    await asyncio.gather(*(count() for _ in range(10)))
    assert await state.get("count") == "10"


async def test_erasure_takes_what_is_theirs_and_wins_against_a_renewal(store, state, clock):
    await store.write(join, ADA)
    theirs, note = Entry("secret", owner=ADA), Entry("room", owner=ADA, outlives_owner=True)
    await put(state, key=theirs, chat=note, ours=Entry("kept"))
    await (renewal := Draft(state)).put("key", theirs)

    await erase.erase(store, ADA)
    with pytest.raises(Conflict):
        await renewal.commit()
    assert (await state.get("key"), await state.get("ours")) == (None, "kept")
    assert (await verify(store, ADA)).status == "erased"
    assert await state.orphans() == []
    clock.advance(60)
    assert (await state.orphans(), await StoredState(store, "other").orphans()) == (["room"], [])
    clock.advance(days=30)
    assert await retention.prune(store) == {"channel_state": 1}


async def test_a_strangers_value_expires_unless_it_becomes_theirs(store, state, clock):
    entry = Entry("value", days=400, owner=ADA)
    await put(state, early=entry, renewed=entry)
    await store.write(join, ADA)
    await put(state, renewed=entry)
    clock.advance(days=35)
    assert (await state.get("early"), await state.get("renewed")) == (None, "value")
    assert (await erase.erase(store, ADA)).deleted["channel_secrets"] == 1
