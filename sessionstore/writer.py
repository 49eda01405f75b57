"""SQLite's one writer, which commits everything that is waiting with one sync to disk."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from sessionstore.database import Database
from sessionstore.errors import StoreUnavailable

T = TypeVar("T")
_GROUP = 64


class _Job(NamedTuple):
    work: Callable[[Connection], Any]
    future: Future[Any]
    durable: bool


class GroupWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: SimpleQueue[_Job | None] = SimpleQueue()
        self._closed = False
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Connection], T], *, durable: bool = True) -> Future[T]:
        future: Future[T] = Future()
        # Work that slipped in behind the end of the queue would wait for ever.
        with self._closing:
            if self._closed:
                raise StoreUnavailable("the store is closed")
            self._waiting.put(_Job(work, future, durable))
        return future

    def close(self) -> None:
        with self._closing:
            self._closed = True
            self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            taken = [self._waiting.get()]
            while len(taken) < _GROUP and not self._waiting.empty():
                taken.append(self._waiting.get())
            if group := [job for job in taken if job and job.future.set_running_or_notify_cancel()]:
                self._commit(group)
            if None in taken:
                return

    def _commit(self, group: list[_Job]) -> None:
        try:
            results = self._database.write(
                lambda c: [job.work(c) for job in group], durable=any(job.durable for job in group)
            )
        except Exception as error:
            if len(group) == 1 or isinstance(error, StoreUnavailable):
                for job in group:
                    job.future.set_exception(error)
            else:
                # All were rolled back. Halving finds the one that failed and commits the others.
                middle = len(group) // 2
                self._commit(group[:middle])
                self._commit(group[middle:])
        else:
            for job, result in zip(group, results, strict=True):
                job.future.set_result(result)
