"""Money as an admin meets it: what was spent on what, who spent most, and the prices in force."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from gateway import userkeys
from gateway.admin.auth import Admin
from gateway.admin.shapes import PAGE_SIZE, Limit, Offset, Page, Shape
from gateway.errors import BadInput
from gateway.model import budgets, pricing
from gateway.people import costs, rooms
from gateway.people.access import known
from gateway.settings import prices
from sessionstore import sessions
from sessionstore.accounts import usage
from sessionstore.accounts.spending import Span
from sessionstore.transaction import Transaction

router = APIRouter(tags=["Costs"])


class DailyBudget(Shape, frozen=True):
    unit: budgets.Unit
    used: float
    limit: float
    share: float
    """From 0.8 on it is running out, and from 1 on it is spent."""


class Tariff(Shape, frozen=True):
    as_of: date
    """The date of the built-in prices."""
    models: dict[str, prices.Price | None]
    """Dollars for a million tokens of each model in use. Null for one that has no price."""
    not_counted: list[str]
    """Services in use whose charges are in no sum."""


async def _period(
    admin: Admin,
    days: Annotated[int, Query(ge=1, description="How many UTC days, up to `until`.")] = 30,
    since: Annotated[date | None, Query(description="The first day, in place of `days`.")] = None,
    until: Annotated[date | None, Query(description="The last day. By default today.")] = None,
) -> Span:
    return costs.period(admin.store.clock(), days, since, until)


Chosen = Annotated[Span, Depends(_period)]


@router.get("/usage")
async def get_usage(
    admin: Admin,
    period: Chosen,
    user: Annotated[str, Query(description="Only this person, with linked accounts.")] = "",
    room: Annotated[str, Query(description="Only this room.")] = "",
) -> costs.Report:
    """Dollars and tokens by day, model, work and room, with the month's projection."""
    if user and room:
        raise BadInput("name a user or a room, and not both")

    def read(tx: Transaction) -> costs.Report:
        if user:
            session = known(tx, userkeys.parse(user, any_platform=True))
            accounts = sessions.linked(tx, session.id)
            return costs.report(tx, period, [account.sender_hash for account in accounts])
        return costs.report(tx, period, [rooms.known(tx, room).id] if room else None)

    return await admin.store.read(read)


@router.get("/usage/people")
async def rank_people(
    admin: Admin, period: Chosen, offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> Page[costs.PersonCost]:
    """Who spent most in a period, the dearest first."""
    found, total = await admin.store.read(costs.ranking, period, offset, limit)
    return Page(items=found, total=total, offset=offset, limit=limit)


@router.get("/usage/budgets")
async def list_budgets(admin: Admin) -> list[DailyBudget]:
    """How much is used today of each budget that the whole bot has."""
    spent, settings = await admin.store.read(usage.spent), admin.core.settings
    figures = {
        "tokens": (spent.everyone, settings.daily_tokens),
        "dollars": (spent.everyone_usd, settings.daily_usd),
    }
    return [
        DailyBudget(unit=unit, used=figures[unit][0], limit=figures[unit][1], share=share)
        for unit, share in budgets.bot_shares(spent, settings).items()
    ]


@router.get("/prices")
async def get_prices(admin: Admin) -> Tariff:
    """The prices at which calls are counted now."""
    settings = admin.core.settings
    return Tariff(
        as_of=prices.AS_OF,
        models=pricing.in_use(settings),
        not_counted=pricing.not_counted(settings),
    )
