"""A reply, from top to bottom: read, gather, generate, commit, send."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from gateway.chat import notices
from gateway.chat.commit import commit
from gateway.chat.delivery import Sender
from gateway.chat.job import Job, Result
from gateway.chat.reply.answer import by_model
from gateway.chat.reply.context import Context, Contexts
from gateway.chat.reply.generate import Generator
from gateway.chat.reply.incoming import Reader, without_fetching
from gateway.chat.reply.progress import Answered, Notice, Outcome, Progress
from gateway.chat.reply.record import Written, record
from gateway.chat.reply.watch import CutShort, Watch
from gateway.chat.rooms.membership import Memberships
from gateway.memory.recall.embeddings import Embeddings
from gateway.memory.rooms.reach import Reach
from gateway.model import budgets
from gateway.runtime.telemetry import Telemetry
from gateway.settings import Settings
from sessionstore.accounts import usage
from sessionstore.errors import StoreUnavailable
from sessionstore.store import Store

# A few more replies than can call the model get ready meanwhile.
_GETTING_READY = 50
_ANSWERS = "model/answers"
_REMEDY = "check CHATKEEP_MODEL, and then write to the bot: one answer clears this"


@dataclass
class Replies:
    store: Store
    reader: Reader
    memberships: Memberships
    contexts: Contexts
    generator: Generator
    sender: Sender
    embeddings: Embeddings
    telemetry: Telemetry
    settings: Settings

    def __post_init__(self) -> None:
        self._places = asyncio.Semaphore(self.settings.max_model_calls + _GETTING_READY)

    async def answer(self, job: Job, watch: Watch) -> None:
        """Raises Restart if more arrived, and Postponed while the model or the platform is away."""
        progress, incoming = watch.progress, None
        context = Context(await self.memberships.reach(job))
        async with self._charging_if_abandoned(job, context.reach, progress):
            try:
                async with watch.running(), self._turn_at_the_model(job, progress):
                    incoming = await self.reader.read(job, progress)
                    context = await self.contexts.gather(job, context.reach, incoming, progress)
                    outcome = await self.generator.generate(job, incoming, context, progress)
                    incoming = await self.reader.describe(job, incoming, progress)
            except CutShort as cut:
                outcome = cut.outcome
            incoming = incoming or without_fetching(job)
            written = await self._written(job, outcome)
            result = record(job, incoming, context, outcome, written, progress, self.settings)
            unsent = await commit(self.store, self.sender, job, result)
        if result.lacks_vectors:
            self.embeddings.note(job.session.id)
        self._count(job, outcome, result)
        await self.sender.deliver(job.held, unsent)

    async def _written(self, job: Job, outcome: Outcome) -> Written:
        text = by_model(outcome)
        return Written(
            text, None if job.conversation.incognito else await self.embeddings.of_reply(text)
        )

    def _count(self, job: Job, outcome: Outcome, result: Result) -> None:
        evidence = self.telemetry.evidence
        if not (error := result.error):
            self.telemetry.reply(self.store.clock() - job.items[0].row.received_at)
            if isinstance(outcome, Answered) and outcome.text:
                evidence.worked(_ANSWERS)
            return
        self.telemetry.error_reply()
        # The other errors have a cause that its own light shows.
        if isinstance(outcome, Answered) or (isinstance(outcome, Notice) and outcome.by_request):
            cause = f'the answer was "{error.rstrip(".")}"'
            evidence.failed_for(job.session.id, _ANSWERS, cause, _REMEDY)

    @asynccontextmanager
    async def _turn_at_the_model(self, job: Job, progress: Progress) -> AsyncIterator[None]:
        """Nothing is fetched or searched for a message that waits here, or is over budget."""
        if self._places.locked():
            await self._check_budget(job)
        job.held.at_model = True
        try:
            async with self._places:
                progress.spent_before = await self._check_budget(job)
                yield
        finally:
            job.held.at_model = False

    async def _check_budget(self, job: Job) -> usage.Spent:
        spent = await self.store.read_inline(usage.spent, job.session.id)
        if self.settings.has_model and (whose := budgets.exhausted(spent, self.settings)):
            raise CutShort(Notice(notices.OUT_OF_BUDGET[whose]))
        return spent

    @asynccontextmanager
    async def _charging_if_abandoned(
        self, job: Job, reach: Reach, progress: Progress
    ) -> AsyncIterator[None]:
        try:
            yield
        except Exception:
            costs, room = progress.costs(self.settings), reach.here.id if reach.here else None
            if any(cost.tokens for cost in costs):
                with suppress(StoreUnavailable):
                    await self.store.write(budgets.charge, job.session, costs, room)
            raise
