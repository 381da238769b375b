"""What a crop must not slice: heads, figures and text. Boxes here are shares of the image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .geometry import Edges, Size, areas_of, around, centres_of, frame, overlap, sides_of, to_pixels

_NO_ONE = 2.5
"""The penalty for losing the whole of every main head."""
# Holding not even this share of one costs more again, or a crop would flee from a head that can't fit.
_SIGHT, _NO_SIGHT = 0.25, 2.0
# Of heads that count the same, the one nearest the vertical centre line leads by this much. That outweighs the
# composition net's preference, which follows how people look.
_LEAD = 1.0
_SURE, _CERTAIN = 0.6, 0.85
# Things of this share of the largest one's size count the same, or hair would decide between two people.
_ALIKE = 0.7
# Between these offsets from the middle, a thing's size comes to count for this share: it is likely a passer-by.
_OUTSKIRTS, _BYSTANDER = (0.28, 0.42), 0.4
# Beside the largest of its kind, a head or a figure of under this share of its size is part of the background.
_LEAST_MAIN_SIZE = 0.55


class Rule(NamedTuple):
    """How one region of a thing is protected."""

    padding: tuple[float, float, float, float]
    """From the thing's box to the region, in shares of the box."""
    penalty: float
    """What slicing the region takes off the score."""
    full_cut: float
    """Losing this share of the region counts as slicing it."""
    omission: float
    """Leaving it out altogether is this share of the blunder."""


# A found head is approximate, and hair and hats lie outside it. Where they can't all fit, the bare box decides.
_HEAD = Rule((0, 0, 0, 0), 1.5, 0.15, 0.7)
_HAIR = Rule((-0.15, -0.2, 0.15, 0.1), 1.0, 0.15, 0.7)
# Photographers cut legs and shoulders all the time, but not a torso from top to bottom.
_TORSO = Rule((0.08, 0.1, -0.08, -0.5), 0.5, 0.2, 0.5)
_WORDS = Rule((0, 0, 0, 0), 1.05, 0.12, 0.2)
# Found text is a little too large or too small, by a share of the image. As with heads, the tighter box decides.
_WORD_MARGINS = (-0.02, 0.01)
# Heads and figures under these sizes matter less, even when they are the largest.
_SMALL_HEAD, _SMALL_FIGURE = 0.08, 0.4


class Found(NamedTuple):
    """Things of one kind."""

    boxes: Edges = np.empty((0, 4))
    confidence: NDArray[Any] = np.empty(0)
    appeal: NDArray[Any] | float = 1.0
    """Each counts as this share of its size."""

    @property
    def certainty(self) -> NDArray[Any]:
        return np.minimum(self.confidence / _CERTAIN, 1)

    @property
    def offsets(self) -> NDArray[Any]:
        """From the vertical centre line."""
        return np.abs(centres_of(self.boxes)[:, 0] - 0.5)

    @property
    def prominence(self) -> NDArray[Any]:
        """From 0 to 1: each one's size beside the largest. One that is doubtful or far to a side counts as smaller."""
        centrality = np.interp(self.offsets, _OUTSKIRTS, (1, _BYSTANDER))
        sizes = np.sqrt(areas_of(self.boxes)) * self.certainty * self.appeal * centrality
        return np.minimum(sizes / (_ALIKE * sizes.max(initial=1e-9)), 1)

    def standing(self, small: float) -> NDArray[Any]:
        return self.prominence * np.minimum(np.sqrt(areas_of(self.boxes)) / small, 1)

    @property
    def main(self) -> Edges:
        """The sure ones that stand out, the most prominent first."""
        prominence = self.prominence
        order = (-prominence).argsort(kind="stable")
        return self.boxes[order[((self.confidence >= _SURE) & (prominence >= _LEAST_MAIN_SIZE))[order]]]


NOTHING = Found()


