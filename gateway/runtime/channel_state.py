"""The `State` that a channel is given, kept in the store."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from channels.contract import Channel, KeepsState, RetryLater
from channels.state import Change, Checkpoint, Conflict, Entry
from sessionstore import sessions
from sessionstore.accounts import channel_state
from sessionstore.errors import MissingKey, StoreUnavailable, Tampered
from sessionstore.store import Store
from sessionstore.transaction import Transaction

# Time for the last word to reach somebody who was erased, at a platform's slowest pace.
_FAREWELL_SECONDS = 60
_STRANGER_DAYS = 35


class StoredState:
    def __init__(self, store: Store, platform: str) -> None:
        self._store = store
        self._platform = platform

    async def cursor(self) -> str | None:
        with as_channel_error():
            return await self._store.read_inline(channel_state.cursor, self._platform)

    async def get(self, name: str) -> str | None:
        with as_channel_error():
            return await self._store.read_inline(channel_state.get, self._platform, name)

    async def change(self, changes: Mapping[str, Change]) -> None:
        def change(tx: Transaction) -> None:
            channel_state.lock(tx, self._platform)
            _apply(tx, self._platform, changes)

        with as_channel_error():
            await self._store.write(change)

    async def orphans(self) -> Sequence[str]:
        with as_channel_error():
            return await self._store.read(channel_state.orphans, self._platform, _FAREWELL_SECONDS)


def lend(store: Store, channel: Channel) -> None:
    if isinstance(channel, KeepsState):
        channel.use_state(StoredState(store, channel.platform))


@contextmanager
def checkpointing(tx: Transaction, checkpoint: Checkpoint | None) -> Iterator[None]:
    """Around the storing of its events, which may make the sessions that own its values."""
    if checkpoint:
        channel_state.lock(tx, checkpoint.platform)
    yield
    if checkpoint:
        _apply(tx, checkpoint.platform, checkpoint.changes)
        channel_state.move_cursor(tx, checkpoint.platform, checkpoint.cursor)


@contextmanager
def as_channel_error() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable:
        raise RetryLater("the store cannot be used: check the database") from None


def _apply(tx: Transaction, platform: str, changes: Mapping[str, Change]) -> None:
    entries = [change.after for change in changes.values() if change.after]
    # An erasure is then either over, and has changed what it deleted, or waits for this commit.
    sessions.lock_people(tx, {entry.owner for entry in entries if entry.owner})
    for name, change in changes.items():
        if channel_state.get(tx, platform, name) != change.before:
            raise Conflict
        if change.after:
            # One person's lost key must not hold up everybody's messages.
            with suppress(MissingKey, Tampered):
                _put(tx, platform, name, change.after)
        else:
            channel_state.remove(tx, platform, name)


def _put(tx: Transaction, platform: str, name: str, entry: Entry) -> None:
    days, link = entry.days, {}
    if entry.owner and (session := sessions.find(tx, entry.owner)):
        link = {"follows" if entry.outlives_owner else "owner": session.id}
    elif entry.owner:
        days = min(days or _STRANGER_DAYS, _STRANGER_DAYS)
    channel_state.put(tx, platform, name, entry.value, days, **link)
