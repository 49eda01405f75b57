"""The week or month that a question asks about. Its summary is found by that alone."""

import re
from datetime import date
from zoneinfo import ZoneInfo

from gateway.memory.search.dates import MONTHS, possible_ranges
from gateway.memory.search.terms import fold
from gateway.text.days import day_of
from sessionstore.periods import SPANS, Period

_SHORT_QUESTION = 10
_YEARS = 2


def periods_named(question: str, now: float, zone: ZoneInfo) -> list[Period]:
    """Each reading, latest first: "in March" may be any year's."""
    ranges = possible_ranges(question, now, zone)
    if not ranges and (month := _month_in(question)):
        ranges = possible_ranges(month, now, zone)
    days = [(day_of(start, zone), day_of(end, zone)) for start, end in ranges[:_YEARS]]
    around = ((Period.around(span, first), first, end) for first, end in days for span in SPANS)
    return [period for period, first, end in around if (period.start, period.end) == (first, end)]


def labelled(label: str) -> Period | None:
    """The reverse of `Period.label`."""
    try:
        if re.fullmatch(r"\d{4}-[Ww]\d\d", label):
            return Period("week", date.fromisoformat(label.upper()))
        return Period("month", date.fromisoformat(f"{label}-01"))
    except ValueError:
        return None


def _month_in(question: str) -> str:
    """Ranking takes a bare "June" for a person. Here a wrong guess costs only one excerpt."""
    words = re.findall(r"\w+", question[:200])
    for place, word in enumerate(words if len(words) <= _SHORT_QUESTION else ()):
        if MONTHS.find(fold(word)) and (len(word) > 3 or (place and word.istitle())):
            return f"in {word}"
    return ""
