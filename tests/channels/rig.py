"""A channel joined to its fake service, with a list where the gateway's inbox would be."""

import asyncio
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from json import dumps, loads
from typing import Any, Self

from aiohttp import web

from channels.contract import Address, Attachment, Delivery, Inbound, Overheard, Presence, Reply
from channels.state import Checkpoint, Conflict
from tests.fakes.chat_service import ADA, CAROL, Group, Person, Upload


class State:
    """What the gateway would keep in its store."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self.place: str | None = None

    async def cursor(self) -> str | None:
        return self.place

    async def get(self, name: str) -> str | None:
        return self.values.get(name)

    async def change(self, changes: Any) -> None:
        if any(self.values.get(name) != change.before for name, change in changes.items()):
            raise Conflict
        for name, change in changes.items():
            self.values.pop(name, None)
            self.values |= {name: change.after.value} if change.after else {}

    async def orphans(self) -> list[str]:
        return []


class Inbox:
    def __init__(self) -> None:
        self.state = State()
        self.events: list[Any] = []
        self.failures = 0
        """How many of the next writes fail."""
        self.stuck_chat: str | None = None
        self.stuck, self.unstuck = asyncio.Event(), asyncio.Event()
        self._grew = asyncio.Condition()

    async def accept(self, batch: Sequence[Inbound | Checkpoint]) -> None:
        events = [each for each in batch if not isinstance(each, Checkpoint)]
        if self.failures:
            self.failures -= 1
            raise OSError("disk full while writing a secret")
        if events and events[0].address.chat == self.stuck_chat:
            self.stuck_chat = None
            self.stuck.set()
            await self.unstuck.wait()
        if isinstance(checkpoint := batch[-1], Checkpoint):
            await self.state.change(checkpoint.changes)
            self.state.place = checkpoint.cursor
        for event in events:
            dumps(asdict(event), ensure_ascii=False).encode()
        async with self._grew:
            self.events += events
            self._grew.notify_all()

    async def until(self, predicate: Callable[[], object]) -> None:
        async with asyncio.timeout(30), self._grew:
            await self._grew.wait_for(predicate)

    async def first(self, count: int) -> list[Any]:
        await self.until(lambda: len(self.events) >= count)
        return self.events[:count]


class Rig(ABC):
    """A platform's adapter sets these attributes, and says how its channel is made."""

    platform: str
    new_service: Callable[[], Any]
    """Makes the platform's fake, usually a FakeChatService. Its tokens contain "fake-"."""
    token_variable: str
    edit_method: str | None = None
    """The request that turns a preview into the reply, where there is one."""
    unbutton_method: str | None = None
    """The request that takes a message's buttons away, where there is one."""
    paces_by_chat = True
    exclusive = False
    splits = True
    """A message holds at most 12,000 characters."""
    has_groups = True
    answers_in_threads = False

    @abstractmethod
    def connect(self, token: str | None = None, **options: Any) -> Any:
        """A channel to `self.service`. The kit passes `api_url`, `timeout` and `retry_pause`."""

    @property
    def post_method(self) -> str:
        return self.service.post_method

    def use_webhooks(self, url: str) -> None:
        """Have the service push to `url`, and replace the channel with one that expects it."""
        raise NotImplementedError

    @classmethod
    @asynccontextmanager
    async def opened(cls, *arguments: Any) -> AsyncIterator[Self]:
        async with cls.new_service(*arguments) as service:
            rig = cls(service)
            yield rig
            await rig.close()

    def __init__(self, service: Any) -> None:
        self.service = service
        self.inbox = Inbox()
        self._channels: list[Any] = []
        self._receiving: asyncio.Task[None] | None = None
        self.replace_channel()

    def replace_channel(self, token: str | None = None, **options: Any) -> None:
        """A new channel knows as little as a new process."""
        self.channel = self.connect(token, **{"retry_pause": 0.01} | options)
        self._channels.append(self.channel)

    def start(self) -> None:
        self._receiving = self._receiving or asyncio.create_task(
            self.channel.receive(self.inbox.accept)
        )

    async def stop(self) -> None:
        if receiving := self._receiving:
            self._receiving = None
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)

    async def close(self) -> None:
        await self.stop()
        for channel in self._channels:
            await channel.close()

    async def heard(self) -> list[Any]:
        """Those of the `reported` events that are for the bot."""
        return [e for e in await self.reported() if not isinstance(e, Overheard | Presence)]

    async def reported(self) -> list[Any]:
        """The distinct events that everything said so far gave, since the last call."""
        self.start()
        marker = secrets.token_hex(4)
        await self.service.say(CAROL, marker)
        await self.inbox.until(lambda: any(_text(e) == marker for e in self.inbox.events))
        await self.service.acknowledged()
        events, self.inbox.events = self.inbox.events, []
        return list({e.id: e for e in events if _text(e) != marker}.values())

    async def texts_heard(self) -> list[str]:
        return [event.text for event in await self.heard()]

    async def problem(self, words: str | None) -> None:
        """Wait until the channel names this problem, or with None until it names none."""
        self.start()
        async with asyncio.timeout(30):
            # The contract offers no event for this, so look again after each turn of the loop.
            while not (words in (self.channel.problem() or "") if words else self._healthy):
                await asyncio.sleep(0)

    @property
    def _healthy(self) -> bool:
        return self.channel.problem() is None

    def address(
        self, person: Person = ADA, group: Group | None = None, thread: str | None = None
    ) -> Address:
        chat = self.service.chat_id(group or person)
        return Address(self.platform, chat, self.service.key(person), not group, thread)

    def deliveries(self, reply: Reply | str, address: Address | None = None) -> list[Delivery]:
        parts = self.channel.render(Reply(reply) if isinstance(reply, str) else reply)
        # Parts wait in the outbox as JSON.
        parts = [replace(part, formatting=loads(dumps(part.formatting))) for part in parts]
        address = address or self.address()
        return [Delivery(secrets.token_hex(8), address, part, time.time()) for part in parts]

    async def send(
        self, reply: Reply | str, address: Address | None = None, preview: str | None = None
    ) -> None:
        for delivery in self.deliveries(reply, address):
            await self.channel.send(replace(delivery, preview=preview))
            preview = None

    async def stream(self, address: Address, *texts: str) -> str | None:
        handle = None
        for text in texts:
            handle = await self.channel.preview(address, text, handle)
        return handle

    async def attachment_of(self, upload: Upload) -> Attachment:
        await self.service.say(ADA, "read this", attachments=[upload])
        [message] = await self.heard()
        return message.attachments[0]

    @asynccontextmanager
    async def listener(self) -> AsyncIterator[str]:
        """The URL of a public listener like the gateway's."""

        async def handle(request: web.BaseRequest) -> web.Response:
            headers = {name.lower(): value for name, value in request.headers.items()}
            status, text = await self.channel.webhook(
                headers, await request.read(), self.inbox.accept
            )
            return web.Response(status=status, text=text)

        runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/{self.platform}"
        finally:
            await runner.cleanup()


def _text(event: Inbound) -> str | None:
    return getattr(event, "text", None)
