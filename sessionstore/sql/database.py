"""One SQL database, set up so that a commit is durable and writers cannot lose updates.

Left alone, Python's SQLite driver begins a transaction only at the first write, so two
read-then-write transactions overwrite each other silently. Writers here take the lock first.
"""

import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from sqlalchemy import URL, Connection, Double, Engine, Row, create_engine, exc, make_url
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from sessionstore.errors import Damaged, DiskFull, StoreUnavailable

T = TypeVar("T")
AnyRow: TypeAlias = "Row[*tuple[Any, ...]]"

CONNECTIONS = 8
PATIENCE_SECONDS = 10.0
"""For a statement of everyday work on PostgreSQL."""
_LONG_PATIENCE_SECONDS = 3600.0
_SQLITE_PATIENCE_SECONDS = 30
_CHECKPOINT_PATIENCE_SECONDS = 1
_ATTEMPTS = 5
_SPARE = 3
_LOST_A_RACE = {"40001", "40P01"}
_DISK_FULL = "53100"
_NOT_PERMITTED = {"25006", "42501"}
# A process that freezes inside a transaction must not keep its row locks.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'"


class database_now(FunctionElement[float]):
    """The database's clock, which every process shares."""

    type = Double()
    inherit_cache = True


@compiles(database_now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(database_now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


def scrub_after(connection: Connection) -> None:
    """Within `store.write`: have SQLite's log emptied after the commit, as `Store.scrub` does."""
    connection.info["scrub"] = True


def wants_scrub(connection: Connection) -> bool:
    """Whether `scrub_after` was called since this was last asked."""
    return bool(connection.info.pop("scrub", False))


def take_time(connection: Connection) -> None:
    """For a transaction that goes through whole tables, and may pause between its statements."""
    if connection.dialect.name == "postgresql":
        from sessionstore.sql import postgresql

        postgresql.allow(connection, _LONG_PATIENCE_SECONDS)
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


class Database:
    def __init__(self, url: str | URL, patience: float = _LONG_PATIENCE_SECONDS) -> None:
        """`patience` is how many seconds PostgreSQL gets for each statement."""
        self.url = make_url(url)
        self.file: Path | None = None
        self._spare: deque[Connection] = deque()
        if self.url.get_backend_name() == "sqlite":
            self.file = Path(self.url.database or "")
            self.engine = _sqlite(self.file)
        else:
            # Importing the driver would slow every command on SQLite.
            from sessionstore.sql import postgresql

            self.url = self.url.set(drivername="postgresql+psycopg")
            self.engine = postgresql.engine(self.url, CONNECTIONS, patience)

    @classmethod
    def at(cls, file: Path) -> Self:
        return cls(URL.create("sqlite", database=str(file)))

    def __str__(self) -> str:
        if self.file:
            return str(self.file)
        return f"postgresql://{self.url.host or ''}:{self.url.port or 5432}/{self.url.database}"

    def same_as(self, other: "Database") -> bool:
        if not (self.file and other.file):
            return str(self) == str(other)
        if self.file.exists() and other.file.exists():
            return self.file.samefile(other.file)
        return self.file.resolve() == other.file.resolve()

    def files(self) -> list[Path]:
        """SQLite's file and the two that it keeps beside it, whether or not they exist."""
        return [Path(f"{self.file}{end}") for end in ("", "-wal", "-shm")] if self.file else []

    def read(self, work: Callable[[Connection], T]) -> T:
        """Each statement sees what is committed as it starts."""
        return self._run(work, begin=None)

    def write(self, work: Callable[[Connection], T], *, durable: bool = True) -> T:
        """One transaction. `work` may run again after a rollback, so it must only touch SQL."""
        if not self.file:
            return self._run(work, begin=lambda connection: connection.exec_driver_sql(_BEGIN))
        return self._run(work, begin=lambda connection: _lock_sqlite(connection, durable=durable))

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A long read of one moment, which holds up no writer."""
        with self._faults_named(), self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            take_time(connection)
            yield connection

    def check(self) -> None:
        """Read all of a SQLite file, and raise Damaged if its structure is broken."""
        verdict = "PRAGMA integrity_check(1)"
        if self.file and self.read(lambda c: c.exec_driver_sql(verdict).scalar()) != "ok":
            raise Damaged(f"the database {self} is damaged: restore it from a backup")

    def scrub(self) -> bool:
        """Empty SQLite's log, where old pages linger. False if a long reader is in the way."""
        if not self.file:
            return True
        for _ in range(_ATTEMPTS):
            if self.try_to_scrub(_CHECKPOINT_PATIENCE_SECONDS):
                return True
            # Another process's checkpoint refuses ours at once, without the usual wait.
            time.sleep(0.2)
        return False

    def try_to_scrub(self, seconds: float) -> bool:
        """One attempt, which holds up every writer while it waits this long for readers."""
        return self.read(lambda connection: _truncate_log(connection, seconds))

    def close(self) -> None:
        while self._spare:
            self._spare.pop().close()
        self.engine.dispose()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        """On SQLite a few stay open: the pool takes longer to lend one than most work takes."""
        try:
            connection = self._spare.pop()
        except IndexError:
            connection = self.engine.connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if self.file and not connection.in_transaction() and len(self._spare) < _SPARE:
            self._spare.append(connection)
        else:
            connection.close()

    def _run(
        self, work: Callable[[Connection], T], begin: Callable[[Connection], object] | None
    ) -> T:
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            with self._faults_named(), self._connected() as connection:
                try:
                    if begin:
                        begin(connection)
                    result = work(connection)
                except exc.DBAPIError as error:
                    lost_a_race = getattr(error.orig, "sqlstate", None) in _LOST_A_RACE
                    timed_out = error.orig and isinstance(error.orig.__cause__, TimeoutError)
                    dropped = error.connection_invalidated and not timed_out
                    if attempts_left and (lost_a_race or dropped):
                        continue
                    raise
                # Never retried here: a commit that fails may have happened.
                connection.commit()
                return result

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if type(error.orig) is sqlite3.DatabaseError:
                raise Damaged(
                    f"the database {self} is damaged ({cause}): restore it from a backup"
                ) from None
            if _is_out_of_room(error.orig):
                raise DiskFull(f"the database {self} is unavailable: {cause}") from None
            passing = isinstance(error, exc.OperationalError | exc.InterfaceError)
            forbidden = getattr(error.orig, "sqlstate", None) in _NOT_PERMITTED
            if not (passing or forbidden or error.connection_invalidated):
                raise
            raise StoreUnavailable(f"the database {self} is unavailable: {cause}") from None
        except exc.TimeoutError:
            raise StoreUnavailable(f"the database {self} has no free connection") from None


def _is_out_of_room(error: BaseException | None) -> bool:
    on_sqlite = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return on_sqlite or getattr(error, "sqlstate", None) == _DISK_FULL


def _lock_sqlite(connection: Connection, *, durable: bool) -> None:
    if connection.info.get("durable", True) != durable:
        connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.info["durable"] = durable
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _sqlite(file: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        _create_for_owner(file)
        connection = sqlite3.connect(
            file, timeout=_SQLITE_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        _switch_to_wal(connection)
        for pragma in ("synchronous = FULL", "secure_delete = ON", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    return create_engine(
        f"sqlite:///{file}", creator=connect, hide_parameters=True, pool_size=CONNECTIONS
    )


def _create_for_owner(file: Path) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only when new: closing any descriptor of the file would drop this process's locks on it.
        if not file.exists():
            file.touch(mode=0o600)
    except OSError as error:
        raise sqlite3.OperationalError(error.strerror) from None


def _truncate_log(connection: Connection, seconds: float) -> bool:
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_PATIENCE_SECONDS * 1000}")


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for this lock, and processes may start together.
    deadline = time.monotonic() + _SQLITE_PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
