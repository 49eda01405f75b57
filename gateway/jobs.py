"""Work by the clock.

The scheduler only ticks, in every process. SQL says what is due, so a tick that is late, missed or
doubled changes nothing, and no process has to lead.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from gateway.chat import reminders
from gateway.core import Core
from gateway.tasks import Tasks
from sessionstore import audit, erasure, retention
from sessionstore.errors import StoreUnavailable
from sessionstore.store import Store

log = structlog.get_logger()

_TICKS_BETWEEN_PRUNING = 20


class Jobs:
    def __init__(self, core: Core, wake: Callable[[str], None]) -> None:
        self._core = core
        self._wake = wake
        self._tasks = Tasks()
        self._looked_for_erasures_at = core.store.clock()
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    def start(self) -> None:
        core, timing = self._core, self._core.settings.timing
        self._every(timing.poll, lambda: reminders.fire_due(core.store, self._wake))
        self._every(timing.tick, core.upkeep.run_due)
        self._every(timing.tick, self._tidy)
        self._every(timing.tick * _TICKS_BETWEEN_PRUNING, lambda: prune(core.store))
        self._scheduler.start()

    async def stop(self) -> None:
        self._scheduler.pause()
        self._scheduler.shutdown(wait=False)
        # The scheduler shuts down in a callback, and a tick may be queued before it.
        await asyncio.sleep(0)
        await self._tasks.stop()

    def _every(self, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
        """From now on, and never twice at once."""
        running: asyncio.Task[None] | None = None

        async def run() -> None:
            try:
                await job()
            except StoreUnavailable as error:
                log.warning("job_skipped", cause=str(error))

        async def tick() -> None:
            nonlocal running
            if not running or running.done():
                running = self._tasks.start(run())

        self._scheduler.add_job(tick, "interval", seconds=seconds, next_run_time=datetime.now(UTC))

    async def _tidy(self) -> None:
        """Let go of what this process holds of people that another process erased."""
        core = self._core
        since = self._looked_for_erasures_at - 60
        now = core.store.clock()
        erased = await core.store.read(erasure.erased_since, since)
        self._looked_for_erasures_at = now
        core.indexes.drop(erased)
        core.store.keys.evict(erased)
        await erasure.reconcile(core.store)
        await core.telemetry.save(core.store)


async def prune(store: Store) -> Counter[str]:
    """Delete what has expired, and erase idle people. Turns still due a summary are left."""
    pruned = await retention.prune(store)
    for session_id in await store.read(retention.idle_people):
        if receipt := await erasure.erase_if_idle(store, session_id):
            detail = f"idle; receipt {receipt.id}"
            await store.write(audit.record, "the scheduler", "erase", None, detail)
            pruned["people"] += 1
    return pruned
