"""Tells an unpacked backup what has happened since, before it replaces the data.

A restore turns back memory and nothing else. Turning back a queue would answer twice, and turning
back a token, a link or a block would undo somebody's decision. So those come from the witnesses:
the databases that the backup takes over from. What no witness can vouch for is held back.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, case, delete, exists, select, update

from sessionstore import schema
from sessionstore.accounts import channel_state
from sessionstore.queue import outbox
from sessionstore.records import Reminder
from sessionstore.rooms import texts
from sessionstore.sql import upsert
from sessionstore.sql.database import AnyRow
from sessionstore.sql.prepared import Prepared
from sessionstore.tables import REMINDERS
from sessionstore.transaction import Transaction

NextFiring = Callable[[Reminder, float], float | None]
"""A reminder's first time after a moment, if it has one."""

_PAGE = 1000
_ONE_USE = (
    schema.outbox,
    schema.confirmations,
    schema.link_codes,
    schema.api_tokens,
    schema.sign_ins,
    schema.import_requests,
)
_PENDING = (schema.inbox, schema.reminders, schema.channel_secrets, *_ONE_USE)
# An old copy would bring back a revoked token or a used code, or read old messages as missed.
_ONLY_AS_WITNESSED = (schema.admins, schema.invitations, schema.cursors)
_COUNTERS = ("last_seq", "vector_seq", "revision")
_LEDGERS: dict[Table, Callable[[Any], Any]] = {
    schema.seen: lambda row: row.at,
    schema.audit: lambda row: row.at,
    schema.moved_chats: lambda row: row.at,
    schema.channel_state: lambda row: row.changed_at,
    schema.access: lambda row: row.changed_at,
    schema.erasures: lambda row: row.erased_at,
    schema.engine_spaces: lambda row: row.sent_to,
    schema.lifetimes: lambda row: row.ran_at,
    schema.usage: lambda row: row.chat + row.background,
    schema.costs: lambda row: row.input + row.output + row.cache_read + row.cache_write,
    schema.counters: lambda row: row.value,
}
"""Of two versions of a row, the one in which this is greater is the later."""

_session = schema.sessions.c


def merge(
    draft: Transaction,
    witnesses: Sequence[Connection],
    live: Collection[str],
    next_firing: NextFiring,
    *,
    handed_over: bool,
) -> Counter[str]:
    """Returns how many rows of each table were held back.

    Only `live` sessions stay. `handed_over` says that nothing has happened since the backup.
    """
    erased = _sessions(draft.connection).keys() - live
    for session_id in erased:
        texts.remove_author(draft, session_id)
        channel_state.orphan(draft, session_id)
    _drop(draft, (*schema.OWNED, schema.sessions), erased)
    backed_up = _sessions(draft.connection)
    vouched_for = {
        name
        for witness in witnesses
        for name, present in _sessions(witness).items()
        if _has_seen(present, backed_up.get(name))
    }
    in_doubt = set() if handed_over else backed_up.keys() - vouched_for
    held_back = _hold_back(draft, in_doubt, next_firing)
    for table in () if handed_over else _ONLY_AS_WITNESSED:
        draft.run(delete(table))
    for witness in witnesses:
        for table in _ONLY_AS_WITNESSED:
            rows = [row._asdict() for row in witness.execute(select(table))]
            draft.run_for_each(_replacing(table), rows)
        _take_ledgers(draft, witness)
        _take_sessions(draft, witness, live)
    _start_afresh(draft)
    return held_back


def _sessions(connection: Connection) -> dict[str, AnyRow]:
    return {row.id: row for row in connection.execute(select(schema.sessions))}


def _is_the_same(present: AnyRow, backed_up: "AnyRow | None") -> bool:
    """False if the session began anew, as it does when a server runs on after losing its data."""
    return backed_up is not None and present.created_at == backed_up.created_at


def _is_ahead(present: AnyRow, backed_up: AnyRow) -> bool:
    return bool(present.last_seq > backed_up.last_seq or present.active_at > backed_up.active_at)


def _has_seen(present: AnyRow, backed_up: "AnyRow | None") -> bool:
    if backed_up is None or not _is_the_same(present, backed_up):
        return False
    return _is_ahead(present, backed_up) or present.last_seq == backed_up.last_seq


