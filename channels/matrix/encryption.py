"""End-to-end encryption of a room's events.

A room key is filed under its room and its sender, so nobody can pass off another's words. One that
was used in a private chat is that person's, and is erased with them. Which devices somebody has is
asked before every send, and the homeserver's answer is believed.
"""

import json
import math
import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from cachetools import LRUCache
from nio import Api, KeysClaimResponse, KeysQueryResponse, OlmEvent
from nio.crypto import InboundGroupSession, OutboundGroupSession

from channels.contract import RetryLater
from channels.matrix.api import TOKEN_REMEDY, Homeserver
from channels.matrix.machine import Machine
from channels.matrix.rooms import ENCRYPTION, Room, key_of
from channels.payloads import MALFORMED, Json
from channels.state import Conflict, Draft, Entry, State

ENCRYPTED = "m.room.encrypted"
MEGOLM = "m.megolm.v1.aes-sha2"
KEY_DAYS = 35
"""Since a key's last use. Clients change theirs weekly."""
NO_KEYS = f"the store has no keys for this login, so encrypted rooms cannot work: {TOKEN_REMEDY}"


@dataclass(frozen=True)
class RoomKey:
    session: Any
    owner: str = ""
    """The user key of the person in whose private chat it was used."""
    private_until: float = 0
    """The time of the last such use, as events give it. A client goes on with it in a group."""

    @classmethod
    async def load(cls, draft: Draft, name: str) -> "RoomKey | None":
        if not (stored := await draft.get(name)):
            return None
        pickle, *rest = json.loads(stored)
        return cls(InboundGroupSession.from_pickle(pickle.encode(), "", "", ""), *rest)

    def used_in(self, room: Room | None, at: float = 0) -> "RoomKey":
        if not (room and room.partner):
            return self
        return RoomKey(self.session, key_of(room.partner), max(self.private_until, at))

    async def save(self, draft: Draft, name: str) -> None:
        stored = json.dumps([self.session.pickle().decode(), self.owner, self.private_until])
        await draft.put(name, Entry(stored, KEY_DAYS, self.owner))


def key_name(room_id: str, sender: str, session_id: object) -> str:
    return f"megolm {room_id} {sender} {session_id}"


def key_for(room_id: str, event: Json) -> str:
    return key_name(room_id, event["sender"], event["content"].get("session_id"))


async def decrypt(draft: Draft, room_id: str, event: Json) -> Json | None:
    """The event as it was written, or None while there is no key that opens it."""
    # Redaction leaves nothing to open.
    if event["type"] != ENCRYPTED or not event["content"]:
        return event
    with suppress(*MALFORMED):
        if key := await RoomKey.load(draft, key_for(room_id, event)):
            plain = json.loads(key.session.decrypt(event["content"]["ciphertext"])[0])
            # What it replies to or replaces stays outside, for the server to see.
            outside = {k: v for k, v in event["content"].items() if k == "m.relates_to"}
            if plain["room_id"] == room_id:
                return event | {"type": plain["type"], "content": plain["content"] | outside}
    return None


async def was_private(draft: Draft, room_id: str, event: Json) -> bool:
    """Whether it was encrypted for a private chat, so that whoever came later cannot read it."""
    key = event["type"] == ENCRYPTED and await RoomKey.load(draft, key_for(room_id, event))
    return bool(key and event["origin_server_ts"] <= key.private_until)


async def take_key(
    draft: Draft, machine: Machine, event: Json, rooms: Mapping[str, Room]
) -> list[str] | None:
    """The names of the room keys in a message to this device. None if it does not decrypt."""
    with suppress(*MALFORMED):
        sealed = OlmEvent.from_dict(event)
        await machine.load_sessions([sealed.sender_key])
        machine.olm.decrypt_event(sealed)
    if not await machine.save_sessions():
        return None
    # A one-time key may have been used up.
    await machine.save_account()
    names = []
    for session in machine.olm.inbound_group_store:
        names.append(name := key_name(session.room_id, event["sender"], session.id))
        known = await RoomKey.load(draft, name)
        if not known or session.first_known_index < known.session.first_known_index:
            key = replace(known, session=session) if known else RoomKey(session)
            await key.used_in(rooms.get(session.room_id)).save(draft, name)
    return names


