"""BM25 at three widths: a turn, the turns around it, and its whole sitting."""

from collections.abc import Iterable

import numpy as np

from gateway.memory.search.timeline import UNSEEN, Places, Scores, Timeline

_K1 = 1.2
_B = 0.75
# How much a word counts for the turns this far after it. Answers follow what they answer, so a
# word reaches further forward than back.
_OFFSETS, _SHARES = np.array([-2, -1, 0, 1, 2]), np.array([0.125, 0.25, 1, 0.5, 0.25])
# A pasted page has hundreds of terms. Its rarest say what it is about, at a bounded cost.
_MOST_TERMS = 24


class Keywords:
    """Every occurrence, on a timeline, of a query's terms."""

    def __init__(self, timeline: Timeline, terms: Iterable[str]) -> None:
        corpus = timeline.corpus
        owners = corpus.passages["document"]
        found = []
        for term in dict.fromkeys(terms):
            if term in corpus.postings:
                passages = np.array(corpus.postings[term])
                passages = passages[timeline.places[owners[passages]] != UNSEEN]
                if len(passages):
                    found.append(passages)
        found = sorted(found, key=len)[:_MOST_TERMS]

        self._timeline = timeline
        self._lengths = timeline["terms"]
        self._passages = np.concatenate(found) if found else np.empty(0, np.int32)
        self._terms = np.arange(len(found)).repeat([len(passages) for passages in found])
        self._places = timeline.places[owners[self._passages]]

    def __bool__(self) -> bool:
        return len(self._places) > 0

    def by_turn(self) -> Scores:
        return _bm25(self._terms, self._places, self._lengths)

    def by_sitting(self) -> Scores:
        sittings = self._timeline.sittings
        lengths = np.bincount(sittings, self._lengths)
        return _bm25(self._terms, sittings[self._places], lengths)[sittings]


def _bm25(terms: Places, units: Places, lengths: Scores) -> Scores:
    pairs, counts = np.unique(terms * len(lengths) + units, return_counts=True)
    terms, units = np.divmod(pairs, len(lengths))
    holders = np.bincount(terms)
    rarity = np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5))
    damping = _K1 * (1 - _B + _B * lengths[units] * (len(lengths) / lengths.sum()))
    return np.bincount(units, rarity[terms] * counts / (counts + damping), len(lengths))
