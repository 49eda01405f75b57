"""Reading a room's past: a gap in a sync, one event, or a thread."""

from collections.abc import Callable
from contextlib import suppress

from nio import Api
from nio.api import RelationshipType

from channels.contract import Address, Message, Quote
from channels.matrix import content
from channels.matrix.api import Homeserver, Request
from channels.matrix.encryption import decrypt, was_private
from channels.matrix.rooms import MEMBER, display_name, id_in, key_of
from channels.payloads import MALFORMED, Json, lines, scrub
from channels.state import Draft
from channels.transport import Refused

_PAGE = 500
_MOST_IN_THREAD = 100
_UNREADABLE = Quote("system", "(A message here could not be decrypted.)")
_CUT = Quote("system", "(Earlier messages of this thread are left out.)")


def message_id(event_id: str) -> str:
    return f"matrix:{event_id}"


class History:
    def __init__(self, server: Homeserver, draft: Draft, room_id: str) -> None:
        self._server = server
        self._draft = draft
        self._room_id = room_id
        self._names: dict[str, str] = {}

    async def before(
        self, token: str, since: str | None, enough: Callable[[Json], bool] = lambda _: False
    ) -> list[Json]:
        """Oldest first. It goes back to `since`, or to a page with an event that is `enough`."""
        events: list[Json] = []
        # The bot may have been thrown out meanwhile.
        with suppress(Refused):
            while token:
                page = await self._server.call(
                    Api.room_messages, self._room_id, token, since, limit=_PAGE
                )
                events += page["chunk"]
                token = "" if any(map(enough, page["chunk"])) else page.get("end")
        return events[::-1]

    async def stored(self, event_id: str | None) -> Json | None:
        """As the server has it."""
        if not event_id:
            return None
        return await self._look_up(Api.room_get_event, event_id)

    async def opened(self, event: Json | None) -> Json | None:
        plain = event and await decrypt(self._draft, self._room_id, event)
        return scrub(plain) if plain else None

    async def quote(self, event: Json, to: Address) -> Quote | None:
        """As it reads after its latest edit. None if it is redacted, which its edits are not."""
        with suppress(*MALFORMED):
            hidden = not to.private and await was_private(self._draft, self._room_id, event)
            if hidden or not (plain := await self.opened(event)):
                return _UNREADABLE
            sender, said = event["sender"], plain["content"]
            if "body" not in said:
                return None
            edit = event.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
            if edit.get("sender") == sender and (edited := await self.opened(edit)):
                said = edited["content"].get("m.new_content", said)
            files = content.files(said)
            shown = lines(content.text(said), *(f"[file: {file.name}]" for file in files))
            readable = tuple(file for file in files if file.kind != "unsupported")
            user = key_of(sender) if content.is_by_a_person(plain) else None
            return Quote(await self._name_of(sender), shown, readable, user)
        return None

    async def thread(self, message: Message) -> list[Quote]:
        at, root = message.address, await self.stored(message.address.thread)
        first = (
            await self.quote(root, at) if root and not await self._is_own(root, message) else None
        )
        if at.private:
            return [first] if first else []
        page = await self._server.call(
            Api.room_get_event_relations,
            self._room_id,
            message.address.thread,
            RelationshipType.thread,
            limit=_MOST_IN_THREAD,
        )
        quotes = [first, _CUT if page.get("next_batch") else None]
        for event in reversed(page["chunk"]):
            if message_id(event["event_id"]) == message.id:
                break
            if not await self._is_own(event, message):
                quotes.append(await self.quote(event, at))
        return [quote for quote in quotes if quote]

    async def _is_own(self, event: Json, message: Message) -> bool:
        """Whether it belongs to the sender's talk with the bot here, which the window holds."""
        me, asker = (await self._server.identity()).user, id_in(message.address.user)
        with suppress(*MALFORMED):
            said = (await self.opened(event) or {})["content"]
            if content.related(said, "m.thread"):
                if event["sender"] == me:
                    return bool(said[content.OURS]["for"] == asker)
                return event["sender"] == asker and me in content.mentioned(said)
        return False

    async def _name_of(self, user: str) -> str:
        if user not in self._names:
            member = await self._look_up(Api.room_get_state_event, MEMBER, user)
            self._names[user] = display_name(user, member)
        return self._names[user]

    async def _look_up(self, request: Request, *args: str) -> Json | None:
        found: Json | None = await self._server.find_or_give_up(request, self._room_id, *args)
        return found
