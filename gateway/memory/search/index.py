"""A person's or a room's searchable memory, and how it is ranked.

The index holds no text. It can hide a document, but keeps its terms until its owner builds a new
one. One thread may use it at a time.

A score is a weighted sum of signals, with one set of weights for each reason to search memory.
docs/recall.md explains the signals, and docs/measurements.md how their weights were chosen.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from gateway.memory.search.corpus import Corpus, FileCorpus
from gateway.memory.search.records import Document, Kind, Query, Ranked
from gateway.memory.search.signals import Signal, Signals
from gateway.memory.search.timeline import UNSEEN, Mask, Places, Scores, Timeline

__all__ = ["Document", "Index", "Kind", "Query", "Ranked"]

# "When did we fix the roof?" shares words with its answer, or with the turns around it.
LOOKUP: dict[Signal, float] = {
    Signals.keywords_nearby: 5.0,
    Signals.keywords_in_sitting: 2.0,
    Signals.meaning: 0.7,
    Signals.meaning_nearby: 0.4,
    Signals.answers_like_question: 0.4,
    Signals.meaning_of_reply: 1.0,
    Signals.meaning_of_exchange: 2.5,
    Signals.meaning_across_scripts: 3.0,
    Signals.earlier_keywords_nearby: 2.7,
    Signals.earlier_meaning: 0.45,
    Signals.date: 5.5,
    Signals.speaker: 4.0,
    Signals.speaker_nearby: 4.0,
    Signals.role: 3.0,
    Signals.tells_when: 2.5,
    Signals.tells_time: 0.5,
    Signals.about_self: 0.7,
    Signals.opens_sitting: 0.6,
    Signals.asks: -0.5,
    Signals.length: -0.5,
    Signals.importance: 0.5,
}

# "What should I cook?" shares no word with "I'm vegan". It needs what the person has said about
# themselves, more than earlier requests like it or the long replies that those got.
REQUEST: dict[Signal, float] = {
    Signals.meaning: 2.0,
    Signals.keywords: 1.4,
    Signals.earlier_keywords: 0.7,
    Signals.earlier_meaning: 1.0,
    Signals.date: 2.0,
    Signals.about_self: 1.6,
    Signals.states_taste: 0.6,
    Signals.taste_on_topic: 2.5,
    Signals.asks: -1.4,
    Signals.further_reply: -5.0,
    Signals.length: -1.0,
    Signals.importance: 1.0,
}

# A file says nothing about the person, so only what a passage is about counts, and when it came.
FILE: dict[Signal, float] = {
    Signals.keywords: 1.0,
    Signals.keywords_in_file: 1.0,
    Signals.meaning: 1.0,
    Signals.date: 1.0,
}
# After this many passages of files, each further one lets a memory of the person's own go first.
_LEADING_PASSAGES = 3
# On the scale of `Signals.fit`: a cosine of 0.4 alone, or less with some of the query's words.
_GOOD_FIT = 0.8
# Without vectors it rises with the number of documents. Among few, no word is rare.
_GOOD_FIT_BY_WORDS = (20, 200), (0.15, 0.3)
# Naming a speaker goes halfway. It cannot be enough, since people know others of the same name.
_FIT_NEEDED_IF_NAMED = 0.5


class Index:
    """One file can outweigh all that a person ever said, so files are ranked apart."""

    def __init__(self) -> None:
        self._corpus = Corpus()
        self._files: FileCorpus | None = None

    def __len__(self) -> int:
        return len(self._corpus.keys) + (len(self._files.pages) if self._files else 0)

    @property
    def passages(self) -> int:
        return len(self._corpus.passages) + (len(self._files.passages) if self._files else 0)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held, cheap enough to ask for after every change."""
        return self._corpus.nbytes + (self._files.nbytes if self._files else 0)

    def add(self, documents: Iterable[Document]) -> None:
        """Add documents in any order of time. A key that is already here is skipped."""
        for document in documents:
            if document.kind == "file":
                self._files = self._files or FileCorpus()
                self._files.add(document)
            else:
                self._corpus.add(document)

    def set_vectors(self, key: Hashable, packed: bytes) -> None:
        """Give vectors to a document that has none. Any other key is ignored."""
        self._corpus.set_vectors(key, packed)
        if self._files:
            self._files.set_vectors(key, packed)

    def hide(self, key: Hashable) -> None:
        """From now on it is neither a hit nor anybody's neighbour."""
        for corpus in filter(None, (self._corpus, self._files)):
            corpus.documents["hidden"][list(corpus.rows_of(key))] = True

    def search(self, query: Query, limit: int) -> list[Ranked]:
        """The best first: each document once with its best passage, but any passages of a page."""
        own = _rank(self._corpus, query, limit)
        files = _rank(self._files, query, limit, FILE) if self._files else None
        if own and files:
            return _merged(own, files)[:limit]
        return ranking.hits if (ranking := own or files) else []


