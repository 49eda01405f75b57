"""Vectors for the bot's replies, at a hundredth of the model's cost.

Replies are most of what is stored. So the model sees each token once, alone, and a passage is the
sum of its tokens' vectors. That lies near enough to the model's own vector to be searched with a
real one. docs/measurements.md says what it loses.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from gateway.memory.search.embedding import Vectors, normalised
from gateway.memory.search.tokens import Tokenize

# BERT's English vocabulary lists marks and letters, and then words from the most frequent down.
_FIRST_WORD, _VOCABULARY = 1996, 30_522
_SAMPLE = 256
# Lone tokens share much that says nothing about any of them.
_SHARED_DIRECTIONS = 16
# A passage is also about what its whole reply is about.
_SHARE_OF_WHOLE = 0.5
_TOKENS_AT_ONCE = 64

Passage = list[int]
"""Its distinct tokens."""


class Estimator:
    """For the default model, on whose vocabulary it relies. Threads may share one."""

    def __init__(
        self, tokenize: Tokenize, run: Callable[[list[list[int]]], Vectors], dimensions: int
    ) -> None:
        self._tokenize = tokenize
        self._run = run
        self._start, self._end = tokenize("")
        self._codes = np.zeros((_VOCABULARY, dimensions), np.int8)
        self._scales = np.zeros(_VOCABULARY, np.float32)
        self._known = {self._start, self._end}
        self._learning = threading.Lock()

    def read(self, passages: Sequence[str]) -> list[Passage]:
        return [list(set(self._tokenize(text))) for text in passages]

    def unknown(self, passages: Sequence[Passage]) -> set[int]:
        """The tokens that `estimate` would have to put to the model."""
        return set().union(*passages) - self._known

    def estimate(self, passages: Sequence[Passage]) -> Vectors:
        """A unit vector for each passage of one reply."""
        if unknown := self.unknown(passages):
            self._learn(unknown)
        sums = [self._scales[tokens] @ self._codes[tokens] for tokens in map(np.array, passages)]
        each = normalised(np.array(sums))
        return normalised(each + _SHARE_OF_WHOLE * normalised(each.sum(axis=0, keepdims=True)))

    def _learn(self, new: Collection[int]) -> None:
        with self._learning:
            tokens = np.array(sorted(new))
            vectors = self._alone(tokens.tolist())
            vectors -= vectors @ self._shared.T @ self._shared
            rarity = np.log(np.maximum(tokens - _FIRST_WORD + 100, 2)) ** 2
            steps = np.abs(vectors).max(axis=1) / 127
            self._codes[tokens] = np.rint(vectors / steps[:, None])
            self._scales[tokens] = rarity * steps
            self._known.update(new)

    @cached_property
    def _shared(self) -> Vectors:
        common = range(_FIRST_WORD, _FIRST_WORD + _SAMPLE)
        spread = range(_FIRST_WORD, _VOCABULARY, (_VOCABULARY - _FIRST_WORD) // _SAMPLE + 1)
        sample = self._alone([*common, *spread])
        directions: Vectors = np.linalg.eigh(sample.T @ sample)[1].T[-_SHARED_DIRECTIONS:].copy()
        return directions

    def _alone(self, tokens: Sequence[int]) -> Vectors:
        rows = [[self._start, token, self._end] for token in tokens]
        starts = range(0, len(rows), _TOKENS_AT_ONCE)
        return np.concatenate([self._run(rows[at : at + _TOKENS_AT_ONCE]) for at in starts])
