"""The bot's own coming and going, and where each person's private chat is.

Joining another server's room can take minutes, so it is noted with the sync that asked for it, and
done beside the syncs that follow.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NoReturn
from urllib.parse import quote

import structlog
from nio import Api

from channels.contract import ChannelError, RetryLater
from channels.matrix.api import Homeserver, post
from channels.matrix.rooms import Rooms, key_of
from channels.phrases import phrase
from channels.reception import Errands
from channels.state import Conflict, Draft, Entry, State
from channels.transport import Refused

log = structlog.get_logger(__name__)

Step = Literal["join", "decline", "leave"]

_STEPS = "steps"
_JOIN_SECONDS = 120
_ATTEMPTS = 10
_CHAT_DAYS = 400
_NOT_APPROVED = phrase(
    "This bot is private. Ask its admin to approve your Matrix ID, and then invite it again."
)


async def plan(draft: Draft, room_id: str, step: Step) -> None:
    steps = json.loads(await draft.get(_STEPS) or "{}")
    await draft.put(_STEPS, Entry(json.dumps(steps | {room_id: step})))


async def note_private_chat(draft: Draft, user: str, room_id: str) -> None:
    """Their erasure deletes the one note, and leaves the other to say which room to leave."""
    owner = key_of(user)
    await draft.put(f"chat of {user}", Entry(room_id, _CHAT_DAYS, owner))
    await draft.put(_chat_name(room_id), Entry(room_id, _CHAT_DAYS, owner, outlives_owner=True))


async def private_chat(state: State, user: str) -> str | None:
    """The latest that they opened or wrote in. It may be private no longer."""
    return await state.get(f"chat of {user}")


class Membership:
    def __init__(
        self, server: Homeserver, state: State, translate: Callable[[str], str], pause: float
    ) -> None:
        self._server = server
        self._state = state
        self._translate = translate
        self._pause = pause
        self._under_way: set[str] = set()
        self.due = asyncio.Event()

    async def keep_up(self) -> NoReturn:
        errands = Errands()
        try:
            while True:
                self.due.clear()
                with suppress(ChannelError, Conflict):
                    await self._part_from_the_erased()
                with suppress(ChannelError):
                    for room_id, step in json.loads(await self._state.get(_STEPS) or "{}").items():
                        if room_id not in self._under_way:
                            self._under_way.add(room_id)
                            errands.start(self._take(room_id, step))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.due.wait(), 10 * self._pause)
        finally:
            await errands.cancel()
            self._under_way.clear()

    async def _part_from_the_erased(self) -> None:
        for room_id in await self._state.orphans():
            draft, room = Draft(self._state), await Rooms(self._server).get(room_id)
            # A chat that has become a group's goes on for the others.
            if room and len(room.people) < 2:
                await plan(draft, room_id, "leave")
            await draft.put(_chat_name(room_id), None)
            await draft.commit()

    async def _take(self, room_id: str, step: Step) -> None:
        try:
            await self._persist(room_id, step)
            while True:
                steps = json.loads(await (draft := Draft(self._state)).get(_STEPS) or "{}")
                # A later step, such as for a second invitation, stays.
                left = {
                    name: each for name, each in steps.items() if (name, each) != (room_id, step)
                }
                await draft.put(_STEPS, Entry(json.dumps(left)))
                with suppress(Conflict):
                    return await draft.commit()
        finally:
            self._under_way.discard(room_id)

    async def _persist(self, room_id: str, step: Step) -> None:
        """Where it fails for good, the step is dropped. Otherwise it stays, and comes again."""
        for attempt in range(_ATTEMPTS):
            try:
                return await self._try(room_id, step)
            except Refused as refusal:
                log.warning("membership not changed", step=step, cause=str(refusal))
                return None
            except RetryLater as error:
                await asyncio.sleep(error.seconds or self._pause * 2**attempt)
        raise RetryLater(f"Matrix does not let the bot {step}")

    async def _try(self, room_id: str, step: Step) -> None:
        room = f"rooms/{quote(room_id, safe='')}"
        if step == "join":
            await self._server.call(post, f"{room}/join", {}, patience=_JOIN_SECONDS)
            return
        why = {"reason": self._translate(_NOT_APPROVED)} if step == "decline" else {}
        await self._server.call(post, f"{room}/leave", why)
        if step == "leave":
            # The server then shows the bot nothing more of it.
            await self._server.call(Api.room_forget, room_id)


def _chat_name(room_id: str) -> str:
    return f"chat {room_id}"
