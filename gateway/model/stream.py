"""Reading a streamed answer under deadlines.

A stream can stall, reset, report an error or close as if all were well. Only a stop reason shows
that the answer is whole. Once text has been handed on, every failure is a StreamCut, so a caller
who sees any other error knows that the person was shown nothing.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from gateway.model.call import Answer
from gateway.model.complaint import Complaint
from gateway.model.contract import ModelUnavailable, StreamCut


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
    between_events: float


class _Unreadable(Exception):
    """An event lacks what its kind must have."""


async def receive(
    opening: Awaitable[Events],
    answer: Answer,
    on_text: Callable[[str], None],
    *,
    model: str,
    deadlines: Deadlines,
    sdk_error: type[Exception],
) -> Complaint | None:
    """Fill `answer`, or return the server's complaint. Raises ModelUnavailable or StreamCut."""
    complaint, trouble = None, "closed the stream early"
    try:
        await _follow(opening, answer, on_text, deadlines)
    except TimeoutError:
        trouble = "did not answer in time"
    except (_Unreadable, json.JSONDecodeError, UnicodeDecodeError):
        trouble = "sent an unreadable stream"
    except sdk_error as error:
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        if status is None and body is None:
            trouble = "lost the connection" if answer.began else "could not be reached"
        else:
            complaint = Complaint.read(status or 200, body)
            trouble = f"failed in mid-answer ({complaint.code or complaint.status})"

    # Raised out here, so that the SDK's error, which may quote the prompt, is not attached.
    if answer.stop_reason is not None:
        return None
    if complaint and not answer.pieces:
        return complaint
    if answer.began:
        raise StreamCut(f"{model} {trouble}", answer.usage())
    raise ModelUnavailable(f"{model} {trouble}")


async def _follow(
    opening: Awaitable[Events], answer: Answer, on_text: Callable[[str], None], deadlines: Deadlines
) -> None:
    now = asyncio.get_running_loop().time
    async with asyncio.timeout(deadlines.first_event) as deadline, await opening as events:
        async for event in events:
            deadline.reschedule(now() + deadlines.between_events)
            answer.began = True
            try:
                text = answer.take(event)
            except (LookupError, TypeError, AttributeError):
                raise _Unreadable from None
            if text:
                answer.pieces.append(text)
                on_text(text)