def _hold_back(draft: Transaction, ids: Collection[str], next_firing: NextFiring) -> Counter[str]:
    held_back = _drop(draft, _ONE_USE, ids)
    inbox = schema.inbox.c
    # Set aside and not deleted: an admin who finds that one was never answered can retry it.
    set_aside = update(schema.inbox).where(
        inbox.session_id == bindparam("session"), inbox.set_aside_at.is_(None)
    )
    for name in set(draft.run(select(inbox.session_id)).scalars()).intersection(ids):
        held_back["inbox"] += draft.run(set_aside, session=name, set_aside_at=draft.now).rowcount
    for reminder in REMINDERS.load(draft, REMINDERS.select.where(REMINDERS.c.due_at <= draft.now)):
        if reminder.session_id in ids:
            held_back["reminders"] += 1
            if due_at := next_firing(reminder, draft.now):
                REMINDERS.save(draft, replace(reminder, due_at=due_at))
            else:
                REMINDERS.remove(draft, [reminder.ref])
    return +held_back


def _take_ledgers(draft: Transaction, witness: Connection) -> None:
    # A decision that a wrong clock dated in the future must not outrank the later ones.
    draft.run(update(schema.access).where(schema.access.c.changed_at > draft.now), changed_at=0)
    for table, measure in _LEDGERS.items():
        take = upsert.if_later(table, measure)
        with witness.execute(select(table).execution_options(yield_per=_PAGE)) as rows:
            for page in rows.partitions():
                draft.run_for_each(take, [row._asdict() for row in page])


def _take_sessions(draft: Transaction, witness: Connection, live: Collection[str]) -> None:
    backed_up = _sessions(draft.connection)
    present = {name: row for name, row in _sessions(witness).items() if name in live}
    seen = {name for name, row in present.items() if _has_seen(row, backed_up.get(name))}
    ahead = {name for name in seen if _is_ahead(present[name], backed_up[name])}
    new = {name for name, row in present.items() if not _is_the_same(row, backed_up.get(name))}

    merged = []
    for name, row in present.items():
        old = backed_up.get(name, row)
        # No number may come twice, or a process that is still open would trust its old caches.
        highest = {column: max(getattr(row, column), getattr(old, column)) for column in _COUNTERS}
        merged.append((row if name in seen else old)._asdict() | highest)
    draft.run_for_each(_replacing(schema.sessions), merged)

    believed = ahead | new
    for table in _PENDING:
        # Where neither is ahead, a row that only one of them has was deleted by the other.
        in_backup = set(map(tuple, draft.run(select(*table.primary_key))))
        rows = [
            row._asdict()
            for row in witness.execute(select(table))
            if row.session_id in believed
            or (row.session_id in seen and (row.session_id, row.seq) in in_backup)
        ]
        _drop(draft, [table], seen)
        draft.run_for_each(_replacing(table), rows)


def _start_afresh(draft: Transaction) -> None:
    """Fail whatever is in flight, and make due whoever has something queued."""
    for name in draft.run(select(_session.id).where(_session.lease_token.is_not(None))).all():
        outbox.mark_maybe_sent(draft, name.id)
    inbox, unsent = schema.inbox.c, schema.outbox.c
    waiting = exists().where(inbox.session_id == _session.id, inbox.set_aside_at.is_(None))
    queued = waiting | exists().where(unsent.session_id == _session.id)
    draft.run(
        update(schema.sessions).values(
            revision=_session.revision + 1,
            lease_token=None,
            lease_until=None,
            upkeep_until=0,
            due_at=case((queued, draft.now)),
        )
    )
    draft.run(delete(schema.roles))
    # The room has been told, or has moved on.
    draft.run(update(schema.rooms).values(say_at=None))


def _drop(draft: Transaction, tables: Sequence[Table], ids: Collection[str]) -> Counter[str]:
    dropped: Counter[str] = Counter()
    names = list(ids)
    for table in tables:
        owner = _session.id if table is schema.sessions else table.c.session_id
        for start in range(0, len(names), _PAGE):
            statement = delete(table).where(owner.in_(names[start : start + _PAGE]))
            dropped[table.name] += draft.run(statement).rowcount
    return dropped


def _replacing(table: Table) -> Prepared:
    return upsert.overwriting(table, *(c.name for c in table.c if not c.primary_key))
