"""Tokens and money spent on each UTC day. Kept under keyed hashes, so erasure resets no budget."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zlib import crc32

from sqlalchemy import ColumnElement, ScalarSelect, bindparam, func, literal_column, select

from sessionstore import schema, sessions
from sessionstore.schema import access, usage
from sessionstore.sql import upsert
from sessionstore.sql.prepared import Prepared
from sessionstore.transaction import Transaction

EVERYONE = tuple(f"*{shard}" for shard in ["", *range(32)])
"""The rows whose sum is the whole bot's. With only one, every reply would wait for its lock."""
DOLLAR = 10**9
"""Money is counted in whole billionths, so that sums are exact."""


@dataclass(frozen=True)
class Spent:
    """Today's tokens and money. A person's figures cover all their linked accounts."""

    chat: int
    background: int
    everyone: int
    own_limit: int | None
    """The lowest budget that an admin gave any of their accounts."""
    person_usd: float = 0
    everyone_usd: float = 0
    warned: bool = False
    """The person has been told that their budget is running out."""

    @property
    def person(self) -> int:
        return self.chat + self.background


_add = upsert.adding(usage, "chat", "background", "priced", "nanodollars", "warnings")
_today = usage.c.day == bindparam("today")
_is_of_everyone = usage.c.sender_hash.in_([literal_column(f"'{name}'") for name in EVERYONE])
_senders = select(schema.sessions.c.sender_hash)


def _of_everyone(amount: ColumnElement[int]) -> ScalarSelect[int]:
    return select(func.sum(amount)).where(_today, _is_of_everyone).scalar_subquery()


# 0 is no limit, so it counts only where no account has another.
_strictest = func.coalesce(
    func.min(func.nullif(access.c.daily_tokens, 0)), func.max(access.c.daily_tokens)
)
_spent = Prepared(
    select(
        *(func.sum(usage.c[name]) for name in ("chat", "background", "nanodollars", "warnings")),
        _of_everyone(usage.c.chat + usage.c.background).correlate(None),
        _of_everyone(usage.c.nanodollars).correlate(None),
        select(_strictest)
        .where(access.c.sender_hash.in_(_senders.where(sessions.same_person)))
        .scalar_subquery(),
    ).where(_today, usage.c.sender_hash.in_(_senders.where(sessions.same_person)))
)


def day_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()


def payers(sender_hash: str | None, room: str | None) -> list[str]:
    """A room has no budget. Its rows only show what was spent there."""
    share = EVERYONE[crc32((sender_hash or room or "").encode()) % len(EVERYONE)]
    return [payer for payer in (sender_hash, room, share) if payer]


def charge(
    tx: Transaction,
    sender_hash: str | None,
    *,
    chat: int = 0,
    background: int = 0,
    room: str | None = None,
    priced: int = 0,
    nanodollars: int = 0,
    warned: bool = False,
) -> None:
    """Without a sender, only the whole bot pays. Call it last: it locks a row that others share.

    `priced` says how many of the tokens the money is for.
    """
    if chat or background:
        amounts = {
            "day": day_of(tx.now),
            "chat": chat,
            "background": background,
            "priced": priced,
            "nanodollars": nanodollars,
            "warnings": int(warned),
        }
        rows = [{"sender_hash": payer, **amounts} for payer in payers(sender_hash, room)]
        tx.run_for_each(_add, rows)


def spent(tx: Transaction, session_id: str = "") -> Spent:
    """Without a session, only the figures of the whole bot."""
    *sums, own = tx.run(_spent, session=session_id, today=day_of(tx.now)).first()
    chat, background, money, warnings, everyone, all_money = (int(each or 0) for each in sums)
    return Spent(chat, background, everyone, own, money / DOLLAR, all_money / DOLLAR, warnings > 0)
