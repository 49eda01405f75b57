"""Adding history from a file.

The file is read twice. The first pass only checks it, so a bad line stops the import before
anything is stored. The second writes in batches, so a running server is never locked out, and
takes them back if it fails. A turn that is already there is skipped, so an import can be repeated.
One person's imports take turns, so none relies on turns that another may yet take back.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from gateway.errors import BadInput
from gateway.memory.files import bytes_of
from gateway.memory.importing import keeping_files
from gateway.memory.importing.admission import Admission, Admitted, ImportReport
from gateway.memory.importing.records import HistoryFile, HistoryItem, HistoryTurn, some_of
from gateway.memory.importing.survey import Survey
from gateway.runtime.tasks import renewing
from gateway.settings import Settings
from gateway.text.strings import size
from sessionstore import sessions
from sessionstore.errors import LeaseLost, StoreError
from sessionstore.memory import facts, imports, memories, summaries
from sessionstore.memory.visibility import PRIVATE, Scope
from sessionstore.records import Fact, Imported, Profile, Ref, Session, Summary, Turn
from sessionstore.store import Store
from sessionstore.tables import IMPORTS, MEMORIES, SUMMARIES, SealedTable
from sessionstore.transaction import Transaction

T = TypeVar("T")

# Other people's writes wait for a batch.
_BATCH = 100
_BATCH_BYTES = 256 * 1024
# Links and summaries take several statements each.
_SMALL_BATCH = 25
_LEASES = 3
_LONGEST_WAIT_SECONDS = 600


class Import:
    """For one `preview` or one `run`."""

    _admission: Admission

    def __init__(
        self,
        store: Store,
        settings: Settings,
        user: str,
        survey: Survey,
        speaker: str | None,
        request: Callable[[Transaction], object] | None = None,
    ) -> None:
        """`speaker` says which of several people in the file is this user.

        `request` is for an import that the person asked for themselves. It runs before each write,
        and raises once they have withdrawn.
        """
        if speaker and not survey.has_speaker(speaker):
            some = some_of(survey.speakers)
            raise BadInput(f"--speaker {speaker!a} is not in the file, which has {some}")
        self._store = store
        self._settings = settings
        self._user = user
        self._survey = survey
        self._speaker = speaker
        self._request = request
        self._run = secrets.token_hex(8)
        self._lease = settings.timing.lease * _LEASES
        self._exchanges: dict[str, int] = {}
        self._files: list[str] = []

    async def preview(self, items: Iterator[HistoryItem]) -> ImportReport:
        """What `run` would report. It stores nothing, and makes no session."""
        known = await self._store.read(sessions.find, self._user)
        admission = await self._admit_for(known or _nobody(self._user))

        def count() -> None:
            for item in items:
                if isinstance(item, HistoryTurn):
                    admission.admit(item)
                elif isinstance(item, HistoryFile):
                    admission.report.files["offered"] += 1

        await asyncio.to_thread(count)
        await self._store.read(admission.new_memories)
        return admission.closed()

    async def run(self, items: Iterator[HistoryItem]) -> tuple[Session, ImportReport]:
        session = await self._store.write(self._activate)
        async with self._alone(session):
            self._admission = await self._admit_for(session)
            try:
                rest = await self._add_all_turns(session, items)
                await self._add_files(session, rest)
                await self._add_facts_and_summaries(session)
            except LeaseLost:
                raise BadInput(
                    "this import stalled and another for the same person took over; "
                    "run it again to finish it"
                ) from None
            except BaseException as error:
                # A request outlives a server that stops, and the next goes on with it.
                if not (self._request and isinstance(error, asyncio.CancelledError)):
                    self._request = None
                    with suppress(StoreError):
                        await self._take_back(session)
                raise
        return session, self._admission.closed()

    def _activate(self, tx: Transaction) -> Session:
        # First, since somebody who was erased meanwhile must not be made again.
        if self._request:
            self._request(tx)
        session = sessions.ensure(tx, self._user)
        sessions.change(tx, session.id, active_at=tx.now)
        return session

    async def _admit_for(self, session: Session) -> Admission:
        given = self._store, self._settings, session, self._survey, self._speaker, self._run
        admission = Admission(*given, own_expense=bool(self._request))
        await self._store.read(admission.look_at_turns)
        return admission

    @asynccontextmanager
    async def _alone(self, session: Session) -> AsyncIterator[None]:
        loop, write = asyncio.get_running_loop(), self._store.write
        give_up_at = loop.time() + _LONGEST_WAIT_SECONDS
        while not await write(imports.begin, session, self._run, self._lease):
            if loop.time() > give_up_at:
                raise BadInput(f"another import for {self._user} is still running; try again later")
            await asyncio.sleep(self._settings.timing.poll)

        renew = partial(write, imports.renew, session, self._run, self._lease)
        try:
            with renewing(renew, self._lease):
                yield
        finally:
            with suppress(StoreError):
                await write(imports.end, session, self._run)

    async def _write(self, session: Session, function: Callable[..., T], *args: Any) -> T:
        """Only while no other import has the person."""

        def guarded(tx: Transaction) -> T:
            imports.renew(tx, session, self._run, self._lease)
            if self._request:
                self._request(tx)
            return function(tx, *args)

        return await self._store.write(guarded)

    async def _add_all_turns(
        self, session: Session, items: Iterator[HistoryItem]
    ) -> Iterator[HistoryItem]:
        """Returns the items from the first file on."""
        first_file: list[HistoryItem] = []

        def until_the_files() -> Iterator[HistoryTurn]:
            for item in items:
                if isinstance(item, HistoryFile):
                    first_file.append(item)
                    return
                if isinstance(item, HistoryTurn):
                    yield item

        admitted = filter(None, map(self._admission.admit, until_the_files()))

        def next_batch() -> list[Admitted]:
            batch, room = [], _BATCH_BYTES
            for new in islice(admitted, _BATCH):
                batch.append(new)
                if (room := room - size(new[2].text)) < 0:
                    break
            return batch

        while batch := await asyncio.to_thread(next_batch):
            self._exchanges |= await self._write(session, self._add_turns, batch)
        return chain(first_file, items)

    async def _add_files(self, session: Session, items: Iterator[HistoryItem]) -> None:
        room = self._settings.file_bytes
        room -= await self._store.read(keeping_files.bytes_kept, session.id)
        found = ((i.at, keeping_files.made_safe(i)) for i in items if isinstance(i, HistoryFile))
        while following := await asyncio.to_thread(lambda: next(found, None)):
            at, file = following
            outcome = await self._write(session, keeping_files.put_back, session.id, file, at, room)
            self._admission.report.files[outcome] += 1
            if outcome == "kept":
                self._files.append(file.handle)
                room -= bytes_of(file)

    def _add_turns(self, tx: Transaction, batch: Sequence[Admitted]) -> dict[str, int]:
        """Returns the latest exchange of each of its conversations."""
        names, cited = {turn.conversation for _, _, turn in batch}, self._admission.cited
        exchanges = {name: self._exchanges[name] for name in names if name in self._exchanges}
        session_id = batch[0][2].session_id
        numbered: list[Turn] = []
        marks: defaultdict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
        for (item, mark, turn), seq in zip(
            batch, sessions.reserve(tx, session_id, len(batch)), strict=True
        ):
            if turn.role == "user" or turn.conversation not in exchanges:
                exchanges[turn.conversation] = seq
            numbered.append(replace(turn, seq=seq, exchange=exchanges[turn.conversation]))
            marks[turn.summary_name, turn.day].append((mark, turn.at))
            if item.id in cited:
                cited[item.id] = Ref(session_id, seq)
        memories.insert(tx, numbered)
        IMPORTS.add_all(
            tx,
            [
                Imported(
                    session_id=session_id,
                    conversation=conversation,
                    day=day,
                    at=max(at for _, at in listed),
                    fingerprints=tuple(mark for mark, _ in listed),
                )
                for (conversation, day), listed in marks.items()
            ],
        )
        return exchanges

    async def _add_facts_and_summaries(self, session: Session) -> None:
        new, days = await self._store.read(self._admission.new_memories)
        stored: list[Fact] = []
        for some in _batches([fact for _, fact in new], _BATCH):
            stored += await self._write(session, memories.add, some)
        refs = {item.id: fact.ref for (item, _), fact in zip(new, stored, strict=True)}
        links = [
            (fact.ref, related[-facts.MAX_LINKS :])
            for (item, _), fact in zip(new, stored, strict=True)
            if (related := list(filter(None, map(refs.get, item.related))))
        ]
        for some_links in _batches(links, _SMALL_BATCH):
            await self._write(session, _link, some_links)
        for some_days in _batches(days, _SMALL_BATCH):
            await self._write(session, _put_summaries, some_days)

    async def _take_back(self, session: Session) -> None:
        ours = {conversation.id for conversation in self._admission.conversations.values()}
        ours |= {summaries.shared_name(name, PRIVATE) for name in ours}
        for handle in self._files:
            await self._write(session, keeping_files.take_back, session.id, handle)
        # Fingerprints go first: left without their turns, they would hide those from the next try.
        days = await self._store.read(IMPORTS.all, session.id)
        await self._remove(session, IMPORTS, [day.ref for day in days if day.conversation in ours])
        # Once the turns are gone, upkeep can make nothing more of them.
        for rows in MEMORIES.values():
            refs = await self._store.read(imports.refs_in, rows, session.id, ours)
            await self._remove(session, rows, refs)

    async def _remove(self, session: Session, rows: SealedTable[Any], refs: Sequence[Ref]) -> None:
        def remove(tx: Transaction, some: Sequence[Ref]) -> None:
            sessions.revise(tx, session.id)
            if rows is SUMMARIES:
                summaries.remove(tx, session.id, rows.c.seq.in_([ref.seq for ref in some]))
            else:
                rows.remove(tx, some)

        for some in _batches(refs, _BATCH):
            await self._write(session, remove, some)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _link(tx: Transaction, links: Sequence[tuple[Ref, Sequence[Ref]]]) -> None:
    sessions.lock_person(tx, links[0][0].session_id)
    for ref, related in links:
        facts.link(tx, Scope(ref.session_id), ref, related)


def _put_summaries(tx: Transaction, days: Sequence[Summary]) -> None:
    for summary in days:
        summaries.put(tx, summary)


def _nobody(user: str) -> Session:
    return Session(
        id="",
        sender_hash="",
        person_id="",
        platform="",
        created_at=0,
        active_at=0,
        revision=0,
        erasure_requested_at=None,
        profile=Profile(user=user),
    )
