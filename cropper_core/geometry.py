"""The box type, and arithmetic on many boxes at once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Edges = NDArray[Any]
"""Boxes in bulk, shape [..., 4]: left, top, right, bottom, the last two exclusive."""

Size = tuple[int, int]
"""Width and height in pixels."""

IDENTICAL_IOU = 1 - 1e-9
"""Only a repeat of a box overlaps it by more."""


class Box(NamedTuple):
    """A rectangle in whole pixels, measured from the image's top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_edges(cls, edges: Iterable[float]) -> Box:
        left, top, right, bottom = to_pixels(np.array(list(edges))).tolist()
        return cls(left, top, right - left, bottom - top)

    @property
    def edges(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, as `PIL.Image.crop` takes them."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    def rescaled(self, source: Size, target: Size) -> Box:
        """The same region in a copy of the image that has another size."""
        edges = np.array([self.edges]) * frame(target) / frame(source)
        sides = np.clip(to_pixels(sides_of(edges)), 1, target)
        corner = np.clip(to_pixels(centres_of(edges) - sides / 2), 0, target - sides)
        return Box.from_edges(placed(corner, sides)[0])


def to_pixels(values: NDArray[Any]) -> NDArray[np.int64]:
    """The project's one rounding rule: to the nearest pixel, halves up."""
    return np.floor(values + 0.5).astype(np.int64)


def edges_of(boxes: Iterable[Box]) -> Edges:
    return np.array([box.edges for box in boxes]).reshape(-1, 4)


def frame(size: Size) -> Edges:
    """What to divide edges in pixels by to get shares of the image."""
    return np.array([*size, *size], dtype=np.float64)


def placed(corners: NDArray[Any], sides: NDArray[Any]) -> Edges:
    return np.concatenate([corners, corners + sides], axis=-1)


def sides_of(boxes: Edges) -> NDArray[Any]:
    return boxes[..., 2:] - boxes[..., :2]


def centres_of(boxes: Edges) -> NDArray[Any]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas_of(boxes: Edges) -> NDArray[Any]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def mirrored_shares(boxes: Edges) -> Edges:
    """Boxes in shares of a picture, in its mirror image."""
    return boxes[..., [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]


def around(boxes: Edges) -> Edges:
    """The smallest box that holds all of `boxes`."""
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def overlap(first: Edges, second: Edges) -> NDArray[Any]:
    """Area in common. The leading dimensions broadcast, here and in the next two."""
    # An axis at a time: numpy is slow on rows of two.
    across, down = (
        np.minimum(first[..., axis + 2], second[..., axis + 2]) - np.maximum(first[..., axis], second[..., axis])
        for axis in (0, 1)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)


def share_kept(crops: Edges, things: Edges) -> NDArray[Any]:
    """Of each thing's area. A thing with none counts as lost."""
    return overlap(crops, things) / np.maximum(areas_of(things), 1e-9)


def iou(first: Edges, second: Edges) -> NDArray[Any]:
    shared = overlap(first, second)
    return shared / (areas_of(first) + areas_of(second) - shared)


def largest_sides(size: Size, ratio: float | None) -> NDArray[np.float64]:
    """Sides of the largest box at `ratio` in the image, before rounding."""
    width, height = size
    if ratio is None:
        return np.array([width, height], dtype=np.float64)
    return np.array([min(width, height * ratio), min(height, width / ratio)], dtype=np.float64)


def first_distinct(boxes: Edges, count: int, max_iou: float = IDENTICAL_IOU) -> list[int]:
    """Indices of up to `count` boxes, in order, less any that overlaps an earlier one by more than `max_iou`."""
    remaining = np.arange(len(boxes))
    chosen: list[int] = []
    while len(remaining) and len(chosen) < count:
        best, remaining = remaining[0], remaining[1:]
        chosen.append(int(best))
        if len(chosen) < count:
            remaining = remaining[iou(boxes[best], boxes[remaining]) <= max_iou]
    return chosen


def distinct_best(boxes: Edges, scores: NDArray[Any], count: int, max_iou: float) -> list[int]:
    """As `first_distinct`, taking the boxes from the highest score down."""
    order = np.argsort(-scores, kind="stable")
    return order[first_distinct(boxes[order], count, max_iou)].tolist()


def same_shape(first: Size, second: Size) -> bool:
    """Whether one size could be a resized copy of the other."""
    # Models round sides to multiples of 8 to 64, which bends a copy by a few percent.
    smaller, larger = sorted((first, second), key=sum)
    expected_height = smaller[0] * larger[1] / larger[0]
    return abs(smaller[1] - expected_height) <= max(0.05 * smaller[1], 1, larger[1] / larger[0])
