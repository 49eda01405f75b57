"""Background work on memory: facts from quiet conversations, summaries of finished days.

No session lease is held, so chat never waits for this. Each result is committed only if nothing of
the person's was forgotten or erased while the model worked. Where the model keeps failing,
patterns and extraction stand in, so that no turn expires unread. People take turns, so one
person's backlog delays another's work by a few model calls at most.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from channels.phrases import phrase
from gateway.memory.recall.embeddings import Embeddings
from gateway.memory.upkeep import periods
from gateway.memory.upkeep.background import BackgroundModel, OutOfBudget
from gateway.memory.upkeep.compaction import compact_day
from gateway.memory.upkeep.digests import digest_day
from gateway.memory.upkeep.extraction import extract_facts, next_batch
from gateway.memory.upkeep.room_periods import summarise_room
from gateway.model.contract import ModelError
from gateway.model.pool import Models
from gateway.runtime.logs import fault
from gateway.runtime.tasks import renewing
from gateway.settings import Settings
from sessionstore.errors import Erased, Stale, StoreUnavailable, Tampered
from sessionstore.memory import upkeep
from sessionstore.memory.upkeep import Day
from sessionstore.rooms import days as room_days
from sessionstore.rooms import rooms
from sessionstore.store import Store

log = structlog.get_logger()

FAILURES_BEFORE_FALLBACK = 5
_CLAIM_LEASES = 6
_STEPS_IN_A_SHARE = 4
_DIGESTS_AT_ONCE = 2
OUT_OF_BUDGET = phrase("the day's budget is used up")


@dataclass
class Report:
    facts: int = 0
    summaries: int = 0
    digests: int = 0
    periods: int = 0
    """Summaries of weeks and months."""
    problems: list[str] = field(default_factory=list)
    """Why some work was left for later."""


@dataclass
class _Round:
    """One attempt at one session's work."""

    session_id: str
    report: Report
    failures: int
    model: BackgroundModel
    problem: str | None = None
    attempted: bool = True
    others_wait: Callable[[], bool] = lambda: False
    steps: int = 0
    gave_way: bool = False

    def gives_way(self) -> bool:
        self.gave_way |= self.steps >= _STEPS_IN_A_SHARE and self.others_wait()
        return self.gave_way


