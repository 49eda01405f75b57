"""SQLite's one writer, which commits everything that is waiting with one sync to disk."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlalchemy import Connection

from sessionstore.database import Database
from sessionstore.errors import StoreUnavailable

T = TypeVar("T")
_Job = tuple[Callable[[Connection], Any], Future[Any]]
_GROUP = 64


class GroupWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: SimpleQueue[_Job | None] = SimpleQueue()
        self._closed = False
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Connection], T]) -> Future[T]:
        future: Future[T] = Future()
        # Work that slipped in behind the end of the queue would wait for ever.
        with self._closing:
            if self._closed:
                raise StoreUnavailable("the store is closed")
            self._waiting.put((work, future))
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
            if group := [job for job in taken if job and job[1].set_running_or_notify_cancel()]:
                self._commit(group)
            if None in taken:
                return

    def _commit(self, group: list[_Job]) -> None:
        try:
            results = self._database.write(lambda c: [work(c) for work, _ in group])
        except Exception as error:
            if len(group) == 1 or isinstance(error, StoreUnavailable):
                for _, future in group:
                    future.set_exception(error)
            else:
                # All were rolled back. Halving finds the one that failed and commits the others.
                middle = len(group) // 2
                self._commit(group[:middle])
                self._commit(group[middle:])
        else:
            for (_, future), result in zip(group, results, strict=True):
                future.set_result(result)
