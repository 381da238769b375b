"""What a subject asks of a crop, as geometry: what must be held, and how large the crop may be."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..geometry import Edges, Size, centres_of, frame, largest_sides, placed, sides_of, to_pixels
from ..imaging.masks import Mask
from ..subjects.subject import Subject
from .sizes import Sides
from .value import Constraints

LEAST_SIDE = 96
"""A closer crop than this is too soft to be of use, unless `min_size` asks for it."""
ABOUT_SPAN = 0.25
"""A crop is about a subject that spans this share of it, one way or the other."""

# With a little to spare, and more for a found box, which is approximate.
_LEAST_SPAN, _LEAST_FOUND_SPAN = 0.262, 0.31
# The subject's middle stays this far in, even beside the picture's edge.
_LEAST_INSET = 0.207
_WINDOW_ROOM = 1.1
_LONGEST_WINDOW = 2
# For a shot or a fill, a crop may be enlarged this many times to reach an output size.
_MOST_ENLARGED = 2


@dataclass(frozen=True, eq=False)
class Framing:
    extent: Edges
    """Held if it can fit."""
    region: Mask | None = field(default=None, repr=False)
    """The pixels within `extent` that matter, which decide what is kept if it can't."""
    least: Sides | None = None
    """In place of the usual least size."""
    most: Sides | None = None
    exact: bool = False
    """The crop is as large as `least`, with no margin. An output size has been allowed for."""
    window: Edges | None = None
    """The part of the image that is worth searching."""
    centred: bool = True
    """Its middle stays clear of the crop's sides."""
    quiet: bool = False
    """The user didn't give the subject, so a reduced margin is no news."""


def least_sides(constraints: Constraints, exact: bool) -> tuple[Sides, str]:
    """The least size of a crop around a subject, and a clause that blames it."""
    if constraints.min_size != (1, 1):
        return np.array(constraints.min_size), "min_size is {}x{}".format(*constraints.min_size)
    floor = np.minimum(LEAST_SIDE, constraints.size or (LEAST_SIDE, LEAST_SIDE))
    remedy = "a small min_size allows it"
    if constraints.size and exact and min(constraints.size) > _MOST_ENLARGED * LEAST_SIDE:
        reason = "the size {}x{} would enlarge a closer one over {} times".format(*constraints.size, _MOST_ENLARGED)
        return np.array(constraints.size) / _MOST_ENLARGED, f"{reason} ({remedy})"
    return floor, f"a closer one would be under {floor.min()} pixels ({remedy})"


def composed_around(subject: Subject, constraints: Constraints) -> Framing:
    """Crops that are about `subject`: close enough for it to count, and with it clear of their outer fifths."""
    size, box = np.array(subject.source_size), np.array(subject.box.edges)
    shape = np.minimum(size, _LONGEST_WINDOW * size.min())
    span = _LEAST_FOUND_SPAN if subject.outline is None else _LEAST_SPAN
    closeness = (sides_of(box) / shape).max() / span
    most = shape * closeness if closeness < 1 else np.maximum(shape, sides_of(box) / span)
    to_edges = np.minimum(centres_of(box), size - centres_of(box))
    most = np.minimum(np.minimum(most, to_edges / _LEAST_INSET), size)
    # A loose crop was asked for, so it needn't be about the subject.
    most = most * (size / most) ** max(-constraints.tightness, 0)
    least, extent = least_sides(constraints, exact=False)[0], subject.extent
    needed = np.maximum(sides_of(extent) + 2 * constraints.margin * sides_of(extent).max(), least)
    needed = at_ratio(np.maximum(needed, constraints.size or 0), constraints.ratio)
    window = inside(centres_of(extent), np.minimum(_WINDOW_ROOM * np.maximum(most, needed), size), subject.source_size)
    return Framing(extent, subject.mask, least, most, window=to_pixels(window))


def exactly(target: Edges, image_size: Size, ratio: float | None) -> Framing:
    """The crop `target`, or the nearest to it within the image."""
    sides, largest = sides_of(target), largest_sides(image_size, ratio)
    sides = np.minimum(sides, largest) if ratio is None else sides * min(1, (largest / sides).min())
    box = to_pixels(inside(centres_of(target), np.maximum(sides, 1), image_size))
    return Framing(box, least=sides_of(box), most=sides_of(box), exact=True)


def loosened(framing: Framing, leeway: tuple[float, float]) -> Framing:
    """An exact crop that may move by these shares of its sides."""
    reach = to_pixels(sides_of(framing.extent) * leeway)
    return replace(framing, extent=framing.extent + np.concatenate([reach, -reach]))


def filled_frame(box: Edges, fill: float, ratio: float | None) -> Edges:
    """The frame that has `box` in its middle, spanning `fill` of it the way that it is tightest."""
    sides = at_ratio(sides_of(box) / fill, ratio)
    return placed(centres_of(box) - sides / 2, sides)


def at_ratio(sides: Sides, ratio: float | None) -> Sides:
    """The least sides at `ratio` that hold `sides`."""
    if ratio is None:
        return sides
    height = max(sides[1], sides[0] / ratio)
    return np.array([height * ratio, height])


def inside(centre: Edges, sides: Sides, image_size: Size) -> Edges:
    corner = np.clip(centre - sides / 2, 0, np.maximum(image_size - sides, 0))
    return np.minimum(placed(corner, sides), frame(image_size))
