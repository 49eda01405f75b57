"""Background work on memory: facts from quiet conversations, summaries of finished days.

No session lease is held, so chat never waits for this. Each result is committed only if nothing of
the person's was forgotten or erased while the model worked. Where the model keeps failing,
patterns and extraction stand in, so that no turn expires unread.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import structlog

from gateway import budgets
from gateway.logs import fault
from gateway.memory import compaction, extraction, learning
from gateway.memory.embeddings import Embeddings
from gateway.model.contract import ModelError, Usage
from gateway.models import Models
from gateway.settings import Settings
from sessionstore import sessions, summaries, upkeep, usage
from sessionstore.errors import Erased, Stale, StoreUnavailable
from sessionstore.records import Session, Summary, Turn
from sessionstore.store import Store
from sessionstore.tables import TURNS
from sessionstore.transaction import Transaction
from sessionstore.upkeep import Day
from sessionstore.visibility import Scope

log = structlog.get_logger()
T = TypeVar("T")

FAILURES_BEFORE_FALLBACK = 5
_CLAIM_LEASES = 6
_OUT_OF_BUDGET = "the day's token budget is used up"


@dataclass
class Report:
    facts: int = 0
    summaries: int = 0
    problems: list[str] = field(default_factory=list)
    """Why some work was left for later."""


@dataclass
class _Round:
    """One attempt at one session's work."""

    session_id: str
    report: Report
    failures: int
    problem: str | None = None
    attempted: bool = True


class _OutOfBudget(Exception):
    pass