class _Ranking(NamedTuple):
    hits: list[Ranked]
    places: Places
    signals: Signals


def _rank(
    corpus: Corpus, query: Query, limit: int, weights: dict[Signal, float] | None = None
) -> _Ranking | None:
    timeline = Timeline(corpus, query)
    wanted = _wanted(timeline, query)
    if limit <= 0 or not wanted.any():
        return None
    signals = Signals(timeline, query, wanted)
    weights = weights or _mixed(signals.request_share)
    present = {signal: values for signal in weights if (values := signal(signals)) is not None}
    parts = np.array(list(present.values()), np.float32)
    parts *= np.array([[weights[signal]] for signal in present], np.float32)
    scores = parts.sum(axis=0)

    best = _best(scores, timeline, wanted & signals.any_evidence(), limit)
    if query.choosy and not _fits_well(signals)[best].any():
        return None
    if query.characters:
        best = _leading(best, timeline, query.characters)
    names = [signal.__name__ for signal in present]
    found = timeline.rows[best].tolist(), signals.best_spans(best), parts.T[best].tolist()
    hits = [
        Ranked(*corpus.quote(row, span), sum(values), _reasons(names, values))
        for row, span, values in zip(*found, strict=True)
    ]
    return _Ranking(hits, best, signals)


def _mixed(request_share: float) -> dict[Signal, float]:
    weights = {
        signal: (1 - request_share) * LOOKUP.get(signal, 0) + request_share * REQUEST.get(signal, 0)
        for signal in LOOKUP | REQUEST
    }
    return {signal: weight for signal, weight in weights.items() if weight}


def _fits_well(signals: Signals) -> Mask:
    """One such hit speaks for the rest: an answer often fits less well than the talk around it."""
    by_words = np.interp(len(signals.embedded), *_GOOD_FIT_BY_WORDS)
    least = np.where(signals.embedded, _GOOD_FIT, by_words)
    if (named := signals.speaker_nearby()) is not None:
        least[named] *= _FIT_NEEDED_IF_NAMED
    return signals.fit(by_meaning=True) >= least


def _merged(own: _Ranking, files: _Ranking) -> list[Ranked]:
    """A passage goes behind as many of the person's own hits as fit the query better than it does.

    Scores cannot decide this, since each is relative to its own corpus.
    """
    by_meaning = bool(own.signals.embedded.any() and files.signals.embedded[files.places].all())
    rivals = own.signals.fit(by_meaning=by_meaning)[own.places]
    fits = files.signals.fit(by_meaning=by_meaning)[files.places]
    better = (rivals > fits[:, None]).sum(axis=1)
    behind = np.maximum(np.sort(better), np.arange(len(fits)) + 1 - _LEADING_PASSAGES)
    hits = own.hits.copy()
    for number, (hit, ahead) in enumerate(zip(files.hits, behind.tolist(), strict=True)):
        hits.insert(number + ahead, hit)
    return hits


def _reasons(names: list[str], values: list[float]) -> dict[str, float]:
    return {name: value for name, value in zip(names, values, strict=True) if value}


def _wanted(timeline: Timeline, query: Query) -> Mask:
    wanted = np.ones(len(timeline), np.bool_)
    if query.since is not None:
        wanted &= timeline.at >= query.since
    if query.until is not None:
        wanted &= timeline.at < query.until
    places = timeline.places[[row for key in query.exclude for row in timeline.corpus.rows_of(key)]]
    wanted[places[places != UNSEEN]] = False
    return wanted


def _best(scores: Scores, timeline: Timeline, candidates: Mask, limit: int) -> Places:
    """The places of the highest scores, and of equal ones the latest first."""
    places = candidates.nonzero()[0]
    if len(places) > limit:
        places = places[scores[places] >= np.partition(scores[places], -limit)[-limit]]
    return places[np.lexsort((-timeline.at[places], -scores[places]))[:limit]]


def _leading(best: Places, timeline: Timeline, characters: int) -> Places:
    passages, firsts = timeline.corpus.passages, timeline["first_passage"][best]
    lengths = passages["end"][firsts] - passages["start"][firsts]
    return best[: lengths.cumsum().searchsorted(characters) + 1]
