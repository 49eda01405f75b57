"""Sending. A delivery's id is its transaction id, so the server shows a repeat only once.

A private reply goes only into a room that is private at that moment. Where a third person has come,
it goes to a private chat of its own.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from nio import Api, RoomPreset
from nio.crypto.attachments import encrypt_attachment

from channels.contract import Address, Delivery, File
from channels.matrix import membership, render
from channels.matrix.api import Homeserver
from channels.matrix.content import OURS
from channels.matrix.encryption import ENCRYPTED, MEGOLM, Encryptor
from channels.matrix.rooms import ENCRYPTION, MEMBER, Room, Rooms, id_in
from channels.parts import REPEAT_MARK
from channels.payloads import Json, clean
from channels.state import Conflict, Draft, State
from channels.transport import Refused

# Synapse forgets a transaction id after a day.
_REMEMBERED_SECONDS = 23 * 3600
_TYPING_MILLISECONDS = 6000


class Sender:
    def __init__(
        self,
        server: Homeserver,
        state: State,
        encryptor: Encryptor,
        translate: Callable[[str, str | None], str],
    ) -> None:
        self._server = server
        self._state = state
        self._encryptor = encryptor
        self._translate = translate
        self._rooms = Rooms(server)
        self._typing_in: set[str] = set()

    async def send(self, delivery: Delivery) -> None:
        address, part = delivery.address, delivery.part
        room = await (self._private_room(address) if address.private else self._group(address))
        if room.id != address.chat:
            address = replace(address, thread=None, question=None)
        if part.file:
            content = await self._upload(room, part.file)
        else:
            forgotten = (
                delivery.maybe_sent and time.time() - delivery.created_at > _REMEMBERED_SECONDS
            )
            content = render.message(
                part,
                id_in(address.user),
                notifies=part.addressee is not None and bool(address.user) and not address.private,
                last_line=self._translate(REPEAT_MARK, address.language) if forgotten else "",
            )
        try:
            event_id = await self._post(room, content | _relation(address), delivery.id)
        except Refused as refusal:
            if refusal.one_chat or not address.thread:
                raise
            # The server knows no such thread, and the room has the same readers.
            event_id = await self._post(room, content, delivery.id)
        await self._stop_typing(room)
        for number, emoji in enumerate(render.reactions(part.buttons)):
            # People can still react by themselves, where the bot may not or has already.
            with suppress(Refused):
                offer = {"rel_type": "m.annotation", "event_id": event_id, "key": emoji}
                await self._put(
                    room, "m.reaction", {"m.relates_to": offer}, f"{delivery.id}.{number}"
                )

    async def typing(self, address: Address) -> None:
        me = await self._server.identity()
        self._typing_in.add(address.chat)
        await self._server.call(Api.room_typing, address.chat, me.user, True, _TYPING_MILLISECONDS)

    async def _stop_typing(self, room: Room) -> None:
        if room.id in self._typing_in:
            self._typing_in.discard(room.id)
            await self._server.find(Api.room_typing, room.id, room.me, False)

    async def _group(self, address: Address) -> Room:
        """Its members are asked for only where they need keys, since there may be thousands."""
        if not await self._rooms.is_encrypted(address.chat):
            return Room(address.chat, (await self._server.identity()).user)
        if room := await self._rooms.get(address.chat):
            return room
        raise Refused("Matrix", "the bot is not in the room", one_chat=True)

    async def _private_room(self, address: Address) -> Room:
        user, has_left = id_in(address.user), False
        latest = await membership.private_chat(self._state, user)
        for room_id in dict.fromkeys([address.chat, latest]):
            if room_id and room_id.startswith("!"):
                room = await self._rooms.get(room_id)
                if room and room.partner == user:
                    return room
                if room and not (room.people or room.membership(user)):
                    # It was made for them, and their invitation failed.
                    return await self._invite(user, room.id)
                has_left = not room or user not in room.people
        if has_left:
            raise Refused("Matrix", "the person has closed the chat", one_chat=True)
        return await self._invite(user, await self._make_chat(user))

    async def _make_chat(self, user: str) -> str:
        """It is noted before they are invited, so that a failure there makes no second one."""
        encryption = {"type": ENCRYPTION, "state_key": "", "content": {"algorithm": MEGOLM}}
        made = await self._server.call(
            Api.room_create,
            preset=RoomPreset.private_chat,
            initial_state=[encryption] if await self._encryptor.can_be_read_by(user) else [],
        )
        # If they have just written in another, that one is theirs.
        with suppress(Conflict):
            await membership.note_private_chat(draft := Draft(self._state), user, made["room_id"])
            await draft.commit()
        return str(made["room_id"])

    async def _invite(self, user: str, room_id: str) -> Room:
        invitation = {"membership": "invite", "is_direct": True}
        await self._server.call(Api.room_put_state, room_id, MEMBER, invitation, user)
        if (room := await self._rooms.get(room_id)) and room.partner == user:
            return room
        raise Refused("Matrix", "the person has declined the chat", one_chat=True)

    async def _upload(self, room: Room, file: File) -> Json:
        data = clean(file.content).encode()
        content = {"msgtype": "m.file", "body": file.name, "info": {"size": len(data)}, OURS: {}}
        if not room.is_encrypted:
            return content | {"m.mentions": {}, "url": await self._server.upload(data)}
        sealed, key = await asyncio.to_thread(encrypt_attachment, data)
        return content | {
            "m.mentions": {},
            "file": key | {"url": await self._server.upload(sealed)},
        }

    async def _post(self, room: Room, content: Json, transaction: str) -> str:
        kind = "m.room.message"
        if room.is_encrypted:
            kind, content = ENCRYPTED, await self._encryptor.encrypt(room, kind, content)
        return await self._put(room, kind, content, transaction)

    async def _put(self, room: Room, kind: str, content: Json, transaction: str) -> str:
        sent = await self._server.perform(*Api.room_send("", room.id, kind, content, transaction))
        return str(sent["event_id"])


def _relation(address: Address) -> Json:
    relation: Json = {}
    if address.thread:
        relation = {"rel_type": "m.thread", "event_id": address.thread, "is_falling_back": True}
    if answered := id_in(address.question or "") or address.thread:
        relation["m.in_reply_to"] = {"event_id": answered}
    return {"m.relates_to": relation} if relation else {}
