"""The documents that one query may see, in the order in which they were said.

Every signal is read off a timeline, and not off the whole corpus, so another audience's documents
can be neither a hit, nor a neighbour, nor part of a statistic.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.memory.search.corpus import KINDS, Corpus
from gateway.memory.search.records import Query

Scores = NDArray[Any]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]

UNSEEN = -1
PAUSE_SECONDS = 3 * 60 * 60
_IN_A_THREAD = np.isin(KINDS, ("turn", "file"))


class Timeline:
    """A sitting is a run of one conversation's turns without a long pause.

    Each fact and each summary is a sitting by itself, and so are the passages of a file.
    """

    def __init__(self, corpus: Corpus, query: Query) -> None:
        self.corpus = corpus
        documents = corpus.documents
        self.audiences = _audiences(corpus, query)
        rows = _visible(corpus, query, self.audiences).nonzero()[0]
        threads = np.where(
            _IN_A_THREAD[documents["kind"][rows]], documents["conversation"][rows], -1 - rows
        )
        # The sort is stable, so turns that share a timestamp keep the order they were added in.
        order = np.lexsort((documents["at"][rows], threads))
        threads = threads[order]

        self.rows: Places = rows[order]
        """The corpus row at each place."""
        self.places: Places = np.full(len(documents), UNSEEN)
        """The place of each corpus row."""
        self.places[self.rows] = np.arange(len(rows))

        self._columns: dict[str, NDArray[Any]] = {}
        self._beside: dict[int, Mask] = {}
        self.at = at = self["at"]
        self.opens: Mask = np.ones(len(rows), np.bool_)
        """Whether each place is the first of its sitting."""
        self.opens[1:] = (threads[1:] != threads[:-1]) | (at[1:] - at[:-1] > PAUSE_SECONDS)
        self.sittings: Places = self.opens.cumsum() - 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        """Not to be written to."""
        if column not in self._columns:
            self._columns[column] = self.corpus.documents[column][self.rows]
        return self._columns[column]

    def place_of(self, key: Hashable) -> int:
        row = self.corpus.rows.get(key)
        return UNSEEN if row is None else int(self.places[row])

    def places_of(self, passages: Places) -> Places:
        rows: Places = self.corpus.passages["document"][passages]
        return self.places[rows]

    def occurrences(self, term: str) -> Places:
        """The passage of every visible occurrence of a term."""
        passages = np.array(self.corpus.postings.get(term, ()), np.intp)
        visible: Mask = self.places_of(passages) != UNSEEN
        return passages[visible]

    def spread(self, column: str, shares: Mapping[int, float]) -> Scores:
        """A column, with these shares of it added that many turns later."""
        if (name := f"spread {column}") not in self._columns:
            parts = (
                share * self.shifted(self[column], steps)
                for steps, share in shares.items()
                if steps
            )
            self._columns[name] = sum(parts, self[column].astype(float))
        return self._columns[name]

    def shifted(self, values: Scores, steps: int) -> Scores:
        """Each value moved this many turns later, with zeros where it would leave its sitting."""
        target, source = slice(steps, None), slice(None, -steps)
        if steps < 0:
            target, source = slice(None, steps), slice(-steps, None)
        if steps not in self._beside:
            self._beside[steps] = self.sittings[target] == self.sittings[source]
        moved = np.zeros(len(values))
        np.multiply(values[source], self._beside[steps], out=moved[target])
        return moved


def _audiences(corpus: Corpus, query: Query) -> set[int]:
    names = corpus.audiences if query.audience is None else (query.audience, *query.also)
    return {corpus.audiences[name] for name in names if name in corpus.audiences}


def _visible(corpus: Corpus, query: Query, audiences: set[int]) -> Mask:
    documents = corpus.documents
    oldest = np.array([query.not_before.get(kind, -np.inf) for kind in KINDS])
    visible: Mask = (documents["at"] >= oldest[documents["kind"]]) & ~documents["hidden"]
    if len(audiences) < len(corpus.audiences):
        visible &= np.isin(documents["audience"], list(audiences))
    return visible
