"""One call to a model: the question in no provider's dialect, and the answer as it streams in.

A stream can stall, reset, report an error or close as if all were well. Only a stop reason shows
that the answer is whole. Once text has been handed on, every failure is a StreamCut, so a caller
who sees any other error knows that the person was shown nothing.
"""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel

from gateway.model.api_error import ApiError
from gateway.model.contract import (
    BadOutput,
    Media,
    ModelUnavailable,
    Overdue,
    Prompt,
    Said,
    Source,
    Step,
    StreamCut,
    ToolCall,
    ToolResult,
    Usage,
    WebUse,
)

Json = dict[str, Any]
Stop = Literal["done", "tools", "paused", "length", "refusal"]

# Providers refuse blank text, and a conversation that the user did not open.
_OPENING = Said("user", "(The assistant spoke first.)")
_BLANK = "(empty)"

Body = bytes | AsyncIterable[bytes]

_SLOWEST_BYTES_PER_SECOND = 32_000
_SOON = 0.01
_PIECE_BYTES = 256 * 1024


@dataclass(frozen=True)
class Round:
    """A message in which the model called tools or paused, as it must be sent back, and results."""

    message: Json
    results: Sequence[ToolResult]


@dataclass(frozen=True)
class ModelQuestion:
    prompt: Prompt
    max_tokens: int
    rounds: Sequence[Round] = ()
    allow_tools: bool = True
    shape: type[BaseModel] | None = None

    @property
    def window(self) -> list[Said]:
        """Has no blank turn, and begins with the user even where a reminder came first."""
        turns = [said for said in self.prompt.window if said.text.strip()]
        return [_OPENING, *turns] if turns and turns[0].role == "assistant" else turns

    @property
    def current(self) -> list[str | Media]:
        """Has at least one part, and no blank one."""
        parts = [part for part in self.prompt.current if isinstance(part, Media) or part.strip()]
        return parts or [_BLANK]


def result_text(result: ToolResult) -> str:
    return result.text if result.text.strip() else _BLANK


class Answer(ABC):
    """Gathers the events of one stream."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.on_web: Callable[[WebUse], None] | None = None
        self.began = False
        self.pieces: list[str] = []
        self.stop_reason: str | None = None

    @abstractmethod
    def take(self, event: Json) -> str:
        """Note one event, and return the text that it adds for the reader."""

    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def stop(self) -> Stop: ...

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def message(self) -> Json:
        """The answer as the provider wants it back, ahead of the results of its calls."""

    @property
    def at_the_web(self) -> bool:
        """Whether the server is running a search or a fetch, during which it sends nothing."""
        return False

    def cited(self) -> Sequence[Source]:
        return ()

    def step(self, *, allow_tools: bool) -> Step:
        text, stop = "".join(self.pieces), self.stop()
        if stop != "tools":
            return Step(text, stop, self.usage(), cited=self.cited())
        # Some servers call a tool although they were told not to.
        calls = tuple(self.calls()) if allow_tools else ()
        return Step(text, "tools" if calls else "done", self.usage(), calls, self.cited())

    def _arguments(self, text: str) -> Json:
        try:
            arguments = json.loads(text or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            raise BadOutput("a tool call's arguments are not a JSON object", self.usage())
        return arguments


class Events(Protocol):
    """A stream from either SDK."""

    response: Any

    def __aiter__(self) -> AsyncIterator[Any]: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...


@dataclass(frozen=True)
class Deadlines:
    """In seconds. A keep-alive ping is no event, so pings cannot hold a call open."""

    first_event: float
    """From when the request has been sent."""
    between_events: float
    whole: float = 300
    """For all of the answer, however steadily it trickles."""
    at_the_web: float = 180
    """In place of the first two, while a search or a fetch runs."""


def upload_seconds(body: bytes) -> float:
    """What a call's deadline allows for sending this on a slow line."""
    return len(body) / _SLOWEST_BYTES_PER_SECOND


@dataclass(frozen=True)
class _Upload:
    """A large body, which tells each time that the connection has taken a piece of it."""

    body: bytes
    on_progress: Callable[[], None]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for start in range(0, len(self.body), _PIECE_BYTES):
            yield self.body[start : start + _PIECE_BYTES]
            self.on_progress()


class _Unreadable(Exception):
    """An event lacks what its kind must have."""


async def receive(
    post: Callable[[Body], Awaitable[Events]],
    request: bytes,
    answer: Answer,
    on_text: Callable[[str], None],
    *,
    model: str,
    deadlines: Deadlines,
    sdk_error: type[Exception],
) -> ApiError | None:
    """Fill `answer`, or return the server's complaint. Raises ModelUnavailable or StreamCut."""
    api_error, trouble = None, "closed the stream early"
    whole = asyncio.timeout(deadlines.whole + upload_seconds(request))
    try:
        async with whole:
            await _follow(post, request, answer, on_text, deadlines)
    except TimeoutError:
        trouble = "did not answer in time"
    except (_Unreadable, json.JSONDecodeError, UnicodeDecodeError):
        trouble = "sent an unreadable stream"
    except sdk_error as error:
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        if status is None and body is None:
            trouble = "lost the connection" if answer.began else "could not be reached"
        else:
            headers = getattr(getattr(error, "response", None), "headers", None)
            api_error = ApiError.read(status or 200, body, headers)
            trouble = f"failed in mid-answer ({api_error.code or api_error.status})"

    # Raised out here, so that the SDK's error, which may quote the prompt, is not attached.
    if answer.stop_reason is not None:
        return None
    if api_error and not answer.pieces:
        return api_error
    if answer.began and whole.expired():
        raise Overdue(f"{model} did not finish in time", answer.usage())
    if answer.began:
        raise StreamCut(f"{model} {trouble}", answer.usage())
    raise ModelUnavailable(f"{model} {trouble}")


async def _follow(
    post: Callable[[Body], Awaitable[Events]],
    request: bytes,
    answer: Answer,
    on_text: Callable[[str], None],
    deadlines: Deadlines,
) -> None:
    now = asyncio.get_running_loop().time

    def due(usual: float) -> float:
        return now() + (deadlines.at_the_web if answer.at_the_web else usual)

    deadline = asyncio.timeout_at(due(deadlines.first_event))

    def on_progress() -> None:
        # The upload is a task of its own, which may outlive a call that has ended.
        with suppress(RuntimeError):
            deadline.reschedule(due(deadlines.first_event))

    body = _Upload(request, on_progress) if len(request) > _PIECE_BYTES else request
    async with deadline, await post(body) as events:
        async for event in events:
            answer.began = True
            try:
                text = answer.take(event)
            except (LookupError, TypeError, AttributeError):
                raise _Unreadable from None
            # A new timer for each of a burst of events would cost more than reading them.
            if abs((when := due(deadlines.between_events)) - (deadline.when() or 0)) > _SOON:
                deadline.reschedule(when)
            if text:
                answer.pieces.append(text)
                on_text(text)
