"""Rows of numbers that grow at the end and are read a column at a time."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Table:
    def __init__(self, **columns: DTypeLike) -> None:
        self._columns = {name: np.empty(0, dtype) for name, dtype in columns.items()}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: self._length]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._columns.values())

    def append(self, **values: float) -> None:
        for name, column in self._columns.items():
            if self._length == len(column):
                column = self._columns[name] = _with_room(column)
            column[self._length] = values[name]
        self._length += 1


def _with_room(column: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([column, np.empty(len(column) // 4 + 8, column.dtype)])
