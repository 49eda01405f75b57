"""The day that a statement refers to, counted from the day on which it was made."""

from datetime import date, timedelta

import regex

_OFFSETS = {
    -2: "the day before yesterday",
    2: "the day after tomorrow",
    -1: "yesterday|last night",
    1: "tomorrow",
    0: "today|tonight|this (?:morning|afternoon|evening)",
}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
WEEKDAY = "|".join(_WEEKDAYS)

_AGO = regex.compile(rf"(?<!half )\b(\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week)s? ago\b")
_NAMED_DAY = regex.compile(rf"\b(last|on|this|next) ({WEEKDAY})\b(?!,? (?:the )?\d| \w+ \d)")


def day_meant(text: str, said_on: date, *, is_past: bool) -> date | None:
    """None unless the words pick out one day: "last week" and "next Friday" do not."""
    text = text.lower()
    for offset, words in _OFFSETS.items():
        if regex.search(rf"\b(?:{words})\b", text):
            return said_on + timedelta(offset)
    if ago := _AGO.search(text):
        count = int(ago[1]) if ago[1].isdigit() else _COUNTS.index(ago[1]) + 1
        return said_on - timedelta(count * (7 if ago[2] == "week" else 1))
    if (named := _NAMED_DAY.search(text)) and named[1] != "next":
        ahead = (_WEEKDAYS.index(named[2]) - said_on.weekday()) % 7
        return said_on + timedelta(ahead - 7 if is_past or named[1] == "last" else ahead or 7)
    return None
