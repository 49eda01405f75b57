"""The days that a question names, on the asker's calendar.

Memory holds only the past, so "Friday" and "in March" mean ones that have already begun.
"""

import re
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from gateway.memory.search import date_words as words
from gateway.memory.search.date_words import Unit
from gateway.memory.search.terms import fold

Range = tuple[float, float]
_Days = tuple[date, date]

_YEARS_BACK = 10
_LENGTHS: dict[Unit, relativedelta] = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "weekend": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}

_MONTH = rf"(?P<month>{words.MONTHS.pattern})\b"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|-?го|\.)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_OF_YEAR = rf"\.?,? ?(?:of |del? )?{_YEAR}"
_COUNT = rf"(?P<count>\d{{1,3}}|{words.NUMBERS.pattern})"
_UNIT = rf"(?P<unit>{words.UNITS.pattern})"

# The most precise spellings come first, and the first that matches is used.
_CALENDAR = [
    re.compile(pattern)
    for pattern in (
        rf"\b{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)",
        rf"\b(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"(?:{_YEAR}年)?(?P<month>\d\d?|十[一二]|[一二三四五六七八九十])月(?:{_DAY}[日号])?",
        rf"\b{_DAY} (?:of |de )?{_MONTH}(?:{_OF_YEAR})?",
        rf"\b{_MONTH}\.? (?:the )?{_DAY}\b(?:{_OF_YEAR})?",
        rf"\b{_MONTH}{_OF_YEAR}",
        # Alone, "May", "June" and "Julio" are as likely to be a verb or a person.
        rf"\b(?:{words.BEFORE_A_MONTH})[ -]{_MONTH}(?!')",
        rf"\b(?:{words.BEFORE_A_YEAR}) {_YEAR}",
        rf"{_YEAR}年",
    )
]
_AGO = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:{_COUNT} )?{_UNIT} (?:ago|назад)\b",
        rf"\b(?:hace|vor) {_COUNT} {_UNIT}\b",
        rf"{_COUNT}[个ヶか]?{_UNIT}前",
    )
]
_LATELY = re.compile(rf"\b(?:last|past|ultim[oa]s|letzten|последние) {_COUNT} {_UNIT}\b")


def possible_ranges(question: str, now: float, zone: ZoneInfo) -> list[Range]:
    """The start and exclusive end of each reading, latest first: "in March" may be any year's."""
    text = fold(question)
    if not words.might_name_a_date(text):
        return []
    today = datetime.fromtimestamp(now, zone).date()
    readings = _on_calendar(text, today) or _from_today(text, today)
    return [(_midnight(first, zone), _midnight(end, zone)) for first, end in readings]


def _on_calendar(text: str, today: date) -> list[_Days]:
    for pattern in _CALENDAR:
        if mentions := [match.groupdict() for match in pattern.finditer(text)]:
            break
    else:
        return []
    if stated := [mention["year"] for mention in mentions if mention.get("year")]:
        return _covering(mentions, int(stated[-1]))
    if (relative := words.RELATIVE.find(text)) and relative[0] == "year":
        return _covering(mentions, today.year - relative[1])
    years = range(today.year, today.year - _YEARS_BACK, -1)
    return [days for year in years for days in _covering(mentions, year) if days[0] <= today]


def _covering(mentions: list[dict[str, str]], default_year: int) -> list[_Days]:
    """The one period that spans every date mentioned, or none if a date does not exist."""
    periods = []
    for mention in mentions:
        month, day = mention.get("month"), mention.get("day")
        try:
            first = date(int(mention.get("year") or default_year), _month(month), int(day or 1))
        except ValueError:
            return []
        periods.append(_period("day" if day else "month" if month else "year", first))
    return [(min(first for first, _ in periods), max(end for _, end in periods))]


def _from_today(text: str, today: date) -> list[_Days]:
    if match := _LATELY.search(text):
        length = _LENGTHS[words.UNITS[match["unit"]]] * _count(match["count"])
        return [(today - length, today + _LENGTHS["day"])]
    for pattern in _AGO:
        if match := pattern.search(text):
            return [_before(today, words.UNITS[match["unit"]], _count(match["count"]))]
    relative = words.RELATIVE.find(text)
    if (weekday := words.WEEKDAYS.find(text)) is not None:
        if relative and relative[0] == "week":
            monday, _ = _before(today, *relative)
            return [_period("day", monday + relativedelta(days=weekday))]
        return [_before(today, "day", (today.weekday() - weekday) % 7 or 7)]
    return [_before(today, *relative)] if relative else []


def _before(today: date, unit: Unit, count: int) -> _Days:
    return _period(unit, today - _LENGTHS[unit] * count)


def _period(unit: Unit, day: date) -> _Days:
    """The calendar day, week, month or year around a day, or the weekend that ends its week."""
    if unit == "weekend":
        saturday = day + relativedelta(days=5 - day.weekday())
        return saturday, saturday + relativedelta(days=2)
    if unit == "week":
        day -= relativedelta(days=day.weekday())
    elif unit == "month":
        day = day.replace(day=1)
    elif unit == "year":
        day = day.replace(month=1, day=1)
    return day, day + _LENGTHS[unit]


def _month(word: str | None) -> int:
    return (word and words.MONTHS.find(word)) or _count(word)


def _count(word: str | None) -> int:
    if word is None:
        return 1
    return int(word) if word.isdecimal() else words.NUMBERS[word]


def _midnight(day: date, zone: ZoneInfo) -> float:
    return datetime.combine(day, time.min, zone).timestamp()