@dataclass(frozen=True, eq=False)
class Things:
    heads: Found = NOTHING
    figures: Found = NOTHING
    """People, animals and drawn characters."""
    texts: Found = NOTHING
    find_object: Callable[[], Edges | None] = field(default=lambda: None, repr=False)
    """Gives the one object that stands out, if there is such a thing. Few crops need it."""

    def head_boxes(self, image_size: Size) -> Edges:
        """The main heads in pixels, with some of their hair."""
        return to_pixels(_padded(self.heads.main, np.array(_HAIR.padding) / 2) * frame(image_size))

    @property
    def subject(self) -> Edges | None:
        """The box that holds the main figures, or else the object that stands out."""
        boxes = np.concatenate([self.figures.main, _padded(self.heads.main, _HAIR.padding)])
        return around(boxes.clip(0, 1)) if len(boxes) else self.find_object()

    def harm(self, crops: Edges) -> NDArray[Any]:
        """0 for a crop that slices nothing and keeps what matters. Slicing the main head gives about 2.5."""
        regions, areas, penalty, full_cut, omission = self._regions
        kept = overlap(crops[:, None], regions) / areas
        lost = 1 - kept
        # The gentle slope of `1 + lost` leads to the best cut of a thing that can't fit.
        harm = np.minimum(np.minimum(lost / full_cut, 1 + lost), omission + 2 * kept / full_cut) @ penalty
        # The first regions are the heads or, with none, the torsos. Part of one is better than none at all.
        leading = self._leading
        held = kept[:, : len(leading)]
        for cost, shares, weights in (
            (_NO_ONE, held, leading),
            (_LEAD, held, self._lead),
            (_NO_SIGHT, np.minimum(held / _SIGHT, 1), leading**3),
        ):
            harm += cost * (weights.max(initial=0) - (shares * weights).max(axis=1, initial=0))
        return harm

    @cached_property
    def _leading(self) -> NDArray[Any]:
        found, small = (self.heads, _SMALL_HEAD) if len(self.heads.boxes) else (self.figures, _SMALL_FIGURE)
        return found.certainty**2 * found.standing(small)

    @cached_property
    def _lead(self) -> NDArray[Any]:
        """As `_leading`, for one head alone where several could claim the crop, and otherwise for none."""
        weights, rivals = np.zeros_like(self._leading), np.flatnonzero(self.heads.prominence == 1)
        if len(rivals) > 1:
            lead = rivals[self.heads.offsets[rivals].argmin()]
            weights[lead] = self._leading[lead]
        return weights

    @cached_property
    def _regions(self) -> tuple[NDArray[np.float32], ...]:
        heads, figures, texts = self.heads, self.figures, self.texts
        groups = [
            (heads.boxes, heads, rule, heads.standing(_SMALL_HEAD)) for rule in (_HEAD, _HAIR) if len(heads.boxes)
        ]
        if len(figures.boxes):
            groups.append((figures.boxes, figures, _TORSO, figures.standing(_SMALL_FIGURE)))
        for margin in _WORD_MARGINS if len(texts.boxes) else ():
            reach = np.maximum(margin, -sides_of(texts.boxes) / 4)
            groups.append((texts.boxes + np.hstack([-reach, reach]), texts, _WORDS, np.ones(len(reach))))
        rows = [np.empty((0, 7))]
        for boxes, found, rule, standing in groups:
            penalty = rule.penalty * found.certainty**2 * standing**5
            # What is in the background may be left out at little cost, but is still better not sliced.
            numbers = penalty, np.full(len(penalty), rule.full_cut), rule.omission * standing**2
            rows.append(np.column_stack([_padded(boxes, rule.padding), *numbers]))
        table = np.concatenate(rows, dtype=np.float32)
        return table[:, :4], np.maximum(areas_of(table[:, :4]), 1e-9), *table[:, 4:].T


NO_THINGS = Things()


def _padded(boxes: Edges, padding: Any) -> Edges:
    return np.minimum(np.maximum(boxes + padding * sides_of(boxes)[:, [0, 1, 0, 1]], 0), 1)
