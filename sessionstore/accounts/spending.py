"""Sums over `usage` and `costs`, for a span. A payer is a sender's hash, a room or everyone."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Table, cast, func, select

from sessionstore import schema, sessions
from sessionstore.accounts.costs import KINDS
from sessionstore.schema import costs, usage
from sessionstore.transaction import Transaction


@dataclass(frozen=True)
class Span:
    """UTC days, with both ends."""

    since: date
    until: date

    @property
    def days(self) -> list[date]:
        return [self.since + timedelta(n) for n in range((self.until - self.since).days + 1)]


class Sum(NamedTuple):
    tokens: int = 0
    priced: int = 0
    """How many of the tokens the money is for."""
    nanodollars: int = 0


class Item(NamedTuple):
    model: str
    work: str
    sum: Sum
    tokens: dict[str, int]
    """By kind."""
    searches: int


def _sum(amount: ColumnElement[Any]) -> ColumnElement[int]:
    # PostgreSQL would make it a decimal.
    return cast(func.sum(amount), BigInteger)


_SUMS = (
    _sum(usage.c.chat + usage.c.background).label("tokens"),
    _sum(usage.c.priced).label("priced"),
    _sum(usage.c.nanodollars).label("nanodollars"),
)


def by_day(tx: Transaction, payers: Collection[str], span: Span) -> dict[date, Sum]:
    query = select(usage.c.day, *_SUMS).where(*_of(usage, payers, span)).group_by(usage.c.day)
    return {date.fromisoformat(day): Sum(*sums) for day, *sums in tx.run(query)}


def by_payer(tx: Transaction, payers: Collection[str], span: Span) -> dict[str, Sum]:
    query = select(usage.c.sender_hash, *_SUMS).where(*_of(usage, payers, span))
    return {payer: Sum(*sums) for payer, *sums in tx.run(query.group_by(usage.c.sender_hash))}


def items(tx: Transaction, payers: Collection[str], span: Span) -> list[Item]:
    """One for each model and kind of work."""
    sums = (_sum(costs.c[name]) for name in ("priced", "nanodollars", "searches", *KINDS))
    query = select(costs.c.model, costs.c.work, *sums).where(*_of(costs, payers, span))
    found = []
    for model, work, priced, money, searches, *tokens in tx.run(
        query.group_by(costs.c.model, costs.c.work)
    ):
        by_kind = dict(zip(KINDS, tokens, strict=True))
        found.append(Item(model, work, Sum(sum(tokens), priced, money), by_kind, searches))
    return found


def ranking(
    tx: Transaction, span: Span, offset: int = 0, limit: int | None = None
) -> tuple[dict[str, Sum], int]:
    """People, dearest first, each under one of their sessions; and how many there are in all."""
    session = schema.sessions.c
    # Added up first, so that a session is looked up once and not for each of its days.
    senders = (
        select(usage.c.sender_hash, *_SUMS)
        .where(_within(usage, span))
        .group_by(usage.c.sender_hash)
        .subquery()
    )
    first, (tokens, priced, money) = func.min(session.id), (_sum(senders.c[s]) for s in Sum._fields)
    people = (
        select(first, tokens, priced, money, func.count().over())
        .join_from(senders, schema.sessions, session.sender_hash == senders.c.sender_hash)
        .where(sessions.live)
        .group_by(session.person_id)
        .order_by(money.desc(), tokens.desc(), first)
    )
    rows = tx.run(people.offset(offset).limit(limit)).all()
    # Past the end, no row carries the count.
    counted = rows or (tx.run(people.limit(1)).all() if offset else ())
    return {row[0]: Sum(*row[1:4]) for row in rows}, counted[0][4] if counted else 0


def _within(table: Table, span: Span) -> ColumnElement[bool]:
    return table.c.day.between(span.since.isoformat(), span.until.isoformat())


def _of(table: Table, payers: Collection[str], span: Span) -> list[ColumnElement[bool]]:
    return [table.c.sender_hash.in_(payers), _within(table, span)]
