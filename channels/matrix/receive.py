"""The sync loop. Its token is stored in the commit that stores the events and keys before it."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

import structlog
from cachetools import TTLCache
from nio import Api

from channels.contract import Accept, Address
from channels.matrix import device
from channels.matrix.api import Homeserver
from channels.matrix.batch import Batch, waiting_for
from channels.matrix.encryption import NO_KEYS, Encryptor
from channels.matrix.membership import Membership
from channels.matrix.rooms import ABOUT_PRIVACY, Room
from channels.payloads import Json
from channels.reception import Errands, Reception, store
from channels.state import Checkpoint, Conflict, Draft, State

log = structlog.get_logger(__name__)

_NONE = {"not_types": ["*"]}
_FILTER = {
    "presence": _NONE,
    "account_data": _NONE,
    "room": {
        "state": {"types": ABOUT_PRIVACY},
        "timeline": {"limit": 100},
        "ephemeral": _NONE,
        "account_data": _NONE,
    },
}
_POLL_SECONDS = 20
# The first sync lists every room's members.
_FIRST_SYNC_SECONDS = 300
_EVENTS_IN_A_COMMIT = 100


@dataclass
class Receiver:
    server: Homeserver
    state: State
    encryptor: Encryptor
    membership: Membership
    reception: Reception
    verbs: Collection[str]
    is_approved: Callable[[Address], Awaitable[bool]]
    tell_unread: Callable[[Address], Awaitable[None]]
    key_patience: float
    """How long after a private message its key may come, before the sender is told."""

    problem: str | None = None
    _errands: Errands = field(default_factory=Errands)
    _mended: TTLCache[tuple[str, str], bool] = field(default_factory=lambda: TTLCache(10_000, 3600))
    _told: TTLCache[str, bool] = field(default_factory=lambda: TTLCache(10_000, 600))

    async def run(self, accept: Accept) -> NoReturn:
        self._errands.start(self.membership.keep_up())
        try:
            await self.reception.sustain(lambda: self._sync(self.reception.watched(accept)))
        finally:
            await self._errands.cancel()

    async def _sync(self, accept: Accept) -> NoReturn:
        me, encrypts = await self.server.identity(), await device.set_up(self.server, self.state)
        if not encrypts:
            log.warning("not encrypting", platform="matrix", cause=NO_KEYS)
        # Another account's token would mean nothing.
        since = json.loads(await self.state.cursor() or "{}").get(me.user)
        rooms: dict[str, Room] | None = None
        while True:
            synced = await self._ask(since, everything=rooms is None)
            draft = Draft(self.state)
            batch = Batch(self.server, me, draft, since, rooms or {}, self.verbs, self.is_approved)
            with suppress(Conflict):
                await batch.read(synced)
                if synced["next_batch"] != since or batch.events or draft.changes:
                    cursor = json.dumps({me.user: synced["next_batch"]})
                    await _store(accept, batch, Checkpoint("matrix", cursor, draft.changes))
                since, rooms = synced["next_batch"], _joined(rooms or {}, batch)
                self.reception.working()
                self._follow_up(batch)
                if encrypts:
                    await device.replenish(self.server, self.state, synced)
                elif batch.unread:
                    self.problem = NO_KEYS

    async def _ask(self, since: str | None, *, everything: bool) -> Json:
        synced: Json = await self.server.call(
            Api.sync,
            since,
            timeout=0 if everything else _POLL_SECONDS * 1000,
            filter=_FILTER,
            full_state=everything or None,
            patience=_FIRST_SYNC_SECONDS if everything else _POLL_SECONDS,
        )
        return synced

    def _follow_up(self, batch: Batch) -> None:
        if batch.draft.changes:
            self.membership.due.set()
        for other in batch.out_of_step - self._mended.keys():
            self._mended[other] = True
            self._errands.start(self.encryptor.start_afresh(*other))
        for key_name, address in batch.unread.items():
            if address.private and address.user not in self._told:
                self._told[address.user] = True
                self._errands.start(self._tell_if_still_unread(key_name, address))

    async def _tell_if_still_unread(self, key_name: str, address: Address) -> None:
        await asyncio.sleep(self.key_patience)
        if await self.state.get(waiting_for(key_name)) and await self.is_approved(address):
            await self.tell_unread(address)


async def _store(accept: Accept, batch: Batch, checkpoint: Checkpoint) -> None:
    """A long backlog is stored in pieces. Those that come a second time are known by their ids."""
    everything = [*batch.events, checkpoint]
    for start in range(0, len(everything), _EVENTS_IN_A_COMMIT):
        await store(accept, everything[start : start + _EVENTS_IN_A_COMMIT])


def _joined(rooms: dict[str, Room], batch: Batch) -> dict[str, Room]:
    for room in batch.rooms.values():
        if room.membership(room.me) == "join":
            rooms[room.id] = room
        else:
            rooms.pop(room.id, None)
    return rooms
