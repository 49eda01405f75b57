"""Background tasks that are neither lost to the garbage collector nor silent when they fail."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog

from gateway.runtime.logs import fault
from sessionstore.errors import StoreError, StoreUnavailable

log = structlog.get_logger()


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def stop(self, patience: float = 0) -> None:
        """Wait this long for them to end, then cancel the rest."""
        if self._running and patience:
            await asyncio.wait(self._running, timeout=patience)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("task_failed", **fault(error))


@contextmanager
def surviving() -> Iterator[None]:
    """For one round of a loop that must never end. Health reports a store that is away."""
    try:
        yield
    except StoreUnavailable:
        pass
    except Exception as error:
        log.error("round_failed", **fault(error))


@contextmanager
def renewing(renew: Callable[[], Awaitable[object]], seconds: float) -> Iterator[None]:
    """Keep a claim that lasts this long. If it is lost, the holder's next write finds out."""

    async def keep() -> None:
        while True:
            await asyncio.sleep(seconds / 3)
            with suppress(StoreError):
                await renew()

    keeping = asyncio.create_task(keep())
    try:
        yield
    finally:
        keeping.cancel()


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    """Whether the event was set within this time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
