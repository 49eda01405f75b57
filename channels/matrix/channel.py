"""Matrix as a `Channel`."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import cached_property

from nio import Api, EncryptionError
from nio.crypto.attachments import decrypt_attachment

from channels.contract import (
    Accept,
    Address,
    Attachment,
    Delivery,
    GroupInfo,
    Menu,
    Message,
    Pace,
    Profile,
    Quote,
    Rejected,
    Reply,
    ReplyPart,
)
from channels.matrix import render
from channels.matrix.api import Homeserver
from channels.matrix.encryption import Encryptor
from channels.matrix.history import History
from channels.matrix.membership import Membership
from channels.matrix.receive import Receiver
from channels.matrix.rooms import Rooms, display_name, id_in
from channels.matrix.send import Sender
from channels.payloads import MALFORMED
from channels.phrases import Phrasebook, phrase
from channels.reception import Reception
from channels.state import Draft, State
from channels.transport import check_size, outlasting_the_token

# Synapse allows an account ten events at once, and then one in five seconds. This leaves two for
# joining and leaving.
_SYNAPSE = Pace("matrix", 8, 40)
_UNREAD = phrase(
    "I can't decrypt your message, because its key hasn't reached me. If it comes, I'll answer. "
    "Or type /discardsession in Element, and write again."
)


class MatrixChannel:
    platform = "matrix"
    finds_own_messages = True
    exclusive = True

    def __init__(
        self,
        token: str,
        *,
        api_url: str,
        commands: Menu = (),
        rate_limited: bool = True,
        timeout: float = 20,
        retry_pause: float = 0.5,
    ) -> None:
        self._server = Homeserver(api_url, token, timeout)
        self._rooms = Rooms(self._server)
        self._reception = Reception(self.platform, retry_pause, timeout)
        # The bot asks for a yes or a no by name, though no menu lists them.
        self._verbs = {"yes", "no", *(verb.lstrip("/") for verb, _ in commands)}
        self._paces = [_SYNAPSE] if rate_limited else []
        self._retry_pause = retry_pause
        self._phrasebook = Phrasebook()
        self._receiver: Receiver | None = None

    def use_state(self, state: State) -> None:
        self._state = state

    def use_approval(self, is_approved: Callable[[Address], Awaitable[bool]]) -> None:
        self._is_approved = is_approved

    def use_phrasebook(self, phrasebook: Phrasebook) -> None:
        self._phrasebook = phrasebook

    async def receive(self, accept: Accept) -> None:
        self._receiver = Receiver(
            self._server,
            self._state,
            self._encryptor,
            Membership(self._server, self._state, self._translate, self._retry_pause),
            self._reception,
            self._verbs,
            self._is_approved,
            self._tell_unread,
            key_patience=30 * self._retry_pause,
        )
        await self._receiver.run(accept)

    def problem(self) -> str | None:
        return self._reception.problem or (self._receiver.problem if self._receiver else None)

    def render(self, reply: Reply) -> list[ReplyPart]:
        return render.render(reply)

    def paces(self, address: Address) -> Sequence[Pace]:
        return self._paces

    def events_in(self, part: ReplyPart) -> int:
        return 1 + len(part.buttons)

    async def send(self, delivery: Delivery) -> None:
        with outlasting_the_token():
            await self._sender.send(delivery)

    async def typing(self, address: Address) -> None:
        await self._sender.typing(address)

    async def preview(self, address: Address, markdown: str, handle: str | None) -> str | None:
        """None is shown: each would be an event, and the room's history would keep them all."""
        return None

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        check_size(attachment.size, limit)
        try:
            file = json.loads(attachment.locator)
            data = await self._server.download(file["url"], limit)
            if "key" not in file:
                return data
            keys = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
            return bytes(await asyncio.to_thread(decrypt_attachment, data, *keys))
        except (EncryptionError, *MALFORMED):
            raise Rejected("the file cannot be decrypted") from None

    async def profile(self, user: str) -> Profile:
        told = await self._server.find(lambda _: Api.profile_get(id_in(user))) or {}
        zone = told.get("m.tz") or told.get("us.cloke.msc4175.tz")
        return Profile(display_name(id_in(user), told), zone if isinstance(zone, str) else None)

    async def thread(self, message: Message) -> Sequence[Quote]:
        return await History(self._server, Draft(self._state), message.address.chat).thread(message)

    async def group(self, chat: str) -> GroupInfo:
        with outlasting_the_token():
            return await self._rooms.describe(chat)

    async def is_admin(self, chat: str, user: str) -> bool:
        return await self._rooms.is_admin(chat, id_in(user))

    async def groups_of(self, user: str, among: Collection[str]) -> Collection[str]:
        return await self._rooms.shared_with(id_in(user), among)

    async def close(self) -> None:
        await self._server.aclose()

    @cached_property
    def _encryptor(self) -> Encryptor:
        return Encryptor(self._server, self._state)

    @cached_property
    def _sender(self) -> Sender:
        return Sender(self._server, self._state, self._encryptor, self._translate)

    def _translate(self, text: str, language: str | None = None) -> str:
        return self._phrasebook.translate(text, language)

    async def _tell_unread(self, address: Address) -> None:
        part = ReplyPart(self._translate(_UNREAD))
        await self.send(Delivery(secrets.token_hex(8), address, part, time.time()))
