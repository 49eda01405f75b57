"""A room's events as the contract's. Reading one again gives the same, as a replay needs."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Literal
from urllib.parse import quote

from channels.contract import Address, Deletion, Edit, Inbound, Message, Overheard, Presence, Press
from channels.matrix import content
from channels.matrix.history import History, message_id
from channels.matrix.rooms import MEMBER, Room
from channels.payloads import POINTING, Json

_COMMAND = re.compile(r"[!/]([A-Za-z][A-Za-z0-9_]*)(?=\s|$)")
_EMOJI_STYLE = "\ufe0f"

_Aim = Literal["at the bot", "perhaps", "elsewhere"]


class Parser:
    """`room` is as it was when the event was sent. `verbs` are commands without a mention."""

    def __init__(self, room: Room, history: History, verbs: Collection[str]) -> None:
        self._room = room
        self._history = history
        self._verbs = verbs

    async def parse(self, event: Json) -> Inbound | None:
        if event["type"] == "m.room.redaction":
            return await self._deletion(event)
        if event["type"] == "m.reaction":
            return await self._press(event)
        if not content.is_by_a_person(event):
            return None
        if target := content.related(event["content"], "m.replace"):
            return await self._edit(event, target)
        return await self._message(event)

    async def _message(self, event: Json) -> Message | Overheard | None:
        said, address = event["content"], self._address(event)
        parent = await self._history.stored(content.replied_to(said))
        aim, attachments = await self._aim(event, parent), content.files(said)
        name = message_id(event["event_id"])
        message = Message(
            id=name,
            address=address if address.private else replace(address, question=name),
            text=content.text(said),
            sent_at=_time(event),
            name=self._room.name_of(event["sender"]),
            attachments=attachments,
            link="" if address.private else _link(self._room.id, event["event_id"]),
        )
        if aim == "elsewhere":
            # A command that is not ours is some other bot's, and no talk.
            is_talk = (message.text or attachments) and not _COMMAND.match(message.text)
            return Overheard(message) if is_talk else None
        text, quoted = self._words(said), parent and await self._history.quote(parent, address)
        bare = POINTING if quoted else "(mentioned you here)" if address.thread else "/help"
        return replace(
            message,
            text=text if text or attachments else bare,
            quote=quoted or None,
            expects_more=not text and any(file.kind == "image" for file in attachments),
            unprompted=aim == "perhaps",
        )

    async def _edit(self, event: Json, target: str) -> Edit | Overheard | None:
        original = await self._history.opened(await self._history.stored(target))
        # The server lets anybody edit anything.
        if not (original and original["sender"] == event["sender"] and original["content"]):
            return None
        parent = await self._history.stored(content.replied_to(original["content"]))
        aim, now = await self._aim(original, parent), event["content"]["m.new_content"]
        text = content.text(now) if aim == "elsewhere" else self._words(now)
        name, address = message_id(event["event_id"]), self._address(original)
        edit = Edit(name, address, message_id(target), text, _time(event))
        return Overheard(edit) if aim == "elsewhere" else replace(edit, unprompted=aim == "perhaps")

    async def _deletion(self, event: Json) -> Deletion | None:
        """It bears on the author's memory, whoever redacted it."""
        target = content.event_id(event.get("redacts") or event["content"].get("redacts"))
        gone = await self._history.stored(target)
        # The server passes on redactions that it did not carry out.
        if not (target and gone) or gone["content"] or gone["sender"] == self._room.me:
            return None
        private = self._room.was_always_private
        address = replace(self._room.address(gone["sender"]), private=private)
        name = message_id(event["event_id"])
        return Deletion(name, address, message_id(target), _time(event), unprompted=not private)

    async def _press(self, event: Json) -> Press | None:
        pressed = await self._history.stored(content.related(event["content"], "m.annotation"))
        if not (pressed and pressed["sender"] == self._room.me):
            return None
        ours = (await self._history.opened(pressed) or {}).get("content", {})
        chosen = event["content"]["m.relates_to"]["key"].replace(_EMOJI_STYLE, "")
        for emoji, value in ours.get(content.OURS, {}).get("buttons", {}).items():
            if emoji.replace(_EMOJI_STYLE, "") == chosen:
                user, name = event["sender"], message_id(event["event_id"])
                address = self._room.address(user, content.related(ours, "m.thread"))
                return Press(name, address, value, _time(event), name=self._room.name_of(user))
        return None

    async def _aim(self, event: Json, parent: Json | None) -> _Aim:
        said, me = event["content"], self._room.me
        text, named = content.without_name(said, me, self._room.name_of(me))
        command = _COMMAND.match(text)
        if named or self._room.partner or (command and command[1].lower() in self._verbs):
            return "at the bot"
        if parent:
            return "at the bot" if parent["sender"] == me else "elsewhere"
        if content.mentioned(said) or not (thread := content.related(said, "m.thread")):
            return "elsewhere"
        root = await self._history.stored(thread)
        return "at the bot" if root and root["sender"] == me else "perhaps"

    def _words(self, said: Json) -> str:
        text, _ = content.without_name(said, self._room.me, self._room.name_of(self._room.me))
        command = _COMMAND.match(text)
        return f"/{command[1].lower()}{text[command.end() :]}" if command else text

    def _address(self, event: Json) -> Address:
        return self._room.address(event["sender"], content.related(event["content"], "m.thread"))


def advance(room: Room, event: Json) -> Presence | None:
    """Apply a state event to the room, and tell who came or went by it."""
    user = event["state_key"] if event["type"] == MEMBER else ""
    was_private, was_in = bool(room.partner), room.membership(user) == "join"
    room.apply([event])
    is_in, by = room.membership(user) == "join", event["sender"]
    change: Literal["added", "removed", "joined", "left"]
    if was_in and not is_in:
        change, by = ("removed", by) if user == room.me else ("left", user)
    elif room.partner or not room.people or room.membership(room.me) != "join":
        return None
    elif was_private:
        # For the bot, the group begins here.
        change = "added"
    elif is_in and not was_in:
        change, by = ("added", room.inviter or by) if user == room.me else ("joined", user)
    else:
        return None
    address = replace(room.address(by), private=False)
    return Presence(message_id(event["event_id"]), address, change, _time(event))


def _time(event: Json) -> float:
    return float(event["origin_server_ts"]) / 1000


def _link(room_id: str, event_id: str) -> str:
    return f"https://matrix.to/#/{quote(room_id, safe='')}/{quote(event_id, safe='')}"
