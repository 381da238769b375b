"""The whole-pixel widths and heights that a crop may have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Size, to_pixels
from .value import Constraints

Sides = NDArray[Any]
"""Widths and heights, shape [..., 2]."""

# Meeting both the ratio and the multiple exactly is not worth more than half of the picture.
_LEAST_EXACT_SHARE = 0.5


@dataclass(frozen=True)
class FreeSizes:
    """Every size between two bounds whose sides are multiples of `step`."""

    smallest: Sides
    largest: Sides
    step: int

    def at_least(self, sides: Sides) -> FreeSizes:
        smallest = np.ceil(sides / self.step).astype(np.int64) * self.step
        return FreeSizes(np.clip(smallest, self.smallest, self.largest), self.largest, self.step)

    def at_most(self, sides: Sides) -> FreeSizes:
        largest = (sides // self.step).astype(np.int64) * self.step
        return FreeSizes(self.smallest, np.clip(largest, self.smallest, self.largest), self.step)

    def nearest(self, sides: Sides) -> Sides:
        return np.clip(to_pixels(sides / self.step) * self.step, self.smallest, self.largest)


@dataclass(frozen=True)
class RatioSizes:
    """A ladder of sizes at one ratio, each holding the one before it."""

    ladder: Sides

    @property
    def smallest(self) -> Sides:
        return self.ladder[0]

    @property
    def largest(self) -> Sides:
        return self.ladder[-1]

    def at_least(self, sides: Sides) -> RatioSizes:
        least = np.minimum(sides, self.largest)
        return RatioSizes(self.ladder[max(self.ladder[:, axis].searchsorted(least[axis]) for axis in (0, 1)) :])

    def at_most(self, sides: Sides) -> RatioSizes:
        return RatioSizes(self.ladder[: max(1, np.count_nonzero((self.ladder <= sides).all(axis=1)))])

    def nearest(self, sides: Sides) -> Sides:
        return self.ladder[self._midpoints.searchsorted(sides[..., 0] * sides[..., 1])]

    @cached_property
    def _midpoints(self) -> NDArray[np.float64]:
        areas = self.ladder[:, 0] * self.ladder[:, 1]
        return (areas[:-1] + areas[1:]) / 2


Sizes = FreeSizes | RatioSizes


def allowed_sizes(image_size: Size, constraints: Constraints, subject_sides: Sides) -> Sizes | None:
    """Sizes that meet the ratio, the multiple and the least size, or None if the image holds none."""
    step, ratio, least = constraints.multiple_of, constraints.ratio, np.array(constraints.min_size)
    sizes: Sizes
    if ratio is None:
        sizes = FreeSizes(np.array([step, step]), np.array(image_size) // step * step, step)
    else:
        # An output size is reached by resizing, so there the multiple can give way instead of the ratio.
        ladder = _ladder(image_size, ratio, 1 if constraints.size else step)
        if not len(ladder):
            return None
        if step > 1:
            exact = _ladder(image_size, ratio, step)
            exact = exact[ratio_error(exact, ratio) <= 1]
            needed = np.minimum(np.maximum(subject_sides, constraints.size or 0), ladder[-1])
            roomy = exact.prod(axis=1) >= _LEAST_EXACT_SHARE * ladder[-1].prod()
            if (roomy & (exact >= np.maximum(needed, least)).all(axis=1)).any():
                ladder = exact
        sizes = RatioSizes(ladder)
    return sizes.at_least(least) if (sizes.largest >= least).all() else None


def ratio_error(sides: Sides, ratio: float) -> NDArray[np.float64]:
    """By how many pixels the longer side misses the ratio."""
    return np.abs(sides[..., 0] - sides[..., 1] * ratio) / min(ratio, 1)


def _ladder(image_size: Size, ratio: float, step: int) -> Sides:
    if ratio < 1:
        return _ladder(image_size[::-1], 1 / ratio, step)[:, ::-1]
    columns, rows = np.array(image_size) // step
    if not (columns and rows):
        return np.empty((0, 2), dtype=np.int64)
    # Rounding the longer side keeps both sides within half a step of the ratio.
    heights = np.arange(1, rows + 1)
    ladder = np.stack([to_pixels(heights * ratio), heights], axis=1)
    ladder = ladder[: ladder[:, 0].searchsorted(columns, "right")]
    # That can stop short of the image's full width, which a subject may need.
    full_width = np.array([columns, max(1, int(to_pixels(columns / ratio)))])
    if not len(ladder) or (ladder[-1, 0] < columns and ladder[-1, 1] <= full_width[1] <= rows):
        ladder = np.vstack([ladder, full_width])
    return ladder * step