class Upkeep:
    def __init__(
        self, store: Store, models: Models | None, embeddings: Embeddings, settings: Settings
    ) -> None:
        self._store = store
        self._models = models
        self._embeddings = embeddings
        self._settings = settings
        self._calls = asyncio.Semaphore(settings.max_background_calls)

    async def run_due(self, *, eager: bool = False) -> Report:
        """`eager` waits neither for conversations to go quiet nor for pauses after failures."""
        report = Report()

        async def tend(session_id: str) -> None:
            async with self._round(session_id, report) as round_:
                if round_:
                    await self._extract(round_, eager=eager)
                    await self._summarise(round_, until=self._store.clock())

        await self._each(await self._store.read(upkeep.due_sessions, eager=eager), tend)
        return report

    async def run_for(self, session_id: str, *, today: bool = False) -> Report:
        """Read one person's newest messages now and, with `today`, summarise even the open day."""
        report = Report()
        async with self._round(session_id, report) as round_:
            if not round_:
                report.problems.append("I am working on your memory right now")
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
        seconds = self._settings.timing.lease * _CLAIM_LEASES
        failures = await self._store.write(upkeep.claim, session_id, seconds)
        if failures is None:
            yield None
            return
        round_ = _Round(session_id, report, failures)
        keeping = asyncio.create_task(self._keep_claim(session_id, seconds))
        try:
            yield round_
        except (Erased, StoreUnavailable):
            pass
        except Exception as error:  # One person's fault must not stop everybody's upkeep.
            log.error("upkeep_crashed", session=session_id, **fault(error))
            round_.problem = type(error).__name__
        finally:
            keeping.cancel()
            await self._end(round_)

    async def _keep_claim(self, session_id: str, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds / 3)
            with suppress(StoreUnavailable):
                await self._store.write(upkeep.extend, [session_id], seconds)

    async def _end(self, round_: _Round) -> None:
        if not round_.attempted:
            await self._store.write(upkeep.extend, [round_.session_id], -1)
            return
        failures, pause, tick = 0, 0.0, self._settings.timing.tick
        if round_.problem == _OUT_OF_BUDGET:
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
        read = self._store.read
        for conversation in await read(upkeep.unread_conversations, round_.session_id, eager=eager):
            with _postponing(round_, "extraction"):
                while await self._extract_some(round_, conversation):
                    pass

    async def _extract_some(self, round_: _Round, conversation: str) -> bool:
        """False once nothing is left to read."""
        read = self._store.read
        session = await read(sessions.get, round_.session_id)
        unread = await read(
            upkeep.unread_turns, session.id, conversation, extraction.TURNS_PER_CALL
        )
        if not (turns := extraction.one_call(unread)):
            return False

        async def by_model(models: Models) -> tuple[list[learning.Claim], Usage]:
            known = await read(learning.known_in, Scope(session.id, turns[0].audience))
            return await extraction.by_model(models, turns, known)

        claims = await self._make(round_, session, turns, by_model, extraction.by_patterns)
        with suppress(Stale):
            await self._store.write(_commit_facts, session, turns, claims)
            round_.report.facts += len(claims)
        return True

    async def _summarise(self, round_: _Round, until: float) -> None:
        failed = False

        async def summarise(day: Day) -> None:
            nonlocal failed
            # After one failure the other days wait too, unless they can now fall back.
            if not failed or round_.failures >= FAILURES_BEFORE_FALLBACK:
                with _postponing(round_, "compaction"):
                    await self._summarise_day(round_, day)
                    return
                failed = True

        days = await self._store.read(upkeep.unsummarised_days, round_.session_id, until)
        await self._each(days, summarise)

    async def _summarise_day(self, round_: _Round, day: Day) -> None:
        while True:
            session = await self._store.read(sessions.get, round_.session_id)
            stored = await self._store.read(upkeep.turns_of, session.id, day)
            summary = None
            if turns := [turn for turn in stored if not turn.notice]:
                by_model = partial(compaction.by_model, turns=turns)
                summary = await self._make(
                    round_, session, turns, by_model, compaction.by_extraction
                )
            with suppress(Stale):
                await self._store.write(_commit_summary, session, stored, summary)
                round_.report.summaries += bool(summary)
                return

    async def _make(
        self,
        round_: _Round,
        session: Session,
        turns: Sequence[Turn],
        by_model: Callable[[Models], Awaitable[tuple[T, Usage]]],
        without_model: Callable[[Sequence[Turn]], T],
    ) -> T:
        if self._models:
            # Reading an import is the bot's expense, so it cannot stop the person from chatting.
            payer = None if turns[0].imported else session
            spent = await self._store.read(usage.spent, session.id)
            exhausted = budgets.exhausted(spent, self._settings)
            if exhausted == "bot" or (exhausted and payer):
                raise _OutOfBudget
            try:
                async with self._calls:
                    made, cost = await by_model(self._models)
            except ModelError as error:
                await self._store.write(budgets.charge, payer, background=error.usage.total)
                if round_.failures < FAILURES_BEFORE_FALLBACK:
                    raise
            else:
                await self._store.write(budgets.charge, payer, background=cost.total)
                return made
        return await asyncio.to_thread(without_model, turns)

    async def _each(self, items: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Several at a time, with no task made for those that wait."""
        remaining = iter(items)

        async def drain() -> None:
            for item in remaining:
                await work(item)

        workers = min(len(items), self._settings.max_background_calls)
        outcomes = await asyncio.gather(*(drain() for _ in range(workers)), return_exceptions=True)
        if error := next(filter(None, outcomes), None):
            raise error


@contextmanager
def _postponing(round_: _Round, work: str) -> Iterator[None]:
    try:
        yield
    except _OutOfBudget:
        round_.problem = round_.problem or _OUT_OF_BUDGET
    except ModelError as error:
        round_.problem = f"{work} failed: {error}"


def _commit_facts(
    tx: Transaction, session: Session, turns: Sequence[Turn], claims: Sequence[learning.Claim]
) -> None:
    sessions.lock_person(tx, session.id)
    sessions.lock(tx, session.id, session.revision)
    TURNS.set(tx, [turn.ref for turn in turns], extract_at=None)
    learning.learn(tx, claims)


def _commit_summary(
    tx: Transaction, session: Session, turns: Sequence[Turn], summary: Summary | None
) -> None:
    sessions.lock(tx, session.id, session.revision)
    if summary:
        summaries.put(tx, summary)
    # A day that is still open is summarised again when it ends.
    finished = [turn.ref for turn in turns if turn.summarise_at and turn.summarise_at <= tx.now]
    TURNS.set(tx, finished, summarise_at=None)
