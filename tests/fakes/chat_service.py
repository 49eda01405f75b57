"""What the fake Telegram and the fake Slack share: people, messages, waits and scripted faults.

Both are real HTTP servers on loopback. Every call costs the same however many came before, so
they can also feed a benchmark.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import aiohttp
from aiohttp import web

T = TypeVar("T")
FOREVER = float("inf")


@dataclass(frozen=True)
class Person:
    name: str
    number: int
    timezone: str = "Europe/London"
    language: str = ""
    """That of their app, such as `pt-BR`."""


@dataclass(frozen=True)
class Group:
    name: str
    number: int
    direct: bool = False
    """On Slack, a group DM instead of a channel."""


ADA, BOB, CAROL = Person("Ada", 101), Person("Bob", 102), Person("Carol", 103)
TEAM = Group("team", 1)

Chat = Person | Group
"""A person stands for their private chat with the bot."""


@dataclass(frozen=True)
class Upload:
    """`audio/ogg` stands for a voice note recorded in the app, and other audio for a file."""

    name: str
    media_type: str
    data: bytes
    claimed_size: int | None = None

    @property
    def size(self) -> int:
        return len(self.data) if self.claimed_size is None else self.claimed_size


@dataclass(slots=True)
class Post:
    """A message as it now appears in its chat."""

    chat: str
    id: str
    text: str
    author: Person | None = None
    """None is the bot."""
    thread: str | None = None
    buttons: dict[str, str] = field(default_factory=dict)
    """Values by label."""
    file: Upload | None = None
    pings: list[str] = field(default_factory=list)
    unfurls: bool = False
    streaming: bool = False
    answers: str | None = None
    """The id of the message that it is a native reply to."""
    raw: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(slots=True)
class Call:
    method: str
    params: dict[str, Any]
    chat: str | None
    time: float
    error: str | None = None


class Refusal(Exception):
    """The service says no, in its own words. As a fault, it answers every matching call."""

    def __init__(self, error: str, status: int | None = None, **details: Any) -> None:
        super().__init__(error)
        self.error, self.status, self.details = error, status, details


@dataclass(frozen=True)
class Flood:
    seconds: int = 1


@dataclass(frozen=True)
class ServerError:
    """A 500 in the service's own format."""


@dataclass(frozen=True)
class BadGateway:
    """A proxy's HTML page."""


@dataclass(frozen=True)
class Drop:
    """Carries the call out, then cuts the connection instead of answering."""


@dataclass(frozen=True)
class Hang:
    """Neither carries the call out nor answers."""


class Hold:
    """Pauses the call until `release`: before it takes effect, or with `after`, once it has."""

    def __init__(self, *, after: bool = False) -> None:
        self.after = after
        self.arrived, self.released = asyncio.Event(), asyncio.Event()

    async def reached(self) -> None:
        await asyncio.wait_for(self.arrived.wait(), 30)

    def release(self) -> None:
        self.released.set()

    async def pause(self) -> None:
        self.arrived.set()
        await self.released.wait()


Fault = Refusal | Flood | ServerError | BadGateway | Drop | Hang | Hold


@dataclass
class _Script:
    fault: Fault
    times: float
    chat: str | None


