"""Geometry for the overview's charts.

Positions are percentages, so that a chart stretches to any width while its labels keep their size.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from gateway.admin.overview import Activity, Figures
from gateway.admin.page import wording

_LABELS = {"day": ("%H:%M", 6), "week": ("%a", 4), "month": ("%d %b", 7)}
"""How a time is written under the axis, and how many steps apart."""


@dataclass(frozen=True)
class Mark:
    x: float
    y: float | None
    """From the top. None where nothing was measured."""
    title: str
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    headline: str
    note: str
    form: Literal["bars", "line"]
    scale: tuple[str, str, str]
    """From the top down."""
    marks: list[Mark]

    @property
    def empty(self) -> bool:
        nothing = 100 if self.form == "bars" else None
        return all(mark.y == nothing for mark in self.marks)


def of(activity: Activity, zone: ZoneInfo) -> list[Chart]:
    total = activity.total
    pattern, every = _LABELS[activity.period]
    # The middle of a day has the right date even after the clocks have changed.
    nudge = timedelta(hours=12 if activity.period == "month" else 0)
    times = [(step.since + nudge).astimezone(zone) for step in activity.steps]

    def chart(
        title: str,
        note: str,
        form: Literal["bars", "line"],
        measure: Callable[[Figures], float | None],
        show: Callable[[float], str],
        top: float | None = None,
    ) -> Chart:
        def shown(value: float | None) -> str:
            return "–" if value is None else show(value)

        values = [measure(step) for step in activity.steps]
        top = top or ceiling(max(value or 0 for value in values), whole=form == "bars")
        marks = [
            Mark(
                x=round((number + 0.5) / len(values) * 100, 2),
                y=None if value is None else round(100 - value / top * 100, 2),
                title=f"{time:%a %d %b}{'' if nudge else f', {time:%H:%M}'}: {shown(value)}",
                label=f"{time:{pattern}}" if number % every == every // 2 else "",
            )
            for number, (time, value) in enumerate(zip(times, values, strict=True))
        ]
        return Chart(
            title, shown(measure(total)), note, form, (show(top), show(top / 2), "0"), marks
        )

    compact = wording.compact
    split = f"{compact(total.input_tokens)} in, {compact(total.output_tokens)} out"
    return [
        chart("Messages", "received", "bars", lambda f: f.messages, compact),
        chart("Reply time", "on average", "line", lambda f: f.reply_seconds, wording.duration),
        chart("Tokens", split, "bars", lambda f: f.input_tokens + f.output_tokens, compact),
        chart(
            "Cache hits", "of input tokens", "line", lambda f: f.cache_hit_rate, wording.percent, 1
        ),
    ]


def ceiling(highest: float, *, whole: bool) -> float:
    """A round number at or above `highest`, whose half is round too."""
    highest = max(highest, 2 if whole else 0.1)
    magnitude = 10.0 ** math.floor(math.log10(highest))
    tops = [round(step * magnitude, 6) for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10)]
    return next(top for top in tops if top >= highest and not (whole and top % 2))
