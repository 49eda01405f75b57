"""Passage vectors, and how close each is to a question.

All that one person writes leans the same way, and that shared direction says nothing about any one
passage. Closeness is therefore measured from the mean of the vectors that the asker may see.
"""

import sys
from array import array
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from gateway.memory.search.embedding import Vectors

# A block this size stays in the CPU's cache when it is widened to floats, and is small enough for
# the linear algebra library to multiply on the calling thread.
_BLOCK_ROWS = 256
# The mean of a few vectors is mostly those vectors, and subtracting it would erase them. Counting
# in this many zero vectors lets centring set in gradually.
_PRIOR_ROWS = 20


class VectorStore:
    """One byte a dimension, in slots that are numbered in order of arrival."""

    def __init__(self) -> None:
        self.dimensions = 0
        self._blocks: list[bytes] = []
        self._length = 0
        self._unmeasured: list[int] = []
        """The audience of each of the last slots, whose scale and sum are still to be found."""
        self._scales = array("f")
        self._sums: dict[int, Vectors] = {}
        self._counts = Counter[int]()

    @property
    def nbytes(self) -> int:
        return sum(map(sys.getsizeof, (*self._blocks, self._scales, *self._sums.values())))

    def append(self, codes: NDArray[np.int8], audience: int) -> int:
        """Store the rows in consecutive slots, and return the first."""
        self.dimensions = codes.shape[1]
        for row in codes:
            if self._length % _BLOCK_ROWS == 0:
                self._measure()
                self._blocks.append(b"")
            self._blocks[-1] += row.tobytes()
            self._unmeasured.append(audience)
            self._length += 1
        return self._length - len(codes)

    def closeness(self, query: Vectors, audience: int | None, apart_from: list[int]) -> Vectors:
        """For each slot, the cosine of its vector and the query, both less the audience's mean.

        Whatever the slots in `apart_from` have in common is taken out of the query first.
        """
        self._measure()
        mean = self._mean(audience)
        direction = query - mean
        if apart_from:
            common = _unit(np.mean([self._vector(slot) for slot in apart_from], axis=0) - mean)
            direction -= (direction @ common) * common
        direction = _unit(direction)
        # Expanding (v - mean) needs only two dot products a vector, and no centred copy of them.
        axes = np.array([direction, mean], np.float32).T
        products = np.concatenate([self._rows(block) @ axes for block in self._blocks])
        along, shared = products.T * np.array(self._scales)
        lengths = np.sqrt(np.maximum(1 + mean @ mean - 2 * shared, 1e-6))
        cosines: Vectors = (along - mean @ direction) / lengths
        return cosines

    def _measure(self) -> None:
        """Done for many rows at once, for the sake of other threads.

        Each product lets go of the GIL and takes it back. Done for every row, that restarts a
        waiting thread's timer so often that its turn never comes.
        """
        if not self._unmeasured:
            return
        rows = self._rows(self._blocks[-1][-len(self._unmeasured) * self.dimensions :])
        scales = np.maximum(np.square(rows).sum(axis=1), 1) ** -0.5
        self._scales.extend(scales.tolist())
        audiences = np.array(self._unmeasured)
        for audience in set(self._unmeasured):
            total = (scales * (audiences == audience)) @ rows
            self._sums[audience] = self._sums.get(audience, 0) + total
        self._counts.update(self._unmeasured)
        self._unmeasured.clear()

    def _vector(self, slot: int) -> Vectors:
        block, row = divmod(slot, _BLOCK_ROWS)
        codes = np.frombuffer(self._blocks[block], np.int8, self.dimensions, row * self.dimensions)
        return codes * np.float32(self._scales[slot])

    def _rows(self, block: bytes) -> Vectors:
        return np.frombuffer(block, np.int8).reshape(-1, self.dimensions).astype(np.float32)

    def _mean(self, audience: int | None) -> Vectors:
        audiences = [known for known in self._sums if audience in (None, known)]
        total = np.zeros(self.dimensions, np.float32)
        for known in audiences:
            total += self._sums[known]
        total /= sum(self._counts[known] for known in audiences) + _PRIOR_ROWS
        return total


def _unit(vector: Vectors) -> Vectors:
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-6))
