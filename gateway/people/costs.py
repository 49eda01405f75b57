"""What was spent, by day, person, room, model and work: one account for every place that shows it.

The fields' docstrings are their descriptions in the admin API.
"""

import calendar
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from gateway.errors import BadInput
from gateway.text.strings import counted, dollars
from sessionstore.accounts import listings, spending
from sessionstore.accounts.spending import Item, Span, Sum
from sessionstore.accounts.usage import DOLLAR, EVERYONE
from sessionstore.erasure.retention import STATISTICS_DAYS
from sessionstore.rooms import rooms
from sessionstore.transaction import DAY, Transaction

USUAL_DAYS = 30
_DAYS_FOR_THE_RATE = 7
_PROFILES_AT_ONCE = 1000


class Amount(BaseModel, frozen=True, use_attribute_docstrings=True):
    usd: float | None
    """Of the tokens that have a price. Null where none has."""
    tokens: int
    unpriced_tokens: int
    """Those of a model with no known price, or from before chatkeep counted money."""

    @classmethod
    def of(cls, *sums: Sum, **more: Any) -> Self:
        tokens, priced, nanodollars = map(sum, zip(Sum(), *sums, strict=True))
        usd = None if tokens and not priced else nanodollars / DOLLAR
        return cls(usd=usd, tokens=tokens, unpriced_tokens=tokens - priced, **more)

    @property
    def money(self) -> str:
        """In words. What has no price is never passed off as free."""
        if self.usd is None:
            return "unpriced"
        rest = f" + {counted(self.unpriced_tokens, 'unpriced token')}"
        return dollars(self.usd) + (rest if self.unpriced_tokens else "")


class DayCost(Amount, frozen=True):
    day: date


class PersonCost(Amount, frozen=True):
    user: str | None
    """One of the person's linked accounts, which count together. Null if its key is missing."""
    name: str


class RoomCost(Amount, frozen=True):
    room: str
    title: str


class ModelCost(Amount, frozen=True):
    model: str
    tokens_by_kind: dict[str, int]
    searches: int
    """Of the web. Their price is part of `usd`."""


class WorkCost(Amount, frozen=True):
    work: str


class Month(Amount, frozen=True):
    projected_usd: float | None
    """By the month's end, at the rate of the last seven days. Null if nothing has a price."""


class Report(Amount, frozen=True):
    since: date
    until: date
    days: list[DayCost]
    models: list[ModelCost]
    """Dearest first, as are work and rooms."""
    work: list[WorkCost]
    unitemised_tokens: int
    """From before chatkeep counted money, and so under no model or work."""
    rooms: list[RoomCost]
    """Only in the report on the whole bot. What a member spends there is also theirs."""
    month: Month
    """The present UTC month so far, whatever the period."""


A = TypeVar("A", bound=Amount)


def period(
    now: float, days: int = USUAL_DAYS, since: date | None = None, until: date | None = None
) -> Span:
    """`days` counts back from `until`, unless `since` is given. Cut to the days that are kept."""
    today = _today(now)
    oldest, last = today - timedelta(STATISTICS_DAYS), until or today
    if last < oldest:
        raise BadInput(f"usage is kept for {STATISTICS_DAYS} days, so it begins on {oldest}")
    first = since or last - timedelta(min(days, (last - oldest).days + 1) - 1)
    if first > today:
        raise BadInput(f"that period is yet to come: in UTC, today is {today}")
    if first > last:
        raise BadInput("the period's first day must not be after its last")
    return Span(max(first, oldest), min(last, today))


def report(tx: Transaction, span: Span, payers: Collection[str] | None = None) -> Report:
    """On the whole bot, unless `payers` are the hashes of a person's accounts, or a room's id."""
    whose = EVERYONE if payers is None else payers
    kept = spending.by_day(tx, whose, period(tx.now, STATISTICS_DAYS + 1))
    days = {day: kept.get(day, Sum()) for day in span.days}
    items = spending.items(tx, whose, span)
    return Report.of(
        *days.values(),
        since=span.since,
        until=span.until,
        days=[DayCost.of(spent, day=day) for day, spent in days.items()],
        models=_dearest_first(
            ModelCost.of(
                *(item.sum for item in some),
                model=model,
                tokens_by_kind=_by_kind(some),
                searches=sum(item.searches for item in some),
            )
            for model, some in _grouped(items, lambda item: item.model).items()
        ),
        work=_dearest_first(
            WorkCost.of(*(item.sum for item in some), work=work)
            for work, some in _grouped(items, lambda item: item.work).items()
        ),
        # On PostgreSQL, a reply can be committed between the two queries.
        unitemised_tokens=max(
            sum(day.tokens for day in days.values()) - sum(item.sum.tokens for item in items), 0
        ),
        rooms=_rooms(tx, span) if payers is None else [],
        month=_month(kept, tx.now),
    )


def ranking(
    tx: Transaction, span: Span, offset: int = 0, limit: int | None = None
) -> tuple[list[PersonCost], int]:
    """Dearest first, and how many there are in all. Erased people count only in the bot's sums."""
    ranked, total = spending.ranking(tx, span, offset, limit)
    ids, names = list(ranked), {}
    for start in range(0, len(ids), _PROFILES_AT_ONCE):
        for session in listings.by_id(tx, ids[start : start + _PROFILES_AT_ONCE]).values():
            names[session.id] = {"user": session.profile.user, "name": session.profile.name}
    unknown = {"user": None, "name": ""}
    return [PersonCost.of(ranked[each], **names.get(each, unknown)) for each in ids], total


def _rooms(tx: Transaction, span: Span) -> list[RoomCost]:
    known = {room.id: room for room in rooms.every(tx)}
    return _dearest_first(
        RoomCost.of(spent, room=known[name].key, title=known[name].title)
        for name, spent in spending.by_payer(tx, known, span).items()
    )


def _month(kept: Mapping[date, Sum], now: float) -> Month:
    today = _today(now)
    so_far = Amount.of(*(spent for day, spent in kept.items() if day >= today.replace(day=1)))
    if not (priced := [day for day, spent in kept.items() if spent.priced]):
        return Month(**dict(so_far), projected_usd=None)
    # Days before the first with a price say nothing of the rate.
    first = max(min(priced), today - timedelta(_DAYS_FOR_THE_RATE))
    of_today = now % DAY / DAY
    recent = sum(spent.nanodollars for day, spent in kept.items() if day >= first) / DOLLAR
    # A first busy hour is not taken for every hour.
    rate = recent / max((today - first).days + of_today, 1)
    days_left = calendar.monthrange(today.year, today.month)[1] - today.day + 1 - of_today
    projected = None if so_far.usd is None else round(so_far.usd + rate * days_left, 6)
    return Month(**dict(so_far), projected_usd=projected)


def _today(now: float) -> date:
    return datetime.fromtimestamp(now, UTC).date()


def _grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _by_kind(items: Iterable[Item]) -> dict[str, int]:
    tokens: Counter[str] = Counter()
    for item in items:
        tokens.update(item.tokens)
    return tokens


def _dearest_first(amounts: Iterable[A]) -> list[A]:
    return sorted(amounts, key=lambda amount: (amount.usd or 0, amount.tokens), reverse=True)
