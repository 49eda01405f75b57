"""What a storage function is handed: a connection, the time, the keys and the time limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

from sqlalchemy import Connection, CursorResult, Executable

from sessionstore.keys import KeyStore
from sessionstore.prepared import Outcome, Prepared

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

    @overload
    def run(self, statement: Prepared, /, **values: Any) -> Outcome: ...

    @overload
    def run(self, statement: Executable, /, **values: Any) -> CursorResult[*tuple[Any, ...]]: ...

    def run(self, statement: Executable | Prepared, /, **values: Any) -> Any:
        if isinstance(statement, Prepared):
            return statement.run(self.connection, [values])
        return self.connection.execute(statement, values)

    def run_for_each(
        self, statement: Executable | Prepared, rows: Sequence[Mapping[str, Any]]
    ) -> None:
        if not rows:
            return
        if isinstance(statement, Prepared):
            statement.run(self.connection, rows)
        else:
            self.connection.execute(statement, rows)

    def cutoff(self, days: float) -> float:
        return cutoff(self.now, days)


def cutoff(now: float, days: float) -> float:
    """The moment at or before which things with this lifetime have expired."""
    return now - days * DAY if days else float("-inf")
