"""What a large room costs: a search, a change, a whole reply and an opt-out."""

import time
from collections import defaultdict
from contextlib import asynccontextmanager, contextmanager
from itertools import chain, count, cycle, islice

from gateway.memory.conversations import Conversation
from gateway.memory.recall.excerpts import within_budget
from gateway.memory.recall.finder import Question
from gateway.memory.rooms import recall, recent
from gateway.memory.rooms.recent import Allowance
from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder
from sessionstore import sessions
from sessionstore.memory import memories
from sessionstore.records import Piece, Turn
from sessionstore.rooms import members, withdrawals
from sessionstore.transaction import DAY
from tests.benchmarks.recall_cost import vectors_of
from tests.benchmarks.rooms.rig import UTC, room_of, speakers_of
from tests.fakes.chat_service import ADA

_SPAN = 28 * DAY
ALONE, IN_THE_ROOM = "Warm recall, one person", "Warm recall, the room"


class Times(defaultdict):
    """Seconds by the wall clock, under what was timed."""

    def __init__(self):
        super().__init__(list)

    @contextmanager
    def of(self, label):
        started = time.perf_counter()
        yield
        self[label].append(time.perf_counter() - started)


@asynccontextmanager
async def filled(home, history, authors, turns):
    """A room and one person, who hold the same texts with the same times."""
    names = chain(speakers_of(history), (f"member{number}" for number in count()))
    vectors = vectors_of(history, Embedder.load(DEFAULT_MODEL))
    async with room_of(home, list(islice(names, authors))) as room:
        room_id = (await room.row()).id
        yield room, await room.bot.store.write(_fill, room, room_id, history, vectors, turns)


def _fill(tx, room, room_id, history, vectors, turns):
    alone = Conversation.named("", sessions.ensure(tx, "api:reader"), tx.keys, room.bot.settings)
    consents = {
        name: members.find(tx, room_id, sessions.find(tx, room.platform.key(person)).id)
        for name, person in room.people.items()
    }
    said = zip(range(turns), cycle(history.turns), cycle(vectors), cycle(consents.items()))
    for number, turn, vector, (name, member) in said:
        text, at = turn["text"], tx.now - _SPAN * (1 - number / turns)
        own = alone.turn("user", text, at, extract_at=None, summarise_at=None, in_window=False)
        heard = Turn(
            session_id=member.session_id,
            conversation=room_id,
            audience=member.audience,
            room=room_id,
            role="user",
            speaker=name,
            text=text,
            pieces=(Piece(f"old {number}", 0, len(text)),),
            at=at,
            day=own.day,
            heard=True,
            in_window=False,
        )
        memories.add(tx, [own], [vector])
        memories.add(tx, [heard], [vector])
    return alone


async def costs(home, history, authors=200, turns=60_000, searches=200, changes=20):
    times, questions = Times(), cycle(question.text for question in history.questions)
    async with filled(home, history, authors, turns) as (room, alone):
        await _searches(times, room, alone, islice(questions, 1 + searches))
        await _changes(times, room, islice(questions, changes))
        await _replies(times, room, islice(questions, changes))
        await _opt_out(times, room, next(questions))
    return times


async def _searches(times, room, alone, questions):
    """The two take turns, so that a busy spell on the machine falls on both."""
    view = await room.view()
    for number, text in enumerate(questions):
        with times.of(ALONE if number else "First recall, one person"):
            assert await room.bot.core.recall.find(alone.scope, Question(text, UTC))
        with times.of(IN_THE_ROOM if number else "First recall, the room"):
            assert await room.find(*view, text)


async def _changes(times, room, questions):
    """Each bears on the best hit, so that the next search has to notice it."""
    scope, reach = await room.view()
    held = room.bot.core.indexes.of_room(reach.here.id)
    index = held.index

    async def best_after(change, text):
        with times.of(f"Recall after {change}"):
            found = await room.find(scope, reach, text)
        assert held.index is index, f"{change} rebuilt the index"
        return next(hit.memory for hit in found if hit.where)

    for number, text in enumerate(questions):
        await room.hear(next(iter(room.people)), f"A new message, number {number}", f"new {number}")
        await best_after("a new message", text)
        await room.bot.core.embeddings.catch_up_everyone()
        best = await best_after("its late vector", text)
        with times.of("An edit"):
            await room.edit(best.speaker, f"Never mind, {number}", best.pieces[0].message_id)
        best, before = await best_after("an edit", text), best
        assert best != before
        await room.delete(best.speaker, best.pieces[0].message_id)
        assert await best_after("a deletion", text) != best


async def _replies(times, room, questions):
    store, settings = room.bot.store, room.bot.settings
    session = await room.bot.session(room.platform.key(ADA))
    asker = Conversation.named("", session, store.keys, settings)
    allowance = Allowance(settings.window_turns, settings.window_bytes)
    for text in questions:
        scope, reach = await room.view()
        with times.of("Reading the latest messages and notes"):
            assert (await store.read(recent.read, reach, reach.here, allowance, asker)).lines
        recall.shown(reach, within_budget(await room.find(scope, reach, text)))
        await store.write(_timed, times, "The commit's check of what was read", reach.check)
        with times.of("A whole reply"):
            assert await room.ask(ADA, text)


async def _opt_out(times, room, question):
    user, room_id = room.platform.key(next(iter(room.people.values()))), (await room.row()).id
    with times.of("An opt-out"):
        await room.bot.store.write(withdrawals.opt_out, room_id, user)
    view = await room.view()
    with times.of("Recall after an opt-out"):
        assert await room.find(*view, question)


def _timed(tx, times, label, work):
    with times.of(label):
        work(tx)
