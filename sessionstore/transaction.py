"""What a storage function is handed: a connection, the time, the keys and the time limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable

from sessionstore.keys import KeyStore
from sessionstore.upsert import Upsert

DAY = 86_400.0


@dataclass(frozen=True)
class Lifetimes:
    """In days. 0 is for ever."""

    turns: float = 30
    summaries: float = 365
    idle: float = 365


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    now: float
    keys: KeyStore
    lifetimes: Lifetimes

    def run(
        self, statement: Executable | Upsert, /, **values: Any
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(self._in_dialect(statement), values)

    def run_for_each(
        self, statement: Executable | Upsert, rows: Sequence[Mapping[str, Any]]
    ) -> None:
        if rows:
            self.connection.execute(self._in_dialect(statement), rows)

    def cutoff(self, days: float) -> float:
        return cutoff(self.now, days)

    def _in_dialect(self, statement: Executable | Upsert) -> Executable:
        return statement.on(self.connection) if isinstance(statement, Upsert) else statement


def cutoff(now: float, days: float) -> float:
    """The moment at or before which things with this lifetime have expired."""
    return now - days * DAY if days else float("-inf")
