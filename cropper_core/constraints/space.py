"""The crops that one image allows under some constraints, and the projection of any box onto them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import ConstraintError
from ..geometry import Edges, Size, areas_of, around, centres_of, overlap, placed, sides_of, to_pixels
from ..imaging.integral import IntegralImage
from ..imaging.masks import Mask, bounds, read_mask
from .framing import Framing
from .oversize import most_important_part
from .sizes import Sides, Sizes, allowed_sizes
from .value import Constraints

LEAST_SIDE_SHARE = 0.1
"""No crop is narrower or lower than this share of the largest one."""

NO_HEADS = np.empty((0, 4))

_MARGIN_SHARES = (1.0, 0.5, 0.25, 0.0)
# A crop around a subject has the subject's centre at least this far in, where the image allows.
_SUBJECT_INSET = 0.25
_RETREAT_STEPS = 8
_WITHIN = 0.95


@dataclass(frozen=True)
class CropSpace:
    """Every box that `project` returns is in whole pixels and meets the constraints."""

    image_size: Size
    ratio: float | None
    sizes: Sizes
    spans: tuple[Edges, ...] = ()
    """Along each axis a crop holds these, or lies within them if it is too small. Later ones win."""
    avoided: IntegralImage | None = None
    refuges: Edges | None = None
    """Allowed crops of the smallest size, towards which a box retreats from the avoid mask."""
    area: float | None = None
    """The area in pixels to scale boxes to, when tightness has settled it."""
    subject_cut: bool = False
    notes: tuple[str, ...] = ()
    centre: Edges | None = None
    """The subject's, which stays clear of a crop's sides."""
    window: Edges | None = None
    """Given where only this part of the image is worth searching."""
    closest: Sides | None = None
    """The least size that holds the subject, before any output size raises it."""
    content: Edges | None = None
    """Given where the image has a border, which crops stay inside."""

    @property
    def limits(self) -> Edges:
        return np.array([0, 0, *self.image_size]) if self.content is None else self.content

    @property
    def searched(self) -> Edges:
        return self.limits if self.window is None else self.window

    def project(self, boxes: Edges) -> Edges:
        """The allowed crop near each of `boxes`, which are in pixels and may be fractional or stray outside."""
        centres, sides = centres_of(boxes), np.maximum(sides_of(boxes), 1)
        if self.area is not None:
            low, high = self.sizes.smallest, self.sizes.largest
            sides = np.clip(sides * np.sqrt(self.area / sides.prod(axis=1, keepdims=True)), low, high)
            # One side may have stopped at a bound, and then the other makes up for it.
            for axis in (0, 1):
                sides[:, axis] = np.clip(self.area / sides[:, 1 - axis], low[axis], high[axis])
        sides = self.sizes.nearest(sides)
        if self.centre is not None and not self.subject_cut:
            reach = (0.5 - _SUBJECT_INSET) * sides
            centres = np.clip(centres, self.centre - reach, self.centre + reach)
        crops = self._snap(centres, sides)
        if self.avoided is not None and self.refuges is not None:
            blocked = self.avoided.sums(crops) > 0
            crops[blocked] = self._retreat(crops[blocked], self.avoided, self.refuges)
        return crops

    def place(self, corners: Edges, sides: Sides) -> Edges:
        """The allowed top left corners nearest to `corners`, the avoid mask aside."""
        for span in self.spans:
            start, end = span[:2], span[2:] - sides
            corners = np.clip(corners, np.minimum(start, end), np.maximum(start, end))
        limits = self.limits
        return np.minimum(np.maximum(corners, limits[:2]), limits[2:] - sides)

    def _snap(self, centres: Edges, sides: Sides) -> Edges:
        sides = self.sizes.nearest(sides)
        return placed(self.place(to_pixels(centres - sides / 2), sides), sides)

    def _retreat(self, boxes: Edges, avoided: IntegralImage, refuges: Edges) -> Edges:
        distances = np.abs(centres_of(boxes)[:, None] - centres_of(refuges)).sum(axis=2)
        clear, blocked = refuges[distances.argmin(axis=1)], boxes
        for _ in range(_RETREAT_STEPS):
            between = (clear + blocked) / 2
            trial = self._snap(centres_of(between), sides_of(between))
            hit = avoided.sums(trial)[:, None] > 0
            clear, blocked = np.where(hit, clear, trial), np.where(hit, trial, blocked)
        return clear


def crop_space(
    image_size: Size,
    constraints: Constraints,
    heads: Edges = NO_HEADS,
    sizes: Sizes | None = None,
    framing: Framing | None = None,
    content: Edges | None = None,
) -> CropSpace:
    """Resolves `constraints` against an image. `heads`, in pixels and surest first, matter if the subject can't fit.

    `sizes` replaces those that the constraints allow. `framing` stands for their subject, shot and fill.
    Crops stay within `content`, unless what they must hold, or their least size, needs the border too.
    """
    keep = read_mask(constraints.keep, image_size, "keep mask")
    avoid = read_mask(constraints.avoid, image_size, "avoid mask")
    terms = constraints.describe() + ["the subject"] * (framing is not None and not constraints.shot)
    kept = None if keep is None else bounds(keep)
    if framing is None and kept is not None:
        framing = Framing(kept, keep)
    held = None if framing is None else framing.extent if kept is None else around(np.array([framing.extent, kept]))
    held_sides = np.zeros(2) if held is None else sides_of(held)
    if content is not None and (held is None or (framing and framing.exact) or _mostly_within(held, content)):
        sizes = sizes or allowed_sizes(tuple(sides_of(content)), constraints, held_sides)
        if sizes is not None and held is not None:
            held = np.clip(held, np.tile(content[:2], 2), np.tile(content[2:], 2))
    if sizes is None:
        content, sizes = None, allowed_sizes(image_size, constraints, held_sides)
    if sizes is None:
        raise _unmet(image_size, terms)
    least = LEAST_SIDE_SHARE * sizes.largest if framing is None or framing.least is None else framing.least
    free = CropSpace(image_size, constraints.ratio, sizes.at_least(least), content=content)
    if keep is None and constraints.keep is not None:
        free = _noted(free, "The keep mask is empty, so the crop was chosen without it.")

    choices = [free]
    if framing is not None and held is not None:
        margin = 0 if framing.exact else constraints.margin
        choices = list(_around_subject(free, framing, held, margin, heads))
        if kept is not None and (sides_of(kept) <= sizes.largest).all():
            choices = [replace(choice, spans=(*choice.spans, kept)) for choice in choices]
    choices = [replace(choice, closest=choice.sizes.smallest) for choice in choices]
    if constraints.size and not (framing and framing.exact):
        wanted = np.array(constraints.size)
        choices = [replace(choice, sizes=choice.sizes.at_least(wanted)) for choice in choices] + choices
    if framing is not None and framing.most is not None:
        choices = [replace(choice, sizes=choice.sizes.at_most(framing.most)) for choice in choices]
    if avoid is None:
        return choices[0]

    avoided = IntegralImage(avoid, np.int32)
    for choice in choices:
        sides = choice.sizes.smallest
        first, last = choice.place(0 * sides, sides), choice.place(np.array(image_size), sides)
        corners = _spread_corners(avoided.window_sums(sides, first, last) == 0) + first
        if len(corners):
            return replace(choice, avoided=avoided, refuges=placed(corners, sides))
    terms += ["the avoid mask"] if keep is None else ["the keep mask", "the avoid mask"]
    raise _unmet(image_size, terms, " Even the smallest allowed crop, {}x{}, touches the avoid mask.".format(*sides))


def _mostly_within(box: Edges, content: Edges) -> bool:
    return bool(overlap(box, content) >= _WITHIN * areas_of(box))


def _spread_corners(clear: Mask) -> Edges:
    """Some of the places that are `clear`, from all over. It is empty only if there is no such place."""
    rows = _spread(np.flatnonzero(clear.any(axis=1)))
    corners = [(x, y) for y in rows for x in _spread(np.flatnonzero(clear[y]))]
    return np.array(corners, dtype=np.int64).reshape(-1, 2)


def _spread(values: NDArray[np.intp], count: int = 12) -> NDArray[np.intp]:
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).astype(np.intp)]


def _around_subject(
    space: CropSpace, framing: Framing, held: Edges, margin: float, heads: Edges
) -> Iterator[CropSpace]:
    """Ways to hold the subject, from the most generous to the least. `held` has what is to be kept too."""
    room, subject = space.sizes.largest, framing.extent
    too_long = sides_of(held) > room
    space = replace(space, centre=centres_of(subject) if framing.centred else None, window=framing.window)
    for share in _MARGIN_SHARES:
        reach = to_pixels(share * margin * sides_of(subject).max())
        padded = around(np.array([held, subject + reach * np.array([-1, -1, 1, 1])]))
        padded = np.clip(padded, np.tile(space.limits[:2], 2), np.tile(space.limits[2:], 2))
        if ((sides_of(padded) > room) & ~too_long).any():
            continue
        holding = replace(space, sizes=space.sizes.at_least(sides_of(padded)), spans=(padded,))
        if too_long.any() and not framing.exact:
            yield _cut(holding, framing, held, heads)
        elif share == 1 or framing.quiet:
            yield holding
        else:
            yield _noted(holding, "The margin was reduced to make the subject fit.")


def _cut(space: CropSpace, framing: Framing, held: Edges, heads: Edges) -> CropSpace:
    room, [padded] = space.sizes.largest, space.spans
    if framing.region is None or (sides_of(framing.extent) <= room).all():
        note = "No crop holds both the subject and what is to be kept, so the subject is cut."
        return _noted(replace(space, spans=(padded, framing.extent), subject_cut=True), note)
    part, name = most_important_part(framing.region, padded, room, heads)
    note = "The subject ({}x{}) doesn't fit the largest allowed crop ({}x{}), so it is cut. Its {} is kept."
    return _noted(replace(space, spans=(padded, part), subject_cut=True), note.format(*sides_of(held), *room, name))


def _noted(space: CropSpace, note: str) -> CropSpace:
    return replace(space, notes=(*space.notes, note))


def _unmet(image_size: Size, terms: list[str], detail: str = "") -> ConstraintError:
    return ConstraintError(
        "No crop of this {}x{} image satisfies {}.{}".format(*image_size, " and ".join(terms), detail)
    )
