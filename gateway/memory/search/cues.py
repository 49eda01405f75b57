"""What a text's wording gives away, beyond its topic."""

import re
from enum import IntFlag, auto

from gateway.memory.search.terms import fold, is_question


class Trait(IntFlag):
    """What is worth knowing about a stored text once the text itself is gone."""

    ASKS = auto()
    ABOUT_SELF = auto()
    TELLS_TIME = auto()


_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b")
_TIME = re.compile(r"\b(?:yesterday|ago|last|next|tomorrow|today|recently|week|month|year)\b")
_ASKS_WHEN = re.compile(r"\b(?:when|how long|cuando|wann|когда)\b")
_REQUEST = re.compile(r"\b(?:i|me|my|you)\b")


def traits(text: str) -> int:
    folded = fold(text)
    return (
        Trait.ASKS * is_question(text)
        + Trait.ABOUT_SELF * bool(_FIRST_PERSON.search(folded))
        + Trait.TELLS_TIME * bool(_TIME.search(folded))
    )


def asks_when(question: str) -> bool:
    return bool(_ASKS_WHEN.search(fold(question)))


def is_request(question: str) -> bool:
    return bool(_REQUEST.search(fold(question)))
