"""Finding the memories that bear on a question, with no call to a chat model.

The index only proposes. Every text comes from SQL under the audience rule, so an index that is out
of date can miss something but cannot leak it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast
from zoneinfo import ZoneInfo

from gateway.memory.recall.embeddings import Embedded, Embeddings
from gateway.memory.recall.excerpts import Excerpt, in_turns, passage
from gateway.memory.recall.indexes import Indexes, Key, PersonIndex
from gateway.memory.recall.periods import periods_named
from gateway.memory.recall.room_index import RoomIndex, Version
from gateway.memory.search.index import Query, Ranked
from gateway.memory.search.records import Earlier
from sessionstore.memory import facts, memories, summaries
from sessionstore.memory.visibility import PRIVATE, Scope
from sessionstore.periods import Period
from sessionstore.records import Fact, Memory, Ref, RoomText
from sessionstore.rooms import reading
from sessionstore.rooms.reading import RoomScope
from sessionstore.store import Store
from sessionstore.transaction import Transaction

# Enough to fill the budget with short messages.
CANDIDATES = 100
QUESTION_CHARACTERS = 2000
_LINKS_FOLLOWED = 3
# A hit may be gone from SQL, as when a summary was made again.
_SPARE_HITS = 4
_OVERVIEWS = 2
_LEADING = 10


@dataclass(frozen=True)
class Question:
    text: str
    zone: ZoneInfo
    limit: int = CANDIDATES
    characters: int | None = None
    """About as much text as is wanted."""
    leave_out: Collection[Memory] = ()
    since: float | None = None
    until: float | None = None
    asker: str | None = None
    """In a room, the name under which they speak."""
    choosy: bool = False
    """Better nothing than the least bad."""
    before: Sequence[Earlier] = ()
    """What it may follow on from: see `followups`."""
    own_words: bool = False
    """The person wrote it, so an outside engine may see it. A model's may hold a room's words."""


Further = Callable[[str, str], Awaitable[list[Excerpt]]]
"""Another source of a person's private hits. It takes their session and the question."""


class Recall:
    def __init__(
        self, store: Store, embeddings: Embeddings, indexes: Indexes, further: Further | None = None
    ) -> None:
        self._further = further
        self._store = store
        self._embeddings = embeddings
        self._indexes = indexes

    def is_small(self, session_id: str) -> bool:
        """Whether the person is known to have little enough to read on the event loop."""
        return self._indexes.of(session_id).is_small

    async def find(self, scope: Scope, question: Question) -> list[Excerpt]:
        """The best first."""
        before = [await self._embeddings.with_vector(earlier) for earlier in question.before]
        question = replace(question, before=before)
        return await self.find_with(scope, question, await self.embed(question))

    async def embed(self, question: Question) -> Embedded | None:
        return await self._embeddings.embed(question.text)

    async def find_in_room(
        self, scope: RoomScope, question: Question, embedded: Embedded | None
    ) -> list[Excerpt]:
        room, found = self._indexes.of_room(scope.room), None
        while found is None:
            found = await self._store.read(self._find_in_room, room, scope, question, embedded)
        self._indexes.weigh(scope.room)
        return found

    def _find_in_room(
        self,
        tx: Transaction,
        room: RoomIndex,
        scope: RoomScope,
        question: Question,
        embedded: Embedded | None,
    ) -> list[Excerpt] | None:
        """None while the index is still being built."""
        query = replace(
            _query(tx, question, embedded),
            audience=scope.room,
            also=[scope.audience],
            asker=question.asker,
            # A reply in the window is a stand-in with its words put back.
            exclude={
                Version.of(memory)._replace(kind=kind)
                for memory in question.leave_out
                for kind in ("turn", "room")
            },
        )
        with room.lock:
            if not room.catch_up(tx, scope.room, self._embeddings.name):
                return None
            found = room.search(tx, scope, query, question.limit)
        excerpts = _with_lists(tx, scope, [_excerpt(memory, hit) for memory, hit in found])
        if question.choosy:
            return excerpts
        return _of_a_period(tx, question, partial(reading.of_period, tx, scope)) + excerpts

    async def find_with(
        self, scope: Scope, question: Question, embedded: Embedded | None
    ) -> list[Excerpt]:
        own = self._find_own(scope, question, embedded)
        if not (self._further and scope.private and question.own_words):
            return await own
        found, further = await asyncio.gather(own, self._further(scope.session_id, question.text))
        return _joined(found, further, question)

    async def _find_own(
        self, scope: Scope, question: Question, embedded: Embedded | None
    ) -> list[Excerpt]:
        person = self._indexes.of(scope.session_id)
        found = None
        if person.is_small:
            found = await self._store.read_inline(
                self._find, person, scope, question, embedded, briefly=True
            )
        while found is None:
            found = await self._store.read(self._find, person, scope, question, embedded)
        self._indexes.weigh(scope.session_id)
        return found

    def _find(
        self,
        tx: Transaction,
        person: PersonIndex,
        scope: Scope,
        question: Question,
        embedded: Embedded | None,
        *,
        briefly: bool = False,
    ) -> list[Excerpt] | None:
        """None while the index is still being built, or if `briefly` is not enough."""
        if not person.lock.acquire(blocking=not briefly):
            return None
        try:
            if not person.catch_up(tx, scope.session_id, self._embeddings.name, briefly=briefly):
                return None
            query = replace(
                _query(tx, question, embedded),
                audience=None if scope.private else scope.audience,
                exclude={Key(memory.kind, memory.ref) for memory in question.leave_out},
                weights=_weights(tx, scope) if person.facts else {},
            )
            hits = person.index.search(query, question.limit + _SPARE_HITS)
        finally:
            person.lock.release()
        excerpts = _read(tx, scope, hits)
        if question.since is None and question.until is None:
            excerpts = _with_links(tx, scope, excerpts, question.leave_out)
        overview = _of_a_period(tx, question, partial(summaries.of_periods, tx, scope))
        return [*overview, *excerpts][: question.limit]


