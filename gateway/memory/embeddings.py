"""Vectors for questions and memories, made off the event loop.

Recall never depends on this: while the model is loading or cannot be had, it goes by keywords,
and the vectors that were missed are made once the model is there.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import structlog

from gateway.memory.excerpts import searchable
from gateway.memory.search import embedding
from gateway.memory.search.embedding import DEFAULT_MODEL, Embedder, EmbeddingUnavailable
from gateway.memory.search.passages import passages_of, spans
from gateway.model.contract import ModelError
from gateway.models import NEEDS_OPENAI_EXTRA
from gateway.settings import Settings, reveal
from gateway.tasks import surviving, wait_for
from sessionstore import memories, sessions
from sessionstore.errors import Erased, MissingKey, Stale
from sessionstore.memories import Vectors
from sessionstore.records import Memory
from sessionstore.store import Store

log = structlog.get_logger()

_REMOTE = "openai:"
_ROWS_AT_ONCE = 128
# Few enough that a question never waits long behind them.
_PASSAGES_AT_ONCE = 4
_REMOTE_PASSAGES_AT_ONCE = 32
_LONGEST_WAIT_SECONDS = 30
_SWEEP_SECONDS = 300


@dataclass(frozen=True)
class Embedded:
    vector: embedding.Vectors
    for_storing: Vectors | None
    """Set where the same vector also serves the text as a stored turn."""


@dataclass(frozen=True)
class _Loaded:
    documents: Callable[[Sequence[str]], embedding.Vectors]
    question: Callable[[str], embedding.Vectors]
    symmetric: bool


class Embeddings:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.name = settings.embedding_model or DEFAULT_MODEL
        self.state: Literal["off", "loading", "ready", "failed"] = (
            "off" if self.name.lower() in ("off", "none") else "loading"
        )
        self.problem: str | None = None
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

    async def load(self) -> None:
        """Wait until the model has loaded or failed. After a failure, this tries again."""
        if self.state in ("off", "ready"):
            return
        if self._loading is None:
            self._loading = _in_daemon_thread(self._open)
        try:
            self._model = await asyncio.shield(asyncio.wrap_future(self._loading))
        except EmbeddingUnavailable as error:
            self._loading = None
            self.state, self.problem = "failed", f"{error}; recall goes by keywords for now"
            log.warning("embeddings_unavailable", cause=self.problem)
        else:
            self.state, self.problem = "ready", None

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
        return Embedded(vector, Vectors(self.name, embedding.pack(vector)) if reusable else None)

    def note(self, session_id: str) -> None:
        """The session has new memories without vectors."""
        if self.state == "ready":
            self._behind.add(session_id)
            self._fell_behind.set()

    async def keep_up(self) -> None:
        """Until cancelled: make the vectors that are missing, or are another model's."""
        while self.state != "off":
            await self.load()
            with surviving():
                await self.catch_up_everyone()
                await self._follow_notes()
            await asyncio.sleep(self._settings.timing.poll)

    async def catch_up_everyone(self) -> None:
        if self._model:
            for session_id in await self._store.read(memories.sessions_lacking_vectors, self.name):
                await self.catch_up(session_id)

    async def catch_up(
        self, session_id: str, progress: Callable[[int], None] = lambda _: None
    ) -> None:
        after = 0
        while model := self._model:
            try:
                revision = (await self._store.read(sessions.get, session_id)).revision
                rows = await self._store.read(
                    memories.lacking_vectors, session_id, self.name, after, _ROWS_AT_ONCE
                )
                if rows:
                    made = await self._vectors_of(model, rows)
                    await self._store.write(memories.set_vectors, session_id, revision, made)
                    progress(len(rows))
            except Stale:
                continue
            except (Erased, MissingKey):
                return
            except ModelError as error:
                log.warning("embedding_failed", cause=str(error))
                return
            if len(rows) < _ROWS_AT_ONCE:
                return
            after = rows[-1].seq

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _follow_notes(self) -> None:
        """Returns when it is time to look for what other processes left behind."""
        loop = asyncio.get_running_loop()
        sweep_at = loop.time() + _SWEEP_SECONDS
        while await wait_for(self._fell_behind, sweep_at - loop.time()) and loop.time() < sweep_at:
            await self._lull()
            self._fell_behind.clear()
            behind, self._behind = self._behind, set()
            for session_id in behind:
                await self.catch_up(session_id)

    async def _lull(self) -> None:
        """Replies are in the window for now, so their vectors can wait while people are asking."""
        for _ in range(_LONGEST_WAIT_SECONDS):
            await asyncio.sleep(1)
            if time.monotonic() - self._asked_at > 0.5:
                return

    async def _vectors_of(
        self, model: _Loaded, rows: Sequence[Memory]
    ) -> list[tuple[Memory, Vectors]]:
        passages = [passages_of(searchable(row)) for row in rows]
        flat = [passage for some in passages for passage in some]
        step = _REMOTE_PASSAGES_AT_ONCE if self._remote else _PASSAGES_AT_ONCE
        made = [
            await asyncio.wrap_future(self._threads.submit(model.documents, flat[at : at + step]))
            for at in range(0, len(flat), step)
        ]
        each = np.split(np.concatenate(made), np.cumsum([len(some) for some in passages])[:-1])
        return [
            (row, Vectors(self.name, embedding.pack(vectors)))
            for row, vectors in zip(rows, each, strict=True)
        ]

    def _open(self) -> _Loaded:
        if not self._remote:
            local = Embedder.load(self.name)
            return _Loaded(local.embed, local.embed_query, local.symmetric)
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
            remote.embed(["hello"])
        except ModelError as error:
            raise EmbeddingUnavailable(f"cannot use embedding model {self.name}: {error}") from None
        return _Loaded(remote.embed, lambda text: remote.embed([text]).ravel(), symmetric=True)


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
