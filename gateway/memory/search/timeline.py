"""The documents that one query may see, in the order in which they were said.

Every signal is computed over a timeline and never over the corpus, so another audience's documents
can be neither a hit, nor a neighbour, nor part of a statistic.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.memory.search.corpus import KINDS, Corpus
from gateway.memory.search.records import Query

Scores = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Places = NDArray[np.integer[Any]]

UNSEEN = -1
_PAUSE_SECONDS = 60 * 60


class Timeline:
    """A sitting is a run of one conversation's turns without a long pause.

    Each fact and each summary is a sitting by itself.
    """

    def __init__(self, corpus: Corpus, query: Query) -> None:
        self.corpus = corpus
        documents = corpus.documents
        rows = _visible(corpus, query).nonzero()[0]
        is_turn = documents["kind"][rows] == KINDS.index("turn")
        threads = np.where(is_turn, documents["conversation"][rows], -1 - rows)
        # The sort is stable, so turns that share a timestamp keep the order they were added in.
        order = np.lexsort((documents["at"][rows], threads))
        threads = threads[order]

        self.rows: Places = rows[order]
        """The corpus row at each place."""
        self.places: Places = np.full(len(documents), UNSEEN)
        """The place of each corpus row."""
        self.places[self.rows] = np.arange(len(rows))

        self.at = at = self["at"]
        self.opens: Mask = np.ones(len(rows), np.bool_)
        """Whether each place is the first of its sitting."""
        self.opens[1:] = (threads[1:] != threads[:-1]) | (at[1:] - at[:-1] > _PAUSE_SECONDS)
        self.openings: Places = self.opens.nonzero()[0]
        self.sittings: Places = self.opens.cumsum() - 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.corpus.documents[column][self.rows]

    def place_of(self, key: Hashable) -> int:
        row = self.corpus.rows.get(key)
        return UNSEEN if row is None else int(self.places[row])

    def previous(self, values: Scores) -> Scores:
        """Each place's value from the turn before it in its sitting, or zero."""
        shifted = np.zeros(len(values))
        shifted[1:] = values[:-1]
        shifted[self.opens] = 0
        return shifted

    def best_in_sitting(self, values: Scores) -> Scores:
        best: Scores = np.maximum.reduceat(values, self.openings)[self.sittings]
        return best


def _visible(corpus: Corpus, query: Query) -> Mask:
    documents = corpus.documents
    oldest = np.array([query.not_before.get(kind, -np.inf) for kind in KINDS])
    visible: Mask = documents["at"] >= oldest[documents["kind"]]
    if query.audience is not None:
        visible &= documents["audience"] == corpus.audiences.get(query.audience, UNSEEN)
    return visible
