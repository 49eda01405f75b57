"""What a channel may keep in the store: a cursor, and named values such as its encryption keys.

Every process shares them. So a change names the value that it replaces, and where that is no longer
there, nothing is stored and the work is done again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Entry:
    value: str = field(repr=False)
    days: float | None = None
    """It is deleted this long after it was last written."""
    owner: str = ""
    """A user key. The value is sealed under their session's key, and erased with it.

    Of somebody who has no session, it is kept for 35 days at most.
    """
    outlives_owner: bool = False
    """Their erasure leaves it among the `orphans` instead, for the channel to act on."""


@dataclass(frozen=True)
class Change:
    before: str | None = field(repr=False)
    after: Entry | None


@dataclass(frozen=True)
class Checkpoint:
    """Ends a batch of events, and is stored in the commit that stores the last of them."""

    platform: str
    cursor: str
    """It is not sealed, so it says nothing of anybody."""
    changes: Mapping[str, Change] = field(default_factory=dict)


class Conflict(Exception):
    """A value has changed since it was read."""


class State(Protocol):
    """One platform's. Every method raises RetryLater while the store is away."""

    async def cursor(self) -> str | None:
        """That of the latest checkpoint. A restore may take it away."""

    async def get(self, name: str) -> str | None: ...

    async def change(self, changes: Mapping[str, Change]) -> None:
        """All of them or, with Conflict, none."""

    async def orphans(self) -> Sequence[str]:
        """The values whose owners were erased, long enough ago to have been told so."""


class Draft:
    """Changes that are not stored yet. Reading through it sees them."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._read: dict[str, str | None] = {}
        self.changes: dict[str, Change] = {}

    async def get(self, name: str) -> str | None:
        if change := self.changes.get(name):
            return change.after.value if change.after else None
        if name not in self._read:
            self._read[name] = await self._state.get(name)
        return self._read[name]

    async def put(self, name: str, entry: Entry | None) -> None:
        """None deletes it."""
        await self.get(name)
        self.changes[name] = Change(self._read[name], entry)

    async def commit(self) -> None:
        """Raises Conflict."""
        if self.changes:
            await self._state.change(self.changes)
        self._read, self.changes = {}, {}
