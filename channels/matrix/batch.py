"""One sync's answer, read into events and into changes of the state.

Nothing here is stored or remembered, so a batch that fails is simply read again. A gap in a room is
filled from its history, and each event is judged by who was in the room when it was sent. A message
whose key has not come yet is noted, and read when the key comes.
"""

import json
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import structlog

from channels.contract import Address, Inbound, Message
from channels.matrix import encryption, membership
from channels.matrix.api import Homeserver, Identity
from channels.matrix.encryption import ENCRYPTED, RoomKey
from channels.matrix.history import History
from channels.matrix.machine import Machine
from channels.matrix.parse import Parser, advance
from channels.matrix.rooms import Room, id_in, key_of, membership_in
from channels.payloads import MALFORMED, Json
from channels.state import Draft, Entry

log = structlog.get_logger(__name__)

_WAITING_DAYS = 7
_MOST_WAITING_FOR_A_KEY = 200
_UNANSWERED_SECONDS = 24 * 3600


def waiting_for(key_name: str) -> str:
    return f"waiting {key_name}"


@dataclass
class Batch:
    server: Homeserver
    me: Identity
    draft: Draft
    since: str | None
    known: Mapping[str, Room]
    verbs: Collection[str]
    is_approved: Callable[[Address], Awaitable[bool]]

    events: list[Inbound] = field(default_factory=list)
    rooms: dict[str, Room] = field(default_factory=dict)
    """Those that it touched, as they are at its end."""
    unread: dict[str, Address] = field(default_factory=dict)
    """Where somebody has begun to write under a key that has not come, by the key's name."""
    out_of_step: set[tuple[str, str]] = field(default_factory=set)
    """The users and the keys of devices whose messages to ours do not decrypt."""

    async def read(self, synced: Json) -> None:
        keys = await self._take_keys(synced.get("to_device", {}).get("events", []))
        rooms = synced.get("rooms", {})
        for room_id, news in (rooms.get("join", {}) | rooms.get("leave", {})).items():
            await self._read_room(room_id, news)
        for name in keys:
            await self._read_waiting(name)
        for room_id, news in rooms.get("invite", {}).items():
            await self._answer_invitation(room_id, news["invite_state"]["events"])
        for event in self.events:
            if isinstance(event, Message) and (at := event.address).private:
                await membership.note_private_chat(self.draft, id_in(at.user), at.chat)

    async def _take_keys(self, events: list[Json]) -> list[str]:
        names: list[str] = []
        for event in events:
            if event["type"] == ENCRYPTED and (machine := await Machine.load(self.draft, self.me)):
                taken = await encryption.take_key(self.draft, machine, event, self.known)
                names += taken or ()
                if taken is None:
                    self.out_of_step.add((event["sender"], str(event["content"].get("sender_key"))))
        return names

    async def _answer_invitation(self, room_id: str, state: list[Json]) -> None:
        # The inviter's server can put anything first. Ours adds the real invitation last.
        room = Room(room_id, self.me.user)
        inviter = next((e["sender"] for e in reversed(state) if room.invites_me(e)), "")
        approved = await self.is_approved(Address("matrix", room_id, key_of(inviter), False))
        await membership.plan(self.draft, room_id, "join" if approved else "decline")

    async def _read_room(self, room_id: str, news: Json) -> None:
        known = self.known.get(room_id)
        room = self.rooms[room_id] = known.copy() if known else Room(room_id, self.me.user)
        room.apply(news.get("state", {}).get("events", []))
        timeline = news.get("timeline", {})
        events = timeline.get("events", [])
        if timeline.get("limited") and self.since:
            events = await self._gap(room, timeline.get("prev_batch", "")) + events
        start, deserted = self._first_new(events), False
        room.apply(events[:start])
        for event in events[start:]:
            if "state_key" not in event:
                await self._hear(room, event)
            elif (presence := advance(room, event)) and self.since:
                self.events.append(presence)
            deserted |= membership_in(event, event.get("state_key", "")) in ("leave", "ban")
        if room.membership(room.me) != "join":
            return
        if deserted and not room.people:
            await membership.plan(self.draft, room_id, "leave")
        elif room.partner and any(membership_in(each, room.me) == "join" for each in events):
            await membership.note_private_chat(self.draft, room.partner, room_id)

    async def _gap(self, room: Room, token: str) -> list[Json]:
        """What the sync left out. The room is taken back to before it."""
        history = self._history(room)
        room.undo(events := await history.before(token, self.since))
        if room.partner and room.membership(room.me) == "invite":
            # They may have been writing since before the previous sync.
            room.apply(events)
            room.undo(events := await history.before(token, None, room.invites_me))
        return events

    def _first_new(self, events: list[Json]) -> int:
        """A room that is joined again brings its past, and so does the very first sync."""

        def is_past(event: Json) -> bool:
            if membership_in(event, self.me.user) == "invite":
                return True
            answer = event["sender"] == self.me.user and "state_key" not in event
            old = event["origin_server_ts"] / 1000 < time.time() - _UNANSWERED_SECONDS
            return not self.since and (answer or old)

        return max((place for place, event in enumerate(events, 1) if is_past(event)), default=0)

    async def _hear(self, room: Room, event: Json) -> None:
        """What a person wrote in private is answered even if the bot was only invited then."""
        present, private = room.membership(room.me), room.partner == event["sender"]
        heard = present in ("join", "invite") if private else present == "join" and self.since
        if heard and event["sender"] != room.me:
            await self._parse(room, event)

    async def _parse(self, room: Room, event: Json) -> None:
        history = self._history(room)
        try:
            if not (plain := await history.opened(event)):
                return await self._put_off(room, event)
            if plain["type"] != event["type"]:
                await self._renew_key(room, event)
            if parsed := await Parser(room, history, self.verbs).parse(plain):
                self.events.append(parsed)
        except MALFORMED as error:
            log.warning("malformed payload skipped", error=type(error).__name__)

    async def _renew_key(self, room: Room, event: Json) -> None:
        name = encryption.key_for(room.id, event)
        if key := await RoomKey.load(self.draft, name):
            await key.used_in(room, event["origin_server_ts"]).save(self.draft, name)

    async def _put_off(self, room: Room, event: Json) -> None:
        name, address = encryption.key_for(room.id, event), room.address(event["sender"])
        waiting = await self._waiting(name)
        if not waiting:
            self.unread[name] = address
        if len(waiting) < _MOST_WAITING_FOR_A_KEY:
            noted = json.dumps([*waiting, [room.id, event["event_id"], address.private]])
            owner = address.user if address.private else ""
            await self.draft.put(waiting_for(name), Entry(noted, _WAITING_DAYS, owner))

    async def _read_waiting(self, name: str) -> None:
        """They are older than the batch's other events, and go before them."""
        if not (waiting := await self._waiting(name)):
            return
        await self.draft.put(waiting_for(name), None)
        later, self.events = self.events, []
        for room_id, event_id, was_private in waiting:
            room = self.rooms.get(room_id) or self.known.get(room_id)
            if room and (event := await self._history(room).stored(event_id)):
                await self._parse(_as_it_was(room, event["sender"], was_private), event)
        self.events += later

    async def _waiting(self, name: str) -> list[Any]:
        return list(json.loads(await self.draft.get(waiting_for(name)) or "[]"))

    def _history(self, room: Room) -> History:
        return History(self.server, self.draft, room.id)


def _as_it_was(room: Room, sender: str, private: bool) -> Room:
    """As far as privacy goes. Any second name makes it a group."""
    return replace(room, people={sender} if private else {sender, room.me})
