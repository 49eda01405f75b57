"""How close in meaning each place on a timeline is to a query."""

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
_FEWEST_MENTIONS = 8


class Meaning:
    """In standard deviations.

    A document is as close as its closest passage. Without a vector, it is at zero.
    """

    def __init__(self, timeline: Timeline, query: Query, name: Iterable[str]) -> None:
        """`name` holds the terms by which the query names a speaker.

        A name draws a query towards every greeting that uses it, so its pull is removed.
        """
        self._timeline = timeline
        vectors, slots = timeline.corpus.vectors, timeline.corpus.passages["slot"]
        self.known: Mask = np.zeros(len(timeline), np.bool_)
        self.in_turn: Scores = np.zeros(len(timeline))
        self.in_passages: Scores = np.zeros(len(slots))
        """The plain cosine, for each passage of the corpus."""
        self.to_earlier: Scores | None = None
        """To the texts that the query follows, each by its share."""
        self.to_tastes: Scores | None = None
        if query.vector is None or query.vector.size != vectors.dimensions:
            return

        audiences, embedded = timeline.audiences, slots != NO_SLOT
        earlier = [(said.share, said.vector) for said in query.before if said.vector is not None]
        marks = query.landmarks
        # Only a request is ranked by taste, and each direction costs a product with every vector.
        taste = [marks.taste.direction] if marks and marks.request_share(query.vector) else []
        directions = [
            vectors.direction(query.vector.ravel(), audiences, _mentions(timeline, name)),
            *(vectors.direction(vector, audiences) for _, vector in earlier),
            *taste,
        ]
        # One pass over the stored vectors serves them all.
        cosines = vectors.closeness(directions, audiences).take(slots, axis=1) * embedded
        self.known = embedded[timeline["first_passage"]]
        # A reply's vector is an estimate, whose cosines spread less, so it has its own scale.
        kinds = (
            (self.known & kind).nonzero()[0] for kind in (timeline["by_bot"], ~timeline["by_bot"])
        )
        self._kinds = [(places, timeline.rows[places]) for places in kinds if len(places)]
        self.in_passages = cosines[0]
        self.in_turn, *others = map(self._in_turns, cosines)
        self.to_tastes = others.pop() if taste else None
        if earlier:
            self.to_earlier = np.dot([share for share, _ in earlier], others)

    def _in_turns(self, in_passages: Scores) -> Scores:
        timeline = self._timeline
        closest = np.maximum.reduceat(in_passages, timeline.corpus.documents["first_passage"])
        in_turns = np.zeros(len(timeline))
        for places, rows in self._kinds:
            in_turns[places] = _standardised(closest[rows])
        return in_turns


def _mentions(timeline: Timeline, name: Iterable[str]) -> list[int]:
    slots = timeline.corpus.passages["slot"]
    mentions = [
        slot
        for term in name
        for slot in slots[timeline.occurrences(term)[-_NAME_SAMPLE:]].tolist()
        if slot != NO_SLOT
    ]
    # What only a few have in common is their topic as much as the name.
    return mentions if len(mentions) >= _FEWEST_MENTIONS else []


def _standardised(cosines: Scores) -> Scores:
    count = len(cosines) + _PRIOR_COUNT
    deviations: Scores = cosines - cosines.sum() / count
    variance = (float(np.square(deviations).sum()) + _PRIOR_COUNT * _PRIOR_VARIANCE) / count
    return deviations / math.sqrt(variance)
