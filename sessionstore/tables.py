"""Records in and out of their tables, sealed on the way in and opened on the way out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Executable, Table, bindparam, delete, insert, select, update

from sessionstore import records, schema, sessions
from sessionstore.errors import Erased, MissingKey, Tampered
from sessionstore.keys.sealing import Seal
from sessionstore.records import Ref
from sessionstore.sql.database import AnyRow
from sessionstore.sql.prepared import Prepared
from sessionstore.transaction import Transaction

R = TypeVar("R", bound=records.Record)
_BATCH = 500


class SealedTable(Generic[R]):
    def __init__(self, table: Table, record: type[R]) -> None:
        self.table = table
        self.c = table.c
        self._record = record
        self._plain = [field.name for field in fields(record) if field.name in table.c]
        self.select = select(*(table.c[name] for name in self._plain), table.c.body)
        """Narrow this, and pass it to `load`."""
        self.of_session = table.c.session_id == bindparam("session")
        self.among = self.of_session & table.c.seq.in_(bindparam("seqs"))
        self._insert = Prepared(insert(table))
        self._update = update(table).where(self.of_session, table.c.seq == bindparam("number"))
        self._delete = Prepared(delete(table).where(self.among))
        self._all = Prepared(self.select.where(self.of_session).order_by(table.c.seq))

    def add(self, tx: Transaction, record: R) -> R:
        return self.add_all(tx, [record])[0]

    def add_all(self, tx: Transaction, new: Sequence[R]) -> list[R]:
        """Number and store records, which are all of one session."""
        if not new:
            return []
        numbers = sessions.reserve(tx, new[0].session_id, len(new))
        numbered = [replace(record, seq=seq) for record, seq in zip(new, numbers, strict=True)]
        self.insert(tx, numbered)
        return numbered

    def insert(
        self, tx: Transaction, numbered: Sequence[R], extras: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        """Store records whose numbers were reserved in this transaction."""
        rows = [self._encode(tx, record) for record in numbered]
        for row, extra in zip(rows, extras, strict=False):
            row.update(extra)
        tx.run_for_each(self._insert, rows)

    def save(self, tx: Transaction, record: R, **extra: Any) -> bool:
        """Overwrite a record. False if it is gone."""
        row = self._encode(tx, record)
        session, number = row.pop("session_id"), row.pop("seq")
        return bool(tx.run(self._update, session=session, number=number, **row, **extra).rowcount)

    def set(self, tx: Transaction, refs: Iterable[Ref], **columns: Any) -> int:
        """Change plain columns only."""
        return _count(tx, update(self.table).where(self.among).values(**columns), refs)

    def remove(self, tx: Transaction, refs: Iterable[Ref]) -> int:
        return _count(tx, self._delete, refs)

    def remove_where(self, tx: Transaction, session_id: str, *where: ColumnElement[bool]) -> int:
        statement = delete(self.table).where(self.of_session, *where)
        return tx.run(statement, session=session_id).rowcount

    def all(self, tx: Transaction, session_id: str) -> list[R]:
        """Whatever the audience or age: not for anything that a reply is made from."""
        return self.load(tx, self._all, session=session_id)

    def intact(self, tx: Transaction, session_id: str, *where: ColumnElement[bool]) -> list[R]:
        """Like `all`, for work that a damaged row must not stop."""
        query = self.select.where(self.of_session, *where).order_by(self.c.seq)
        return self.sift(tx, tx.run(query, session=session_id).all())[0]

    def sift(self, tx: Transaction, rows: Sequence[AnyRow]) -> tuple[list[R], list[Ref]]:
        """The records that open, and the rows that are damaged."""
        try:
            return self.decode_all(tx, rows), []
        except Tampered:
            if len(rows) == 1:
                return [], [Ref(*rows[0][:2])]
        middle = len(rows) // 2
        first, second = self.sift(tx, rows[:middle]), self.sift(tx, rows[middle:])
        return first[0] + second[0], first[1] + second[1]

    def legible(self, tx: Transaction, rows: Sequence[AnyRow]) -> list[tuple[R, AnyRow]]:
        """For rows of many people, where one's lost key or damaged row must not stop the rest."""
        try:
            return list(zip(self.decode_all(tx, rows), rows, strict=True))
        except (Erased, MissingKey, Tampered):
            if len(rows) == 1:
                return []
        middle = len(rows) // 2
        return self.legible(tx, rows[:middle]) + self.legible(tx, rows[middle:])

    def seal_of(self, tx: Transaction, record: R) -> Seal:
        return tx.keys.seal(record.session_id)

    def load(self, tx: Transaction, query: Executable | Prepared, /, **values: Any) -> list[R]:
        return self.decode_all(tx, tx.run(query, **values).all())

    def decode(self, tx: Transaction, row: AnyRow) -> R:
        return self.decode_all(tx, [row])[0]

    def decode_all(self, tx: Transaction, rows: Sequence[AnyRow]) -> list[R]:
        """Takes rows of `select`, which may have more columns at their end."""
        name, plain, body = self.table.name, self._plain, len(self._plain)
        sealed = zip(self._seals(tx, rows), rows, strict=True)
        opened = [from_json(seal.open(f"{name}/{row[1]}", row[body])) for seal, row in sealed]
        for values, row in zip(opened, rows, strict=True):
            values.update(zip(plain, row, strict=False))
        try:
            return self._list_adapter.validate_python(opened) if rows else []
        except ValidationError as error:
            # Its message would quote the content.
            seq = rows[int(error.errors()[0]["loc"][0])][1]
            raise Tampered(f"the row at {name}/{seq} is no valid {self._record.__name__}") from None

    def _seals(self, tx: Transaction, rows: Sequence[AnyRow]) -> list[Seal]:
        seals = {owner: tx.keys.seal(owner) for owner in {row[0] for row in rows}}
        return [seals[row[0]] for row in rows]

    def _encode(self, tx: Transaction, record: R) -> dict[str, Any]:
        row = {name: getattr(record, name) for name in self._plain}
        body = self._adapter.dump_json(record, exclude=set(row), warnings=False)
        row["body"] = self.seal_of(tx, record).close(f"{self.table.name}/{record.seq}", body)
        return row

    @cached_property
    def _adapter(self) -> TypeAdapter[R]:
        return TypeAdapter(self._record)

    @cached_property
    def _list_adapter(self) -> TypeAdapter[list[R]]:
        return TypeAdapter(list[self._record])  # type: ignore[name-defined]