class Encryptor:
    """Each process has room keys of its own to write with, in memory."""

    def __init__(self, server: Homeserver, state: State) -> None:
        self._server = server
        self._state = state
        self._sessions: LRUCache[tuple[str, str | None], Any] = LRUCache(10_000)

    async def encrypt(self, room: Room, kind: str, content: Json) -> Json:
        """For the people who are in the room, and for none who have left it."""
        while True:
            with suppress(Conflict):
                machine, session = await self._shared_session(room)
                # Another send may have used it up meanwhile.
                if not session.expired:
                    break
        machine.olm.outbound_group_sessions[room.id] = session
        sealed: Json = machine.olm.group_encrypt(room.id, {"type": kind, "content": content})
        return sealed | {k: v for k, v in content.items() if k == "m.relates_to"}

    async def can_be_read_by(self, user: str) -> bool:
        listed = await self._server.call(Api.keys_query, [user])
        return bool(listed.get("failures") or listed.get("device_keys", {}).get(user))

    async def start_afresh(self, user: str, device_key: str) -> None:
        """With a device whose messages no longer decrypt. It then sends its room keys again."""
        machine = await self._machine(draft := Draft(self._state))
        await self._find_devices(machine, [user])
        if device := machine.olm.device_store.device_from_sender_key(user, device_key):
            await machine.load_sessions([device_key])
            machine.olm.wedged_devices.append(device)
            await self._open_sessions(machine, {user: [device.id]})
            await machine.save_sessions()
            await draft.commit()
            for message in machine.olm.outgoing_to_device_messages:
                await self._send_to_devices(message.as_dict())

    async def _shared_session(self, room: Room) -> tuple[Machine, Any]:
        machine = await self._machine(draft := Draft(self._state))
        olm, readers = machine.olm, _readers(room)
        reached = await self._find_devices(machine, readers)
        devices = {(device.user_id, device.id): device for device in olm.device_store}
        session = await self._session(draft, room, devices.keys())
        new = {
            name: each for name, each in devices.items() if name not in session.users_shared_with
        }
        await machine.load_sessions(device.curve25519 for device in new.values())
        missing: dict[str, list[str]] = {}
        for (user, name), device in new.items():
            if not olm.session_store.get(device.curve25519):
                missing.setdefault(user, []).append(name)
        reached = await self._open_sessions(machine, missing) and reached
        if room.partner and not reached:
            raise RetryLater("the person's homeserver does not hand out their keys")
        # nio would replace a session that has been shared, and not share it further.
        olm.outbound_group_sessions[room.id], session.shared = session, False
        shares = list(olm.share_group_session_parallel(room.id, readers))
        session.shared = True
        await machine.save_sessions()
        await draft.commit()
        self._sessions[room.id, room.partner] = session
        for recipients, messages in shares:
            # From here on they may have it, so their leaving must end it.
            session.given_to |= recipients
            await self._send_to_devices(messages)
            session.users_shared_with |= recipients
        return machine, session

    async def _session(self, draft: Draft, room: Room, devices: Collection[tuple[str, str]]) -> Any:
        """The bot keeps a key to its own words too, for quotes and for buttons."""
        session, key = self._sessions.get((room.id, room.partner)), None
        if session and not session.expired and session.given_to.issubset(devices):
            key = await RoomKey.load(draft, key_name(room.id, room.me, session.id))
        if not (session and key):
            session = _Outbound(room.get(ENCRYPTION))
            key = RoomKey(InboundGroupSession(session.session_key, "", "", room.id))
        await key.used_in(room, math.inf).save(draft, key_name(room.id, room.me, session.id))
        return session

    async def _machine(self, draft: Draft) -> Machine:
        if machine := await Machine.load(draft, await self._server.identity()):
            return machine
        raise RetryLater(NO_KEYS)

    async def _find_devices(self, machine: Machine, users: list[str]) -> bool:
        """Whether every homeserver answered. One person's bad keys keep out only that person."""
        listed = await self._server.call(Api.keys_query, users)
        for user in users:
            with suppress(*MALFORMED):
                theirs = listed["device_keys"][user]
                if all(isinstance(key, str) for d in theirs.values() for key in d["keys"].values()):
                    machine.olm.handle_response(KeysQueryResponse({user: theirs}, {}))
        return not listed.get("failures")

    async def _open_sessions(self, machine: Machine, devices: dict[str, list[str]]) -> bool:
        claimed = await self._server.call(Api.keys_claim, devices) if devices else {}
        for user, keys in claimed.get("one_time_keys", {}).items():
            with suppress(StopIteration, *MALFORMED):
                machine.olm.handle_response(KeysClaimResponse({user: keys}, {}))
        return not claimed.get("failures")

    async def _send_to_devices(self, messages: Json) -> None:
        await self._server.call(Api.to_device, ENCRYPTED, messages, secrets.token_hex(8))


class _Outbound(OutboundGroupSession):  # type: ignore[misc]
    max_age: timedelta
    max_messages: int

    def __init__(self, rules: Json) -> None:
        """A room may ask for shorter lives than nio's week and 100 messages."""
        super().__init__()
        self.given_to: set[tuple[str, str]] = set()
        with suppress(*MALFORMED):
            self.max_messages = min(self.max_messages, max(int(rules["rotation_period_msgs"]), 1))
        with suppress(OverflowError, *MALFORMED):
            asked = timedelta(milliseconds=rules["rotation_period_ms"])
            self.max_age = min(self.max_age, max(asked, timedelta(hours=1)))


def _readers(room: Room) -> list[str]:
    """Those who are only invited too, unless the room hides from them what is said meanwhile."""
    hides = room.get("m.room.history_visibility").get("history_visibility") == "joined"
    return [user for user in room.people if not hides or room.membership(user) == "join"]
