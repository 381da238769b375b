"""The integral image, which sums a plane over any box in constant time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..geometry import Edges


class IntegralImage:
    def __init__(self, plane: NDArray[Any], dtype: DTypeLike = np.float64) -> None:
        self.table = np.zeros((plane.shape[0] + 1, plane.shape[1] + 1), dtype)
        """At [y, x], the sum of all that lies above y and left of x."""
        np.cumsum(plane, axis=1, out=self.table[1:, 1:])
        np.cumsum(self.table, axis=0, out=self.table)

    def sums(self, boxes: Edges) -> NDArray[Any]:
        """For boxes in whole pixels."""
        left, top, right, bottom = boxes.T
        table = self.table
        return table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]

    def window_sums(self, sides: Edges, first: Edges | None = None, last: Edges | None = None) -> NDArray[Any]:
        """[rows, columns]: the sum in a window of `sides` at each top left corner, or those from `first` to `last`."""
        width, height = sides
        left, top = (0, 0) if first is None else first
        right, bottom = (None, None) if last is None else last + sides + 1
        table = self.table[top:bottom, left:right]
        rows = table[height:] - table[:-height]
        return rows[:, width:] - rows[:, :-width]