def _query(tx: Transaction, question: Question, embedded: Embedded | None) -> Query:
    return Query(
        text=question.text,
        now=tx.now,
        zone=question.zone,
        vector=embedded.vector if embedded else None,
        landmarks=embedded.landmarks if embedded else None,
        before=question.before,
        since=question.since,
        until=question.until,
        characters=question.characters,
        choosy=question.choosy,
        not_before={
            "turn": tx.cutoff(tx.lifetimes.turns),
            "file": tx.cutoff(tx.lifetimes.turns),
            "summary": tx.cutoff(tx.lifetimes.summaries),
        },
    )


def _excerpt(memory: Memory, hit: Ranked) -> Excerpt:
    return Excerpt(memory, passage(memory, hit.span), hit.score, hit.reasons, hit.span)


def _joined(own: list[Excerpt], further: list[Excerpt], question: Question) -> list[Excerpt]:
    """Scores do not compare, so each of the further hits follows two of our own."""
    shown = {memory.ref for memory in question.leave_out}
    leading = {excerpt.memory.ref for excerpt in own[:_LEADING]}
    new = [
        e for e in further if e.memory.ref not in shown and (e.noted or e.memory.ref not in leading)
    ]
    lifted = {excerpt.memory.ref for excerpt in new if not excerpt.noted}
    rest = [excerpt for excerpt in own if excerpt.memory.ref not in lifted]
    return in_turns(rest[::2], rest[1::2], new)[: question.limit]


def _of_a_period(
    tx: Transaction, question: Question, read: Callable[[Period], Sequence[Memory]]
) -> list[Excerpt]:
    """The summaries of the week or month that is asked about, private ones first."""
    for period in periods_named(question.text, tx.now, question.zone):
        if found := sorted(read(period), key=lambda memory: memory.audience != PRIVATE):
            return [Excerpt(each, passage(each), 1, {"period": 1}) for each in found[:_OVERVIEWS]]
    return []


def _weights(tx: Transaction, scope: Scope) -> dict[Hashable, float]:
    return {Key("fact", ref): weight for ref, weight in facts.weights(tx, scope).items()}


def _read(tx: Transaction, scope: Scope, hits: Sequence[Ranked]) -> list[Excerpt]:
    keys = [cast(Key, hit.key) for hit in hits]
    stored: dict[Ref, Memory] = {
        memory.ref: facts.as_of_now(tx, memory)
        for kind in {key.kind for key in keys}
        for memory in memories.fetch(tx, scope, kind, [key.ref for key in keys if key.kind == kind])
    }
    return [
        _excerpt(memory, hit)
        for key, hit in zip(keys, hits, strict=True)
        if (memory := stored.get(key.ref))
    ]


def _with_links(
    tx: Transaction, scope: Scope, excerpts: list[Excerpt], leave_out: Collection[Memory]
) -> list[Excerpt]:
    """Put the facts that the best facts are linked to right after them."""
    leading = [e.memory for e in excerpts if isinstance(e.memory, Fact)][:_LINKS_FOLLOWED]
    wanted = {ref for fact in leading for ref in fact.related[-_LINKS_FOLLOWED:]}
    wanted -= {memory.ref for memory in leave_out}
    if not wanted:
        return excerpts
    linked: dict[Ref, Fact] = {
        fact.ref: facts.as_of_now(tx, fact) for fact in memories.fetch(tx, scope, "fact", wanted)
    }
    ordered: dict[Ref, Excerpt] = {}
    for excerpt in excerpts:
        ordered.setdefault(excerpt.memory.ref, excerpt)
        if isinstance(excerpt.memory, Fact) and excerpt.memory in leading:
            for fact in filter(None, map(linked.get, excerpt.memory.related)):
                reasons = {"linked": excerpt.score}
                ordered.setdefault(fact.ref, Excerpt(fact, passage(fact), excerpt.score, reasons))
    return list(ordered.values())


def _with_lists(tx: Transaction, scope: RoomScope, excerpts: list[Excerpt]) -> list[Excerpt]:
    """A list is found by its name, and is no use in part."""
    ordered: dict[Ref, Excerpt] = {}
    for excerpt in excerpts:
        ordered.setdefault(excerpt.memory.ref, excerpt)
        if isinstance(name := excerpt.memory, RoomText) and name.sort == "list":
            for note in reading.notes(tx, scope, done_since=tx.now):
                if note.sort == "note" and note.list_key == name.list_key:
                    named = replace(note, list_name=name.text)
                    ordered[note.ref] = Excerpt(named, passage(named), excerpt.score)
    return list(ordered.values())
