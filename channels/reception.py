"""Keeping a receiver running, and knowing why whenever it is not."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, NoReturn

import structlog

from channels.contract import Accept, ChannelError, Inbound, RetryLater
from channels.state import Checkpoint, Conflict

log = structlog.get_logger(__name__)

_LONGEST_PAUSE = 10.0


class Reception:
    def __init__(self, platform: str, pause: float, store_seconds: float = 20) -> None:
        self._problem: str | None = "starting"
        self._store_seconds = store_seconds
        self._storing_since: list[float] = []
        self._platform = platform
        self._first_pause = self._pause = pause

    @property
    def problem(self) -> str | None:
        if self._storing_since and time.monotonic() - self._storing_since[0] > self._store_seconds:
            return "storing messages has stalled: check the database"
        return self._problem

    def watched(self, accept: Accept) -> Accept:
        """`accept`, with a call that does not return counted as a problem."""

        async def watching(events: Sequence[Inbound | Checkpoint]) -> None:
            self._storing_since.append(started := time.monotonic())
            try:
                await accept(events)
            finally:
                self._storing_since.remove(started)

        return watching

    def working(self) -> None:
        if self._problem:
            log.info("receiving", platform=self._platform)
        self._problem, self._pause = None, self._first_pause

    async def sustain(self, attempt: Callable[[], Awaitable[None]]) -> NoReturn:
        """Run `attempt` again whenever it ends, with growing pauses while it fails."""
        self._problem = "starting"
        try:
            while True:
                try:
                    await attempt()
                except Exception as error:
                    await asyncio.sleep(self._note(error))
        finally:
            self._problem = "stopped"

    def _note(self, error: Exception) -> float:
        problem = cause_of(error)
        if problem != self._problem:
            log.warning("not receiving", platform=self._platform, problem=problem)
        self._problem = problem
        pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE)
        return max(pause, error.seconds or 0) if isinstance(error, RetryLater) else pause


class Errands:
    """Tasks that nobody waits for. A failure is logged, and ends only that task."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("background call failed", cause=cause_of(error))


async def store(accept: Accept, events: Sequence[Inbound | Checkpoint]) -> None:
    """Raises RetryLater where the events were not stored, and must not be acknowledged."""
    try:
        if events:
            await accept(events)
    except Conflict:
        raise
    except Exception as error:
        cause = f"messages cannot be stored ({type(error).__name__}): check the database"
        raise RetryLater(cause) from None


def cause_of(error: BaseException) -> str:
    """Only our own errors are known to hold no token and no content."""
    return str(error) if isinstance(error, ChannelError) else f"unexpected {type(error).__name__}"
