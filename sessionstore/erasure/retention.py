"""Deleting what has expired. It was invisible already; this frees the bytes, a batch at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import ColumnElement, Table, delete, func, or_, select, tuple_

from sessionstore import schema, sessions
from sessionstore.accounts import usage
from sessionstore.memory.visibility import INCOGNITO, INCOGNITO_SECONDS, outlived
from sessionstore.queue import import_requests
from sessionstore.sql.database import database_now
from sessionstore.store import Store
from sessionstore.transaction import DAY, Lifetimes, Transaction

BATCH = 1000
# Telegram redelivers for a day, and Slack for minutes.
SEEN_DAYS = 7
STATISTICS_DAYS = 35


@dataclass(frozen=True)
class Limits:
    """The time and the lifetimes that one run goes by, whatever the clock does meanwhile."""

    now: float
    lifetimes: Lifetimes

    def on(self, tx: Transaction) -> Transaction:
        return replace(tx, now=min(tx.now, self.now), lifetimes=self.lifetimes)


def _expired_turns(tx: Transaction) -> ColumnElement[bool]:
    turns = schema.turns.c
    day = schema.room_days.c
    undigested = select(day.day).where(
        day.room == turns.room, day.due_at.is_not(None), day.ends_at > turns.at
    )
    undigested = undigested.where(day.starts_at <= turns.at).correlate(schema.turns)
    condensed = turns.summarise_at.is_(None) & turns.extract_at.is_(None) & ~undigested.exists()
    return or_(
        (turns.at <= tx.cutoff(tx.lifetimes.turns)) & condensed,
        turns.vector_model.is_(None)
        & (turns.audience == INCOGNITO)
        & (turns.at <= tx.now - INCOGNITO_SECONDS),
    )


def _expired_files(table: Table, tx: Transaction) -> ColumnElement[bool]:
    incognito = (table.c.audience == INCOGNITO) & (table.c.at <= tx.now - INCOGNITO_SECONDS)
    return (table.c.at <= tx.cutoff(tx.lifetimes.turns)) | incognito


def _expired_room_texts(tx: Transaction) -> ColumnElement[bool]:
    text = schema.room_texts.c
    incognito = (text.audience == INCOGNITO) & (text.at <= tx.now - INCOGNITO_SECONDS)
    return outlived(tx.cutoff(tx.lifetimes.turns), tx.cutoff(tx.lifetimes.summaries)) | incognito


def _expired_room_days(tx: Transaction) -> ColumnElement[bool]:
    day = schema.room_days.c
    return day.due_at.is_(None) & (day.ends_at <= _last_trace(tx))


def _last_trace(tx: Transaction) -> float:
    return min(tx.cutoff(tx.lifetimes.turns), tx.cutoff(tx.lifetimes.summaries))


EXPIRY: dict[Table, Callable[[Transaction], ColumnElement[bool]]] = {
    schema.turns: _expired_turns,
    schema.summaries: lambda tx: schema.summaries.c.at <= tx.cutoff(tx.lifetimes.summaries),
    schema.files: partial(_expired_files, schema.files),
    schema.file_pages: partial(_expired_files, schema.file_pages),
    schema.room_texts: _expired_room_texts,
    schema.room_days: _expired_room_days,
    schema.imports: lambda tx: schema.imports.c.at <= _last_trace(tx),
    schema.import_requests: lambda tx: (
        schema.import_requests.c.asked_at <= tx.cutoff(import_requests.LIFETIME_DAYS)
    ),
    schema.inbox: lambda tx: schema.inbox.c.set_aside_at <= tx.cutoff(tx.lifetimes.turns),
    schema.confirmations: lambda tx: schema.confirmations.c.expires_at <= tx.now,
    schema.link_codes: lambda tx: schema.link_codes.c.expires_at <= tx.now,
    schema.sign_ins: lambda tx: schema.sign_ins.c.expires_at <= tx.now,
    schema.channel_secrets: lambda tx: schema.channel_secrets.c.expires_at <= tx.now,
    schema.channel_state: lambda tx: schema.channel_state.c.expires_at <= tx.now,
    schema.invitations: lambda tx: schema.invitations.c.expires_at <= tx.now,
    schema.traces: lambda tx: schema.traces.c.expires_at <= tx.now,
    schema.seen: lambda tx: schema.seen.c.at <= tx.cutoff(SEEN_DAYS),
    schema.usage: lambda tx: schema.usage.c.day < usage.day_of(tx.cutoff(STATISTICS_DAYS)),
    schema.costs: lambda tx: schema.costs.c.day < usage.day_of(tx.cutoff(STATISTICS_DAYS)),
    schema.counters: lambda tx: schema.counters.c.hour < int(tx.now - STATISTICS_DAYS * DAY),
    schema.roles: lambda _: func.abs(schema.roles.c.until - database_now()) > DAY,
}


async def prune(store: Store, limits: Limits | None = None) -> Counter[str]:
    """Returns how many rows left each table. Take `limits` from `lifetimes.begin_run`."""
    limits = limits or Limits(store.clock(), store.lifetimes)
    pruned: Counter[str] = Counter()
    for table in EXPIRY:
        while True:
            count = await store.write(_prune_batch, table, limits)
            pruned[table.name] += count
            if count < BATCH:
                break
    return +pruned


def delete_batch(tx: Transaction, table: Table, where: ColumnElement[bool]) -> int:
    """Less than a full batch means that none are left, even if another process is deleting too."""
    some = select(*table.primary_key).where(where).limit(BATCH).with_for_update().correlate(None)
    return tx.run(delete(table).where(tuple_(*table.primary_key).in_(some))).rowcount


def idle_people(tx: Transaction) -> list[str]:
    """One session of each person who has been silent too long, on all their accounts."""
    session = schema.sessions.c
    query = (
        select(func.min(session.id))
        .where(sessions.live)
        .group_by(session.person_id)
        .having(func.max(session.active_at) <= tx.cutoff(tx.lifetimes.idle))
    )
    return list(tx.run(query).scalars())


def count_due(tx: Transaction) -> Counter[str]:
    """How many `turns`, `summaries` and idle `people` a run would delete."""
    due = Counter(people=len(idle_people(tx)))
    for table in (schema.turns, schema.summaries):
        query = select(func.count()).select_from(table).where(EXPIRY[table](tx))
        due[table.name] = tx.run(query).scalar_one()
    return due


def _prune_batch(tx: Transaction, table: Table, limits: Limits) -> int:
    return delete_batch(tx, table, EXPIRY[table](limits.on(tx)))
