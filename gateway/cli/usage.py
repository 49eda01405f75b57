"""`chatkeep usage`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.running import note, print_json, print_table, run_on_store
from gateway.text.strings import counted, dollars, one_line

if TYPE_CHECKING:
    from gateway.people.costs import Amount, PersonCost, Report
    from gateway.settings import Settings
    from sessionstore.accounts.usage import Spent
    from sessionstore.store import Store

_PEOPLE = 20


def usage(
    days: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many UTC days, today included.")
    ] = 30,
    until: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="The last day, in place of today."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what was spent, by person, room, model, work and day."""
    from gateway.people import costs
    from sessionstore.accounts.usage import spent

    async def show(store: "Store", settings: "Settings") -> None:
        span = costs.period(store.clock(), days, until=until.date() if until else None)
        report = await store.read(costs.report, span)
        people, total = await store.read(costs.ranking, span, 0, None if as_json else _PEOPLE)
        if as_json:
            listed = [person.model_dump() for person in people]
            print_json(report.model_dump(mode="json") | {"people": listed})
        else:
            _print(report, people, total)
        for remark in _remarks(report, await store.read(spent), settings):
            note(remark)

    run_on_store(show)


def _print(report: "Report", people: Sequence["PersonCost"], total: int) -> None:
    month = report.month
    print(f"{report.since} to {report.until}, UTC: {report.money}, {report.tokens:,} tokens.")
    projection = f" Projected: {dollars(month.projected_usd)}." if month.projected_usd else ""
    print(f"This month so far: {month.money}.{projection}")
    _table(["Person", "Name"], (([p.user or "?", one_line(p.name, 60)], p) for p in people))
    if total > len(people):
        print(f" and {total - len(people):,} more, whom --json lists")
    _table(["Room", "Title"], (([r.room, one_line(r.title, 60)], r) for r in report.rooms))
    _table(["Model"], (([each.model], each) for each in report.models))
    _table(["Work"], (([each.work], each) for each in report.work))
    _table(["Day"], (([str(each.day)], each) for each in report.days if each.tokens))


def _table(headings: Sequence[str], rows: Iterable[tuple[list[str], "Amount"]]) -> None:
    if cells := [[*names, f"{amount.tokens:,}", amount.money] for names, amount in rows]:
        print(flush=True)
        print_table([*headings, "Tokens", "Cost"], cells)


def _remarks(report: "Report", today: "Spent", settings: "Settings") -> Iterable[str]:
    from gateway.model import budgets, pricing

    for unit, share in budgets.bot_shares(today, settings).items():
        if share >= budgets.WARN_AT:
            yield f"The bot has used {budgets.percent(share)}% of today's budget in {unit}."
    for model in pricing.unpriced(settings):
        yield f"{model} is unpriced: {pricing.remedy(model)}."
    if report.unitemised_tokens:
        yield f"From before money was counted: {counted(report.unitemised_tokens, 'token')}."
    if others := pricing.not_counted(settings):
        yield f"Not counted: {' and '.join(others)}."
