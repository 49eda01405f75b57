"""Telling whether a text gives away something that is to be forgotten.

It errs towards removing a reply too many: a reply can be asked for again, and a secret cannot be
taken back.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import Self

from gateway.memory.learning import names_in
from gateway.memory.search.terms import terms


@dataclass(frozen=True)
class Secret:
    words: frozenset[str]
    telling: frozenset[str]
    """The words that the person never used about anything else."""
    marked: frozenset[str]
    """Those of them that are names or numbers, of which one is enough."""

    @classmethod
    def of(cls, text: str) -> Self:
        words = frozenset(terms(text))
        numbers = {word for word in words if len(word) > 2 and any(map(str.isdigit, word))}
        return cls(words, words, frozenset(numbers.union(*map(terms, names_in(text)))))

    def among(self, other_messages: Iterable[Set[str]]) -> Self:
        """With the words that the person also used elsewhere counted as ordinary."""
        ordinary = set().union(*(self.words & words for words in other_messages))
        return type(self)(self.words, self.telling - ordinary, self.marked - ordinary)

    def restated_by(self, words: Set[str]) -> bool:
        return bool(self.words) and self.words <= words

    def echoed_by(self, words: Set[str], asked: Set[str] = frozenset()) -> bool:
        """`asked` is the question that the text answers, which may hold the rest of the secret."""
        if self.restated_by(words) or self.marked & words:
            return True
        if self.telling & words and len(self.words & (words | asked)) >= len(self.words) / 2:
            return True
        # "Where do I work?" "At Birch."
        return bool(asked) and self.restated_by(words | asked) and not self.restated_by(asked)
