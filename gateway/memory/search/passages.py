"""Long texts, cut into passages that can be ranked and quoted on their own.

Stored vectors are matched to passages by position, so a change to where texts are cut calls for
embedding them again.
"""

import math
import re

PASSAGE_BYTES = 480

# From the best place to cut to the worst: a paragraph, a line, a sentence, a clause, a word.
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n\s*\n",
        r"(?<!:)\n",
        r"(?<!\d)[.!?…][\"'”’)*]*\s|[。！？]",
        r"[,;:]\s|[，、；]",
        r"\s",
    )
]
_VISIBLE = re.compile(r"\S")


def spans(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each passage, in order. There is always at least one.

    A text that fits one passage is returned whole. Otherwise only white space is left out.
    """
    if _size(text) <= PASSAGE_BYTES:
        return [(0, len(text))]
    found = []
    stop = len(text.rstrip())
    end = 0
    while visible := _VISIBLE.search(text, end):
        start = visible.start()
        end = _cut(text, start, stop)
        found.append((start, start + len(text[start:end].rstrip())))
    return found or [(0, 0)]


def passages_of(text: str) -> list[str]:
    return [text[start:end] for start, end in spans(text)]


def _cut(text: str, start: int, stop: int) -> int:
    """Where the passage that begins at `start` should end."""
    room = _fitting(text[start : min(stop, start + PASSAGE_BYTES)])
    if start + room == stop:
        return stop
    # A scrap says nothing by itself, so neither this passage nor the rest may be one.
    least = math.ceil(room / 3)
    earliest, latest = start + least, min(start + room, stop - least)
    for pattern in _BREAKS:
        if breaks := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            return breaks[-1]
    return latest


def _fitting(text: str) -> int:
    """How many of the first characters fit a passage."""
    return len(text.encode(errors="replace")[:PASSAGE_BYTES].decode(errors="ignore"))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