class JointTable(SealedTable[records.RoomText]):
    """Its rows are sealed for all their authors together."""

    def seal_of(self, tx: Transaction, record: records.RoomText) -> Seal:
        return tx.keys.joint_seal(record.authors.split())

    def _seals(self, tx: Transaction, rows: Sequence[AnyRow]) -> list[Seal]:
        seals = {names: tx.keys.joint_seal(names.split()) for names in {r.authors for r in rows}}
        return [seals[row.authors] for row in rows]


def batches(refs: Iterable[Ref]) -> list[tuple[str, list[int]]]:
    """Refs by session, few enough at a time for one statement."""
    by_session: defaultdict[str, list[int]] = defaultdict(list)
    for session_id, seq in refs:
        by_session[session_id].append(seq)
    return [
        (session_id, seqs[start : start + _BATCH])
        for session_id, seqs in by_session.items()
        for start in range(0, len(seqs), _BATCH)
    ]


def _count(tx: Transaction, statement: Executable | Prepared, refs: Iterable[Ref]) -> int:
    return sum(tx.run(statement, session=name, seqs=seqs).rowcount for name, seqs in batches(refs))


INBOX = SealedTable(schema.inbox, records.Waiting)
OUTBOX = SealedTable(schema.outbox, records.Outgoing)
TURNS = SealedTable(schema.turns, records.Turn)
FACTS = SealedTable(schema.facts, records.Fact)
SUMMARIES = SealedTable(schema.summaries, records.Summary)
FILES = SealedTable(schema.files, records.KeptFile)
FILE_PAGES = SealedTable(schema.file_pages, records.FilePage)
IMPORTS = SealedTable(schema.imports, records.Imported)
IMPORT_REQUESTS = SealedTable(schema.import_requests, records.ImportRequest)
REMINDERS = SealedTable(schema.reminders, records.Reminder)
CONFIRMATIONS = SealedTable(schema.confirmations, records.Confirmation)
LINK_CODES = SealedTable(schema.link_codes, records.LinkCode)
API_TOKENS = SealedTable(schema.api_tokens, records.ApiToken)
SIGN_INS = SealedTable(schema.sign_ins, records.SignIn)
CHANNEL_SECRETS = SealedTable(schema.channel_secrets, records.ChannelSecret)
ACCESS_REQUESTS = SealedTable(schema.access_requests, records.AccessRequest)
TRACES = SealedTable(schema.traces, records.Trace)
ROOM_MEMBERS = SealedTable(schema.room_members, records.RoomMember)
ROOM_TEXTS = JointTable(schema.room_texts, records.RoomText)

MEMORIES: Mapping[records.Kind, SealedTable[Any]] = {
    "turn": TURNS,
    "fact": FACTS,
    "summary": SUMMARIES,
    "file": FILE_PAGES,
}
"""A person's own."""

EMBEDDED: Mapping[records.Kind, SealedTable[Any]] = {**MEMORIES, "room": ROOM_TEXTS}