class FakeChatService(ABC):
    url: str
    post_method: str
    """What it calls the request that posts a message."""

    def __init__(self, *, enforce_rate_limits: bool) -> None:
        self.calls: list[Call] = []
        self.sent: list[Post] = []
        """Every message that the bot ever posted, deleted ones included."""
        self.members: dict[str, set[Person]] = defaultdict(set)
        """By chat id, as are the next two. Whoever writes in a group is in it until they leave."""
        self.admins: dict[str, set[Person]] = defaultdict(set)
        self.removed_from: set[str] = set()
        """The bot is in every group but these."""
        self._enforce_rate_limits = enforce_rate_limits
        self._calls_by_method: dict[str, list[Call]] = defaultdict(list)
        self._visible: dict[str, dict[str, Post]] = defaultdict(dict)
        self._scripts: dict[str, list[_Script]] = defaultdict(list)
        self._recent: dict[tuple[str, float], deque[float]] = defaultdict(deque)
        self._change = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.add_routes(self._routes())
        # A killed client must not leave its long poll behind.
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._http = aiohttp.ClientSession()
        self._spawn(self._push_events())
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._http.close()
        await self._runner.cleanup()

    # What a test looks at.

    @abstractmethod
    def chat_id(self, chat: Chat) -> str: ...

    @abstractmethod
    def key(self, person: Person) -> str:
        """The person's user key."""

    @abstractmethod
    def group_key(self, group: Group) -> str:
        """The key by which an operator names the group."""

    def sent_to(self, chat: Chat) -> list[Post]:
        """The bot's messages that are now visible there, oldest first."""
        return list(self._visible[self.chat_id(chat)].values())

    def texts_to(self, chat: Chat) -> list[str]:
        return [post.text for post in self.sent_to(chat)]

    def calls_to(self, method: str) -> list[Call]:
        return self._calls_by_method[method]

    async def until(self, predicate: Callable[[], T], timeout: float | None = 30) -> T:
        """Wait until something that the service knows makes `predicate` true; return its value."""
        async with asyncio.timeout(timeout):
            while not (value := predicate()):
                await self._change.wait()
        return value

    async def replies(self, chat: Chat, count: int = 1, timeout: float = 30) -> list[Post]:
        """Wait for at least `count` visible messages. A preview made by editing is one."""
        visible = self._visible[self.chat_id(chat)]
        await self.until(lambda: len(visible) >= count, timeout)
        return self.sent_to(chat)

    async def shown(self, chat: Chat, text: str, timeout: float = 30) -> Post:
        """Wait for a message that contains `text` and is not an open stream."""
        posts = self._visible[self.chat_id(chat)].values()
        return await self.until(
            lambda: next((p for p in reversed(posts) if text in p.text and not p.streaming), None),
            timeout,
        )

    # What happens to groups.

    @abstractmethod
    async def hear_everything(self, group: Group) -> None:
        """Do whatever set-up makes the service deliver all of the group's talk."""

    async def make_admin(self, person: Person, group: Group) -> None:
        """They become a member too, unannounced."""
        self.members[self.chat_id(group)].add(person)
        self.admins[self.chat_id(group)].add(person)

    async def join(self, person: Person, group: Group) -> None:
        self.members[self.chat_id(group)].add(person)
        await self._report("joined", group, person)

    async def leave(self, person: Person, group: Group) -> None:
        self.members[self.chat_id(group)].discard(person)
        self.admins[self.chat_id(group)].discard(person)
        await self._report("left", group, person)

    async def leave_unannounced(self, person: Person, group: Group) -> None:
        self.members[self.chat_id(group)].discard(person)

    async def add_bot(self, group: Group, by: Person) -> None:
        self.members[self.chat_id(group)].add(by)
        self.removed_from.discard(self.chat_id(group))
        await self._report("added", group, by)

    async def remove_bot(self, group: Group, by: Person) -> None:
        self.removed_from.add(self.chat_id(group))
        await self._report("removed", group, by)

    @abstractmethod
    async def _report(self, change: str, group: Group, person: Person) -> None:
        """Send the service's events for a `Presence` change, which has taken effect."""

    # What a test breaks.

    def fail(self, method: str, fault: Fault, times: float = 1, chat: Chat | None = None) -> None:
        """Script the next calls to `method`, or with "*" to any method. `times` may be FOREVER."""
        self._scripts[method].append(_Script(fault, times, chat and self.chat_id(chat)))

    def hold(self, method: str, chat: Chat | None = None, *, after: bool = False) -> Hold:
        hold = Hold(after=after)
        self.fail(method, hold, chat=chat)
        return hold

    def heal(self) -> None:
        self._scripts.clear()

    # The server.

    @abstractmethod
    def _routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    async def _push_events(self) -> None: ...

    @abstractmethod
    async def _perform(self, call: Call, request: web.Request) -> web.Response: ...

    @abstractmethod
    def _refuse(self, refusal: Refusal) -> web.Response: ...

    @abstractmethod
    def _flood(self, seconds: int) -> Refusal: ...

    async def _serve(
        self, request: web.Request, method: str, params: dict[str, Any], chat: str | None
    ) -> web.Response:
        call = Call(method, params, chat, time.monotonic())
        self.calls.append(call)
        self._calls_by_method[method].append(call)
        self._changed()
        try:
            return await self._serve_with(self._next_fault(call), call, request)
        except Refusal as refusal:
            call.error = refusal.error
            return self._refuse(refusal)
        finally:
            self._changed()

    async def _serve_with(
        self, fault: Fault | None, call: Call, request: web.Request
    ) -> web.Response:
        match fault:
            case Refusal():
                raise Refusal(fault.error, fault.status, **fault.details)
            case Flood(seconds):
                raise self._flood(seconds)
            case ServerError():
                raise Refusal("internal_error", 500)
            case BadGateway():
                call.error = "bad gateway"
                return web.Response(status=502, text="<h1>502</h1>", content_type="text/html")
            case Hang():
                await asyncio.Future()
            case Hold(after=False):
                await fault.pause()
        response = await self._perform(call, request)
        match fault:
            case Drop() if request.transport:
                request.transport.abort()
            case Hold(after=True):
                self._changed()
                await fault.pause()
        return response

    def _next_fault(self, call: Call) -> Fault | None:
        for scripts in (self._scripts.get(call.method, ()), self._scripts.get("*", ())):
            for script in scripts:
                if script.times > 0 and script.chat in (None, call.chat):
                    script.times -= 1
                    return script.fault
        return None

    def _limit(self, key: str, count: int, seconds: float) -> None:
        if not self._enforce_rate_limits:
            return
        now, recent = time.monotonic(), self._recent[key, seconds]
        # The slack forgives calls that left on time and were bunched on the way.
        while recent and recent[0] < now - seconds + 0.25:
            recent.popleft()
        if len(recent) >= count:
            raise self._flood(int(recent[0] + seconds - now) + 1)
        recent.append(now)

    def _publish(self, post: Post) -> None:
        self.sent.append(post)
        self._visible[post.chat][post.id] = post

    def _changed(self) -> None:
        self._change.set()
        self._change.clear()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))
