"""Vectors for questions and memories, made off the event loop.

Recall never depends on this: while the model is loading or cannot be had, it goes by keywords,
and the vectors that were missed are made once the model is there. People's backlogs are worked off
a step each in turn.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import structlog

from gateway.memory.recall.excerpts import is_reply, searchable
from gateway.memory.search import embedding
from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder, EmbeddingUnavailable
from gateway.memory.search.estimation import Estimator
from gateway.memory.search.landmarks import Landmarks
from gateway.memory.search.model_files import full_name
from gateway.memory.search.passages import file_passages, passages_of, spans
from gateway.memory.search.records import Earlier
from gateway.model.contract import ModelError
from gateway.model.pool import NEEDS_OPENAI_EXTRA
from gateway.runtime.tasks import surviving, wait_for
from gateway.settings import Settings, reveal
from gateway.text.strings import counted
from sessionstore import sessions
from sessionstore.errors import Erased, MissingKey, Stale, Tampered
from sessionstore.memory import memories, upkeep
from sessionstore.memory.memories import Vectors
from sessionstore.records import FilePage, Memory, Turn
from sessionstore.store import Store
from sessionstore.transaction import Transaction

log = structlog.get_logger()

LOAD_SECONDS = 60.0
_REMOTE = "openai:"
_ROWS_AT_ONCE = 128
_PASSAGES_IN_A_STEP = 128
# Few enough that a question never waits long behind them.
_PASSAGES_AT_ONCE = 4
_QUIET_SECONDS = 0.5
_GIVE_WAY_SECONDS = 0.1
_REMOTE_PASSAGES_AT_ONCE = 32
_LONGEST_WAIT_SECONDS = 30
_SWEEP_SECONDS = 300
# What a reply waits for. A longer one gets its vectors later.
_ESTIMATED_AT_ONCE = 8000
_NEW_TOKENS_AT_ONCE = 64

_Rows = list[tuple[Memory, list[str]]]


@dataclass(frozen=True)
class Embedded:
    vector: embedding.Vectors
    for_storing: Vectors | None
    """Set where the same vector also serves the text as a stored turn."""
    landmarks: Landmarks

    @property
    def is_small_talk(self) -> bool:
        return self.landmarks.is_small_talk(self.vector)


@dataclass(frozen=True)
class _Loaded:
    documents: Callable[[Sequence[str]], embedding.Vectors]
    question: Callable[[str], embedding.Vectors]
    symmetric: bool
    landmarks: Landmarks
    close: Callable[[], None] = lambda: None
    estimator: Estimator | None = None


class Embeddings:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.name = full_name(settings.embedding_model or DEFAULT_MODEL)
        self.state: Literal["off", "loading", "ready", "failed"] = (
            "off" if self.name.lower() in ("off", "none") else "loading"
        )
        self._load_problem: str | None = None
        self._damage: dict[str, str] = {}
        self._settings = settings
        self._store = store
        self._remote = self.name.startswith(_REMOTE)
        self._model: _Loaded | None = None
        self._loading: Future[_Loaded] | None = None
        self._threads = ThreadPoolExecutor(8 if self._remote else 1, thread_name_prefix="embed")
        self._latest: Future[embedding.Vectors] | None = None
        self._anticipated: tuple[int, Future[embedding.Vectors] | None] | None = None
        self._asked_at = 0.0
        self._behind: set[str] = set()
        self._fell_behind = asyncio.Event()

    @property
    def problem(self) -> str | None:
        if self._load_problem:
            return f"{self._load_problem}; recall goes by keywords for now"
        if cause := next(iter(self._damage.values()), None):
            return f"the vectors of {counted(len(self._damage), 'person', 'people')} wait: {cause}"
        return None

    async def load(self) -> None:
        """Wait until the model has loaded, failed or taken too long. A later call tries again."""
        if self.state in ("off", "ready"):
            return
        if self._loading is None:
            self._loading = _in_daemon_thread(self._open)
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                self._model = await asyncio.shield(asyncio.wrap_future(self._loading))
        except TimeoutError:
            # It goes on loading, since the line may just be slow.
            self._fail(f"embedding model {self.name} has not loaded in {LOAD_SECONDS:g} s")
        except EmbeddingUnavailable as error:
            self._loading = None
            self._fail(str(error))
        else:
            self.state, self._load_problem = "ready", None

    def _fail(self, cause: str) -> None:
        self.state, self._load_problem = "failed", cause
        log.warning("embeddings_unavailable", cause=self.problem)

    async def embed(self, question: str) -> Embedded | None:
        return await self.finish(self.begin(question), question)

    def anticipate(self, question: str) -> None:
        """Use an idle moment on a message that is still being stored. It stays in this process."""
        if not self._remote and (self._latest is None or self._latest.done()):
            self._anticipated = hash(question), self.begin(question)

    def begin(self, question: str) -> Future[embedding.Vectors] | None:
        self._asked_at = time.monotonic()
        if self._anticipated and self._anticipated[0] == hash(question):
            (_, started), self._anticipated = self._anticipated, None
            return started
        self._latest = self._threads.submit(self._model.question, question) if self._model else None
        return self._latest

    async def finish(
        self, begun: Future[embedding.Vectors] | None, question: str
    ) -> Embedded | None:
        if not (begun and self._model):
            return None
        try:
            vector = begun.result() if begun.done() else await asyncio.wrap_future(begun)
        except ModelError as error:
            log.warning("embedding_failed", cause=str(error))
            return None
        reusable = self._model.symmetric and spans(question) == [(0, len(question))]
        for_storing = Vectors(self.name, embedding.pack(vector)) if reusable else None
        return Embedded(vector, for_storing, self._model.landmarks)

    async def of_reply(self, text: str) -> Vectors | None:
        """Its vectors to store, if they can be had at once."""
        estimator = self._model and self._model.estimator
        if not (estimator and 0 < len(text) <= _ESTIMATED_AT_ONCE):
            return None
        passages = estimator.read(passages_of(text))
        if len(unknown := estimator.unknown(passages)) > _NEW_TOKENS_AT_ONCE:
            return None
        if unknown:
            made = await asyncio.wrap_future(self._threads.submit(estimator.estimate, passages))
        else:
            made = estimator.estimate(passages)
        return Vectors(self.name, embedding.pack(made))

    async def with_vector(self, earlier: Earlier) -> Earlier:
        """The vector that it would have as a stored turn."""
        if earlier.is_reply and self._model and self._model.estimator:
            (vectors,) = await self._estimated(self._model.estimator, [[earlier.text]])
            return replace(earlier, vector=vectors[0])
        embedded = await self.embed(earlier.text)
        return replace(earlier, vector=embedded.vector) if embedded else earlier

    def note(self, session_id: str) -> None:
        """The session has new memories without vectors."""
        if self.state == "ready":
            self._behind.add(session_id)
            self._fell_behind.set()

    async def keep_up(self) -> None:
        """Until cancelled: make the vectors that are missing, or are another model's."""
        while self.state != "off":
            await self.load()
            if self._loading and not self._model:
                continue
            with surviving():
                await self.catch_up_everyone()
                await self._follow_notes()
            await asyncio.sleep(self._settings.timing.poll)

    async def catch_up_everyone(self) -> None:
        if self._model:
            behind = await self._store.read(memories.sessions_lacking_vectors, self.name)
            self._damage = {name: self._damage[name] for name in self._damage.keys() & set(behind)}
            await self._in_turns(behind)

    async def catch_up(
        self, session_id: str, progress: Callable[[int], None] = lambda _: None
    ) -> None:
        after: int | None = 0
        while after is not None:
            after = await self._step(session_id, after, progress)

    async def _in_turns(self, session_ids: Iterable[str]) -> None:
        reached = dict.fromkeys(session_ids, 0)
        while reached := {
            session_id: further
            for session_id, after in reached.items()
            if (further := await self._step(session_id, after)) is not None
        }:
            noted, self._behind = self._behind, set()
            reached |= dict.fromkeys(noted, 0)

    async def _step(
        self, session_id: str, after: int, progress: Callable[[int], None] = lambda _: None
    ) -> int | None:
        """Returns the number to go on after, or None when there is no more to do."""
        if not (model := self._model):
            return None

        def read(tx: Transaction) -> tuple[int, tuple[_Rows, bool]]:
            return sessions.get(tx, session_id).revision, self._next_rows(tx, session_id, after)

        try:
            revision, (rows, is_last) = await self._store.read(read)
            if rows:
                made = await self._vectors_of(model, rows)
                await self._store.write(memories.set_vectors, session_id, revision, made)
                progress(len(rows))
        except Stale:
            return after
        except (Erased, MissingKey):
            return None
        except Tampered as error:
            self._damage[session_id] = str(error)
            log.error("embedding_failed", session=session_id, cause=str(error))
            return None
        except ModelError as error:
            self._damage[session_id] = str(error)
            log.warning("embedding_failed", cause=str(error))
            return None
        self._damage.pop(session_id, None)
        return None if is_last else rows[-1][0].seq

    def _next_rows(self, tx: Transaction, session_id: str, after: int) -> tuple[_Rows, bool]:
        """One step's memories with the passages to embed, and whether they are the last."""
        lacking = memories.lacking_vectors(tx, session_id, self.name, after, _ROWS_AT_ONCE)
        rows: _Rows = []
        room = _PASSAGES_IN_A_STEP
        for row in lacking:
            if room <= 0:
                return rows, False
            passages = _passages(row)
            # A refusal must cost next to nothing. Keywords still find the rest of the message.
            if len(passages) > 1 and not is_reply(row) and self._was_refused(tx, row):
                passages = passages[:1]
            rows.append((row, passages))
            room -= len(passages)
        return rows, len(lacking) < _ROWS_AT_ONCE

    def _was_refused(self, tx: Transaction, row: Memory) -> bool:
        # With no chat model, every reply is the gateway's own.
        has_model = self._settings.has_model
        return has_model and isinstance(row, Turn) and upkeep.got_only_a_notice(tx, row)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._model:
            self._model.close()

    async def _follow_notes(self) -> None:
        """Returns when it is time to look for what other processes left behind."""
        loop = asyncio.get_running_loop()
        sweep_at = loop.time() + _SWEEP_SECONDS
        while await wait_for(self._fell_behind, sweep_at - loop.time()) and loop.time() < sweep_at:
            await self._lull()
            self._fell_behind.clear()
            behind, self._behind = self._behind, set()
            await self._in_turns(behind)

    async def _lull(self) -> None:
        """Replies are in the window for now, so their vectors can wait while people are asking."""
        for _ in range(_LONGEST_WAIT_SECONDS):
            await asyncio.sleep(1)
            if self._is_quiet:
                return

    @property
    def _is_quiet(self) -> bool:
        return time.monotonic() - self._asked_at > _QUIET_SECONDS

    async def _vectors_of(self, model: _Loaded, rows: _Rows) -> list[tuple[Memory, Vectors]]:
        replies = [row for row in rows if model.estimator and _is_by_the_bot(row[0])]
        others = [row for row in rows if not (model.estimator and _is_by_the_bot(row[0]))]
        made = await self._embedded(model, others) if others else []
        if model.estimator:
            made += await self._estimated(model.estimator, [passages for _, passages in replies])
        return [
            (row, Vectors(self.name, embedding.pack(vectors)))
            for (row, _), vectors in zip(others + replies, made, strict=True)
        ]

    async def _estimated(
        self, estimator: Estimator, replies: Sequence[Sequence[str]]
    ) -> list[embedding.Vectors]:
        def estimate(passages: Sequence[str]) -> embedding.Vectors:
            return estimator.estimate(estimator.read(passages))

        return [await asyncio.wrap_future(self._threads.submit(estimate, each)) for each in replies]

    async def _embedded(self, model: _Loaded, rows: _Rows) -> list[embedding.Vectors]:
        passages = [some for _, some in rows]
        flat = [passage for some in passages for passage in some]
        step = _REMOTE_PASSAGES_AT_ONCE if self._remote else _PASSAGES_AT_ONCE
        # A file takes many seconds of the one thread that questions need too.
        gives_way = not self._remote and any(row.kind == "file" for row, _ in rows)
        step = 1 if gives_way else step
        made = []
        for at in range(0, len(flat), step):
            if gives_way and not self._is_quiet:
                await asyncio.sleep(_GIVE_WAY_SECONDS)
            job = self._threads.submit(model.documents, flat[at : at + step])
            made.append(await asyncio.wrap_future(job))
        return np.split(np.concatenate(made), np.cumsum([len(some) for some in passages])[:-1])

    def _open(self) -> _Loaded:
        if not self._remote:
            local = Embedder.load(self._settings.embedding_model or DEFAULT_MODEL)
            landmarks = Landmarks.of(local.embed, local.embed_queries)
            loaded = _Loaded(local.embed, local.embed_query, local.symmetric, landmarks)
            if self.name != DEFAULT_MODEL or self._settings.embed_replies:
                return loaded
            return replace(loaded, estimator=Estimator(local.tokenize, local.run, local.dimensions))
        try:
            from gateway.model.remote_embedding import RemoteEmbedder
        except ImportError:
            raise EmbeddingUnavailable(f"{self.name} {NEEDS_OPENAI_EXTRA}") from None
        remote = RemoteEmbedder(
            self.name.removeprefix(_REMOTE),
            api_key=reveal(self._settings.openai_api_key),
            base_url=self._settings.openai_base_url,
        )
        try:
            landmarks = Landmarks.of(remote.embed, remote.embed)
        except ModelError as error:
            remote.close()
            raise EmbeddingUnavailable(f"cannot use embedding model {self.name}: {error}") from None
        return _Loaded(
            remote.embed,
            lambda text: remote.embed([text]).ravel(),
            symmetric=True,
            landmarks=landmarks,
            close=remote.close,
        )


def _is_by_the_bot(memory: Memory) -> bool:
    """An assistant with a name is the other person in an imported dialogue."""
    return is_reply(memory) and not getattr(memory, "speaker", None)


def _passages(memory: Memory) -> list[str]:
    if isinstance(memory, FilePage):
        return [found.searched for found in file_passages(memory.text, memory.name, memory.heading)]
    return passages_of(searchable(memory))


def _in_daemon_thread(work: Callable[[], _Loaded]) -> Future[_Loaded]:
    """A download that hangs must not keep the process from exiting."""
    future: Future[_Loaded] = Future()

    def run() -> None:
        future.set_running_or_notify_cancel()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="load embeddings", daemon=True).start()
    return future