class Upkeep:
    def __init__(
        self, store: Store, models: Models | None, embeddings: Embeddings, settings: Settings
    ) -> None:
        self._store = store
        self._embeddings = embeddings
        self._settings = settings
        calls = asyncio.Semaphore(settings.max_background_calls)
        self._model = BackgroundModel(store, models, settings, calls)
        self._waits = upkeep.Waits(
            quiet=settings.timing.quiet,
            pause=settings.timing.tick * 3**FAILURES_BEFORE_FALLBACK,
            claim=settings.timing.lease * _CLAIM_LEASES,
        )

    async def run_due(self, *, eager: bool = False) -> Report:
        """`eager` waits neither for conversations to go quiet nor for pauses after failures."""
        report = Report()
        work = self._tend_people(report, eager=eager), self._tend_rooms(report, eager=eager)
        for error in filter(None, await asyncio.gather(*work, return_exceptions=True)):
            raise error
        return report

    async def _tend_rooms(self, report: Report, *, eager: bool) -> None:
        remaining = iter(await self._store.read(room_days.due, eager=eager))

        async def drain() -> None:
            for day in remaining:
                with _reporting(report, day.room):
                    if digest := await digest_day(self._store, self._model, day):
                        report.digests += 1
                        self._embeddings.note(digest.session_id)

        await asyncio.gather(*(drain() for _ in range(_DIGESTS_AT_ONCE)))
        for room, marked_at in await self._store.read(rooms.with_periods_due):
            with _reporting(report, room):
                made = await summarise_room(self._store, self._model, room, marked_at)
                report.periods += made

    async def _tend_people(self, report: Report, *, eager: bool) -> None:
        loop = asyncio.get_running_loop()
        waiting: deque[str] = deque()
        running: dict[asyncio.Task[bool], str] = {}
        errors: list[BaseException] = []
        look_at = loop.time()
        look: Callable[..., list[str]] = partial(upkeep.due_sessions, eager=eager)
        try:
            while True:
                # While a backlog is worked off, others fall due. Only the first look is eager.
                if loop.time() >= look_at:
                    due = await self._store.read(look, waits=self._waits)
                    in_hand = {*waiting, *running.values()}
                    waiting.extend(name for name in due if name not in in_hand)
                    look_at, look = loop.time() + self._settings.timing.tick, upkeep.due_sessions
                while waiting and len(running) < self._settings.max_background_calls:
                    tending = self._tend(waiting[0], report, lambda: bool(waiting), eager=eager)
                    running[asyncio.create_task(tending)] = waiting.popleft()
                if not running:
                    break
                ended, _ = await asyncio.wait(
                    running, timeout=look_at - loop.time(), return_when=asyncio.FIRST_COMPLETED
                )
                for task in ended:
                    session_id = running.pop(task)
                    if error := task.exception():
                        errors.append(error)
                    elif task.result():
                        waiting.append(session_id)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if errors:
            raise errors[0]

    async def _tend(
        self, session_id: str, report: Report, others_wait: Callable[[], bool], *, eager: bool
    ) -> bool:
        """True if it gave way to others, and can go on after them."""
        async with self._round(session_id, report) as round_:
            if round_:
                round_.others_wait = others_wait
                await self._extract(round_, eager=eager)
                await self._summarise(round_, until=self._store.clock())
                await self._summarise_periods(round_)
        return bool(round_ and round_.gave_way and not round_.problem)

    async def run_for(self, session_id: str, *, today: bool = False) -> Report:
        """Read one person's newest messages now and, with `today`, summarise even the open day."""
        report = Report()
        async with self._round(session_id, report) as round_:
            if not round_:
                report.problems.append(phrase("I am working on your memory right now"))
            elif today or not round_.failures:
                # While the model is failing, a mere look at memory must not use up its attempts.
                await self._extract(round_, eager=True)
                if today:
                    await self._summarise(round_, until=float("inf"))
            else:
                round_.attempted = False
        return report

    @asynccontextmanager
    async def _round(self, session_id: str, report: Report) -> AsyncIterator[_Round | None]:
        seconds = self._waits.claim
        failures = await self._store.write(upkeep.claim, session_id, seconds)
        if failures is None:
            yield None
            return
        model = replace(self._model, falls_back=failures >= FAILURES_BEFORE_FALLBACK)
        round_ = _Round(session_id, report, failures, model)
        extend = partial(self._store.write, upkeep.extend, [session_id], seconds)
        try:
            with renewing(extend, seconds):
                yield round_
        except (Erased, StoreUnavailable):
            pass
        except Exception as error:  # One person's fault must not stop everybody's upkeep.
            log.error("upkeep_crashed", session=session_id, **fault(error))
            round_.problem = type(error).__name__
        finally:
            await self._end(round_)

    async def _end(self, round_: _Round) -> None:
        if not round_.attempted:
            await self._store.write(upkeep.extend, [round_.session_id], -1)
            return
        failures, pause, tick = round_.failures * round_.gave_way, 0.0, self._settings.timing.tick
        if round_.problem == OUT_OF_BUDGET:
            failures, pause = round_.failures, 20 * tick
        elif round_.problem:
            failures = round_.failures + 1
            pause = tick * 3 ** min(round_.failures, FAILURES_BEFORE_FALLBACK)
        if round_.problem:
            round_.report.problems.append(round_.problem)
            log.warning("upkeep_postponed", session=round_.session_id, cause=round_.problem)
        retry_at = self._store.clock() + pause
        await self._store.write(
            upkeep.release, round_.session_id, failures, retry_at, round_.problem
        )
        self._embeddings.note(round_.session_id)

    async def _extract(self, round_: _Round, *, eager: bool) -> None:
        read, session_id = self._store.read, round_.session_id
        due = await read(upkeep.unread_conversations, session_id, eager=eager, waits=self._waits)
        while due and not round_.gives_way():
            # The conversations of a call that fails are left for the next round.
            passed = 1
            with _postponing(round_, "extraction"), _passing_over_damage(round_):
                batch = await read(next_batch, session_id, due)
                passed = batch.conversations.stop
                if batch.turns:
                    round_.report.facts += await extract_facts(self._store, round_.model, batch)
                    round_.steps += 1
                    passed = batch.conversations.start
            del due[:passed]

    async def _summarise(self, round_: _Round, until: float) -> None:
        days = await self._store.read(upkeep.unsummarised_days, round_.session_id, until)
        remaining, failed = iter(days), False

        async def drain() -> None:
            nonlocal failed
            for day in remaining:
                # After one failure the other days wait too, unless they can now fall back.
                if round_.gives_way() or (failed and not round_.model.falls_back):
                    continue
                with _postponing(round_, "compaction"):
                    with _passing_over_damage(round_):
                        await self._summarise_day(round_, day)
                        round_.steps += 1
                    continue
                failed = True

        # Several at a time, with no task made for the days that wait.
        workers = min(len(days), self._settings.max_background_calls)
        outcomes = await asyncio.gather(*(drain() for _ in range(workers)), return_exceptions=True)
        if error := next(filter(None, outcomes), None):
            raise error

    async def _summarise_day(self, round_: _Round, day: Day) -> None:
        while True:
            with suppress(Stale):
                summary = await compact_day(self._store, round_.model, round_.session_id, day)
                round_.report.summaries += bool(summary)
                return

    async def _summarise_periods(self, round_: _Round) -> None:
        """Only once the days are done, or each week would be written several times."""
        if round_.problem or round_.gave_way:
            return
        if not (due := await self._store.read(periods.look, round_.session_id)):
            return
        with _postponing(round_, "summarising a week or month"), suppress(Stale):
            for period, days in due.missing:
                if round_.gives_way():
                    return
                await periods.summarise(self._store, round_.model, due.session, period, days)
                round_.report.periods += 1
                round_.steps += 1
            await self._store.write(periods.finish, due)


@contextmanager
def _reporting(report: Report, room: str) -> Iterator[None]:
    try:
        yield
    except OutOfBudget:
        report.problems.append(OUT_OF_BUDGET)
    except ModelError as error:
        report.problems.append(f"a digest failed: {error}")
        log.warning("digest_postponed", room=room, cause=str(error))


@contextmanager
def _postponing(round_: _Round, work: str) -> Iterator[None]:
    try:
        yield
    except OutOfBudget:
        round_.problem = round_.problem or OUT_OF_BUDGET
    except ModelError as error:
        round_.problem = f"{work} failed: {error}"


@contextmanager
def _passing_over_damage(round_: _Round) -> Iterator[None]:
    """Only the work that needs the row is left."""
    try:
        yield
    except Tampered as error:
        round_.problem = str(error)
