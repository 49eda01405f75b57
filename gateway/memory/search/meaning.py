"""How close in meaning each place on a timeline is to a query, in standard deviations."""

import math
from collections.abc import Iterable

import numpy as np

from gateway.memory.search.corpus import NO_SLOT
from gateway.memory.search.records import Query
from gateway.memory.search.timeline import Mask, Scores, Timeline

# A handful of scores says little about their spread, so they are pooled with this many imagined
# ones, of the spread that centred cosines have in a long history.
_PRIOR_COUNT = 10
_PRIOR_VARIANCE = 0.1**2
_NAME_SAMPLE = 64


class Meaning:
    """A document is as close as its closest passage. Without a vector, it is at zero."""

    def __init__(self, timeline: Timeline, query: Query, name: Iterable[str]) -> None:
        """`name` holds the terms by which the query names a speaker.

        A name draws a query towards every greeting that uses it, so its pull is removed.
        """
        corpus = timeline.corpus
        slots = corpus.passages["slot"]
        self.known: Mask = np.zeros(len(timeline), np.bool_)
        self.in_turn: Scores = np.zeros(len(timeline))
        self.in_passages: Scores = np.zeros(len(slots))
        """The plain cosine, for each passage of the corpus."""
        if query.vector is None or query.vector.size != corpus.vectors.dimensions:
            return

        mentions = [
            slot
            for term in name
            for slot in slots[timeline.occurrences(term)[-_NAME_SAMPLE:]].tolist()
            if slot != NO_SLOT
        ]
        audience = None if query.audience is None else corpus.audiences[query.audience]
        cosines = corpus.vectors.closeness(query.vector.ravel(), audience, mentions)
        embedded = slots != NO_SLOT
        self.in_passages = cosines[slots] * embedded
        closest = np.maximum.reduceat(self.in_passages, corpus.documents["first_passage"])
        self.known = embedded[timeline["first_passage"]]
        self.in_turn[self.known] = _standardised(closest[timeline.rows[self.known]])


def _standardised(cosines: Scores) -> Scores:
    count = len(cosines) + _PRIOR_COUNT
    deviations: Scores = cosines - cosines.sum() / count
    variance = (float(np.square(deviations).sum()) + _PRIOR_COUNT * _PRIOR_VARIANCE) / count
    return deviations / math.sqrt(variance)
