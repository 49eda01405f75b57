"""Who is in a room, and whether it is private.

A direct chat is only a room, and whoever is let in later may read its history. So a room is private
only while the bot and one person are all who are in it or invited, and nobody else can walk in.
"""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from nio import Api

from channels.contract import Address, ChannelError, GroupInfo
from channels.matrix.api import Homeserver
from channels.payloads import MALFORMED, Json, clean
from channels.transport import Refused

MEMBER = "m.room.member"
ENCRYPTION = "m.room.encryption"
_JOIN_RULES = "m.room.join_rules"
_HISTORY = "m.room.history_visibility"
_INVITED_BY_EMAIL = "m.room.third_party_invite"
ABOUT_PRIVACY = [MEMBER, _JOIN_RULES, _HISTORY, _INVITED_BY_EMAIL]

_MODERATOR = 50
_AT_ONCE = 8
_MEMBERSHIP_SECONDS = 3


def key_of(matrix_id: str) -> str:
    return f"matrix:{matrix_id}"


def id_in(key: str) -> str:
    return key.removeprefix("matrix:")


@dataclass
class Room:
    """Its state at one point of its history."""

    id: str
    me: str
    people: set[str] = field(default_factory=set)
    """Those who have joined or are invited, but for the bot."""
    inviter: str = ""
    """Of the bot."""
    _contents: dict[tuple[str, str], Json] = field(default_factory=dict)
    _invited_by_email: set[str] = field(default_factory=set)

    def copy(self) -> Self:
        return replace(
            self,
            people=set(self.people),
            _contents=dict(self._contents),
            _invited_by_email=set(self._invited_by_email),
        )

    def apply(self, events: Iterable[Json]) -> None:
        for event in events:
            if self._set(event, event.get("content")) and self.invites_me(event):
                self.inviter = event["sender"]

    def undo(self, events: list[Json]) -> None:
        """Go back to before these, which were the latest."""
        for event in reversed(events):
            self._set(event, event.get("unsigned", {}).get("prev_content"))

    def get(self, kind: str, key: str = "") -> Json:
        return self._contents.get((kind, key), {})

    def membership(self, user: str) -> Any:
        return self.get(MEMBER, user).get("membership")

    def name_of(self, user: str) -> str:
        return display_name(user, self.get(MEMBER, user))

    def invites_me(self, event: Json) -> bool:
        return bool(membership_in(event, self.me) == "invite")

    @property
    def partner(self) -> str | None:
        """The one person who can read what the bot says here, if it is private."""
        closed = self.get(_JOIN_RULES).get("join_rule", "invite") in ("invite", "knock")
        hidden = self.get(_HISTORY).get("history_visibility") != "world_readable"
        alone = len(self.people) == 1 and not self._invited_by_email
        return next(iter(self.people)) if closed and hidden and alone else None

    @property
    def is_encrypted(self) -> bool:
        """Once it is, it stays so, even if that event is emptied or redacted."""
        return (ENCRYPTION, "") in self._contents

    @property
    def was_always_private(self) -> bool:
        return bool(self.partner) and sum(kind == MEMBER for kind, _ in self._contents) == 2

    def address(self, user: str, thread: str | None = None) -> Address:
        return Address("matrix", self.id, key_of(user), self.partner == user, thread)

    def _set(self, event: Json, content: Any) -> bool:
        """False if it is no state event."""
        if (key := event.get("state_key")) is None:
            return False
        content = self._contents[event["type"], key] = content if isinstance(content, dict) else {}
        if event["type"] == MEMBER and key != self.me:
            present = content.get("membership") in ("join", "invite")
            (self.people.add if present else self.people.discard)(key)
        elif event["type"] == _INVITED_BY_EMAIL:
            (self._invited_by_email.add if content else self._invited_by_email.discard)(key)
        return True


def membership_in(event: Json, user: str) -> Any:
    """What the event makes of this user's membership, if it is about that."""
    is_theirs = event.get("type") == MEMBER and event.get("state_key") == user
    return event["content"].get("membership") if is_theirs else None


def display_name(user: str, profile: Json | None) -> str:
    name = (profile or {}).get("displayname")
    return clean(name) if name and isinstance(name, str) else user[1:].partition(":")[0]


class Rooms:
    """What the homeserver says of rooms just now. Nothing is cached, since people come and go."""

    def __init__(self, server: Homeserver) -> None:
        self._server = server

    async def get(self, room_id: str) -> Room | None:
        """None unless the bot is in it."""
        room = Room(room_id, (await self._server.identity()).user)
        room.apply(await self._server.find(Api.room_get_state, room_id) or ())
        return room if room.membership(room.me) == "join" else None

    async def content(self, room_id: str, kind: str, key: str = "") -> Json | None:
        found: Json | None = await self._server.find(Api.room_get_state_event, room_id, kind, key)
        return found

    async def is_encrypted(self, room_id: str) -> bool:
        """Only the server's plain no counts, since a wrong one would publish a reply."""
        try:
            await self._server.call(Api.room_get_state_event, room_id, ENCRYPTION)
        except Refused as refusal:
            if refusal.reason != "M_NOT_FOUND":
                raise
            return False
        return True

    async def describe(self, room_id: str) -> GroupInfo:
        name = (await self.content(room_id, "m.room.name") or {}).get("name")
        return GroupInfo(key_of(room_id), clean(name) if isinstance(name, str) else "")

    async def is_admin(self, room_id: str, user: str) -> bool:
        """Whoever may change the room's settings: usually its moderators and admins."""
        events = await self._server.find(Api.room_get_state, room_id) or []
        room = Room(room_id, "")
        room.apply(events)
        if room.membership(user) != "join":
            return False
        with suppress(*MALFORMED):
            levels = room.get("m.room.power_levels")
            level = levels.get("users", {}).get(user, levels.get("users_default", 0))
            needed = int(levels.get("state_default", _MODERATOR))
            return int(level) >= max(needed, 1) or user in _above_all_levels(events)
        return False

    async def shared_with(self, user: str, among: Collection[str]) -> set[str]:
        confirmed: set[str] = set()
        slots = asyncio.Semaphore(_AT_ONCE)

        async def has(room_id: str, member: str) -> bool:
            return (await self.content(room_id, MEMBER, member) or {}).get("membership") == "join"

        async def confirm(room_id: str) -> None:
            async with slots:
                with suppress(ChannelError):
                    me = await self._server.identity()
                    # Of a room that the bot has left, the server tells how it was then.
                    if await has(room_id, user) and await has(room_id, me.user):
                        confirmed.add(room_id)

        with suppress(TimeoutError):
            async with asyncio.timeout(_MEMBERSHIP_SECONDS):
                await asyncio.gather(*map(confirm, among))
        return confirmed


def _above_all_levels(state: list[Json]) -> list[str]:
    """From version 12 on, a room's creators are."""
    (created,) = (e for e in state if (e["type"], e["state_key"]) == ("m.room.create", ""))
    version = str(created["content"].get("room_version", "1"))
    creators = [created["sender"], *created["content"].get("additional_creators", ())]
    return creators if version.isdigit() and int(version) >= 12 else []
