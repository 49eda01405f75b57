"""How well each place on a timeline matches a text's words."""

import math
from collections.abc import Iterable

import numpy as np

from gateway.memory.search.timeline import UNSEEN, Mask, Places, Scores, Timeline

# Both are about half their textbook values. In chat, saying a word twice means little, and a longer
# turn is more often a richer one than a wordier one.
_SATURATION = 0.6
_LENGTH_PENALTY = 0.4
# What a word counts for in the turns this many steps after it. It reaches further forward than
# back, because a reply seldom repeats the words that it replies to.
_REACH = {-2: 0.125, -1: 0.25, 0: 1.0, 1: 0.5, 2: 0.25}
_STEPS, _SHARES = np.array(list(_REACH)), np.array(list(_REACH.values()))
# A pasted page has hundreds of terms. Its rarest say what it is about, at a bounded cost.
_MOST_TERMS = 16


class Keywords:
    """BM25 at three widths: a turn, the turns around it, and its whole sitting.

    About 1 is a very good match.
    """

    def __init__(self, timeline: Timeline, terms: Iterable[str], wanted: Mask) -> None:
        distinct = dict.fromkeys(terms)
        self._timeline = timeline
        self._wanted = wanted
        self._lengths = timeline["terms"]
        # These three have an entry for each occurrence.
        self._terms, self._passages, self._places = _of_the_rarest(timeline, distinct)
        found = int(self._terms.max(initial=-1)) + 1
        self._absent = min(len(distinct), _MOST_TERMS) - found
        self.in_turn: Scores = np.zeros(len(timeline))
        if not found:
            return

        terms_held, places, counts = _tally(self._terms, self._places, len(timeline))
        self._rarity = _rarity(np.bincount(terms_held), len(timeline))
        self.in_turn = self._scaled(self._bm25(terms_held, places, counts, self._lengths))

    def __bool__(self) -> bool:
        return len(self._places) > 0

    def nearby(self) -> Scores:
        sittings = self._timeline.sittings
        reached = self._places[:, None] + _STEPS
        inside = (reached >= 0) & (reached < len(sittings))
        inside &= sittings.take(reached, mode="clip") == sittings[self._places, None]
        occurrences, steps = inside.nonzero()
        tally = _tally(self._terms[occurrences], reached[inside], len(sittings), _SHARES[steps])
        return self._scaled(self._bm25(*tally, self._timeline.spread("terms", _REACH)))

    def in_sitting(self) -> Scores:
        sittings = self._timeline.sittings
        lengths = np.bincount(sittings, self._lengths)
        tally = _tally(self._terms, sittings[self._places], len(lengths))
        return self._scaled(self._bm25(*tally, lengths)[sittings])

    def in_passages(self) -> Scores:
        """The share of the query's terms, by rarity, that each passage of the corpus holds."""
        count = len(self._timeline.corpus.passages)
        if not self:
            return np.zeros(count)
        terms, passages, _ = _tally(self._terms, self._passages, count)
        return np.bincount(passages, self._rarity[terms] / self._rarity.sum(), count)

    def known_share(self) -> float:
        """The share of the query's terms, by rarity, that occur at all."""
        if not self:
            return 0
        known = float(self._rarity.sum())
        return known / (known + self._absent * math.log1p(2 * len(self._timeline) + 1))

    def _bm25(self, terms: Places, units: Places, counts: Scores, lengths: Scores) -> Scores:
        relative = lengths[units] * (len(lengths) / max(lengths.sum(), 1))
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * relative)
        return np.bincount(units, self._rarity[terms] * counts / (counts + damping), len(lengths))

    def _scaled(self, scores: Scores) -> Scores:
        """Halfway between a share of the best score and a multiple of one unique word's worth.

        The first alone would crown a poor match when there is no good one. The second alone would
        let a long question drown the other signals.
        """
        best = float(scores[self._wanted].max())
        unique_word = math.log1p((len(scores) - 0.5) / 1.5)
        return scores / (math.sqrt(best * unique_word) or 1.0)


def _of_the_rarest(timeline: Timeline, terms: Iterable[str]) -> tuple[Places, Places, Places]:
    """For each visible occurrence of those terms: the term's rank, the passage and the place."""
    postings = list(filter(None, map(timeline.corpus.postings.get, terms)))
    passages = np.frombuffer(b"".join(postings), np.intc).astype(np.intp)
    places = timeline.places_of(passages)
    numbers = np.arange(len(postings)).repeat(list(map(len, postings)))
    visible = places != UNSEEN
    counts = np.bincount(numbers[visible], minlength=len(postings))
    order = counts.argsort(kind="stable")
    rarest = order[counts[order] > 0][:_MOST_TERMS]
    ranks = np.full(len(postings), UNSEEN)
    ranks[rarest] = np.arange(len(rarest))
    kept = visible & (ranks[numbers] != UNSEEN)
    return ranks[numbers[kept]], passages[kept], places[kept]


def _rarity(holders: Places, total: int) -> Scores:
    return np.log1p((total - holders + 0.5) / (holders + 0.5))


def _tally(
    terms: Places, units: Places, unit_count: int, shares: Scores | None = None
) -> tuple[Places, Places, Scores]:
    """Each distinct pair of a term and a unit, and how much of it there is."""
    pairs = terms * unit_count + units
    order = pairs.argsort(kind="stable")
    pairs = pairs[order]
    starts = (pairs != np.concatenate(([-1], pairs))[:-1]).nonzero()[0]
    firsts = order[starts]
    amounts = np.ones(len(pairs)) if shares is None else shares[order]
    return terms[firsts], units[firsts], np.add.reduceat(amounts, starts)
