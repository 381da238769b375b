"""Dense search: a grid of boxes, then ever smaller steps around the best ones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..constraints.space import CropSpace
from ..geometry import (
    Edges,
    Size,
    areas_of,
    centres_of,
    distinct_best,
    frame,
    largest_sides,
    placed,
    sides_of,
    to_pixels,
)
from ..results import Round, pool

LEAST_AREA_SHARE = 0.2
"""The grid's smallest box, as a share of the largest. Few people crop closer."""

# Distances are shares of the image, so that the crop doesn't depend on the resolution.
# Each layer of a grid is a scale of the largest box, and a stride in shares of the box's own sides.
# Small boxes take longer strides: they rarely win, and there would be many.
_LAYERS = np.array([(scale, 0.15 / scale**2) for scale in (1.0, 0.9, 0.8, 0.68, 0.56, LEAST_AREA_SHARE**0.5)])
_BRIEF_LAYERS = np.array([(1.0, 0.05), (0.9, 0.11), (0.8, 0.2), (0.68, 0.3)])
_FIXED_AREA_STRIDE = 0.06
_MOST_POSITIONS = 48
_FREE_STEPS, _RATIO_STEPS = (0.05, 0.025, 0.0125), (0.05, 0.02)
_SEEDS = 2
_SEED_IOU = 0.7

_SPANS = [(start / 8, end / 8) for start in range(9) for end in range(start + 3, 9)]
_FREE_GRID = np.array([(left, top, right, bottom) for (left, right), (top, bottom) in product(_SPANS, _SPANS)])
_FREE_GRID = _FREE_GRID[areas_of(_FREE_GRID) >= LEAST_AREA_SHARE]
_EDGE_MOVES = np.array(list(product((-1, 0, 1), repeat=4)))
_SHIFTS_AND_ZOOMS = np.array(list(product((-1, 0, 1), repeat=3)))


def dense_search(space: CropSpace, rounds: Sequence[Round], brief: bool = False) -> Edges | None:
    """A `brief` search starts from a closer grid of fewer sizes, and follows only the best box, for fewer steps."""
    if not rounds:
        layers = _BRIEF_LAYERS if brief else _LAYERS
        if space.area is not None:
            # Larger boxes, once shrunk to that area, wouldn't reach the picture's edges.
            scale = min(1, (space.area / largest_sides(tuple(sides_of(space.searched)), space.ratio).prod()) ** 0.5)
            layers = np.array([(scale, _FIXED_AREA_STRIDE / scale)])
        window = space.searched
        return grid(tuple(sides_of(window)), space.ratio, layers) + np.tile(window[:2], 2)
    steps = _FREE_STEPS if space.ratio is None else _RATIO_STEPS
    # That grid is enough at a ratio, unless a mask has pushed its boxes about.
    settled = brief and space.ratio and not space.spans and space.avoided is None
    if settled or len(rounds) > len(steps) - brief:
        return None
    boxes, scores = pool(rounds)
    return neighbours(
        boxes[distinct_best(boxes, scores, 1 if brief else _SEEDS, _SEED_IOU)], space, steps[len(rounds) - 1]
    )


def grid(image_size: Size, ratio: float | None, layers: Edges = _LAYERS) -> Edges:
    """Boxes of many sizes all over the image, the largest included."""
    if ratio is None:
        return _FREE_GRID * frame(image_size)
    sides = layers[:, :1] * largest_sides(image_size, ratio)
    slack = image_size - sides
    gaps = np.minimum(np.ceil(np.round(slack / (layers[:, 1:] * sides), 2)), _MOST_POSITIONS).astype(int)
    layer, column, row = np.array(
        [
            (at, *place)
            for at, (across, down) in enumerate(gaps)
            for place in product(range(across + 1), range(down + 1))
        ]
    ).T
    return placed(np.stack([column, row], axis=1) * (slack / np.maximum(gaps, 1))[layer], sides[layer])


def lattice(image_size: Size, sides: Edges, count: int) -> Edges:
    """Boxes of one size at up to `count` even places along each axis."""
    across, down = (
        np.linspace(0, slack, count if slack > 0.02 * side else 1)
        for slack, side in zip(image_size - sides, sides, strict=True)
    )
    corners = to_pixels(np.array(list(product(across, down))))
    return placed(corners, sides)


def neighbours(seeds: Edges, space: CropSpace, step: float, at_once: int = 4) -> Edges:
    """Boxes one `step` from each seed, each way that the ratio allows. Free-form, up to `at_once` edges move."""
    if space.ratio is None:
        scale = np.tile(sides_of(space.searched), 2)
        moves = _EDGE_MOVES[np.count_nonzero(_EDGE_MOVES, axis=1) <= at_once]
        return np.clip(seeds[:, None] + step * scale * moves, 0, frame(space.image_size)).reshape(-1, 4)
    sides = sides_of(seeds)[:, None]
    centres = centres_of(seeds)[:, None] + step * sides * _SHIFTS_AND_ZOOMS[:, :2]
    sides = sides * (1 + 2 * step * _SHIFTS_AND_ZOOMS[:, 2:])
    return placed(centres - sides / 2, sides).reshape(-1, 4)
