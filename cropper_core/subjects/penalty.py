"""What it costs a crop to slice, or leave out, a head, a figure or text. Boxes here are shares of the image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import Edges, areas_of, overlap, sides_of
from .detections import HAIR, Detections, SceneDetections, padded

_NO_ONE = 2.5
"""The penalty for losing the whole of every main head."""
# Holding not even this share of one costs more again, or a crop would flee from a head that can't fit.
_GLIMPSE, _NO_GLIMPSE = 0.25, 2.0
# Of heads that count the same, the one nearest the vertical centre line leads by this much. That outweighs the
# composition net's preference, which follows how people look.
_LEAD = 1.0
# Detected text is a little too large or too small, by a share of the image. As with heads, the tighter box decides.
_WORD_MARGINS = (-0.02, 0.01)
# Heads and figures under these sizes matter less, even when they are the largest.
_SMALL_HEAD, _SMALL_FIGURE = 0.08, 0.4


class Rule(NamedTuple):
    """How one region of a detection is protected."""

    padding: tuple[float, float, float, float]
    """From the detection's box to the region, in shares of the box."""
    penalty: float
    """What slicing the region takes off the score."""
    full_cut: float
    """Losing this share of the region counts as slicing it."""
    omission: float
    """Leaving it out altogether is this share of the blunder."""

    def rows(self, detections: Detections, importance: NDArray[Any]) -> NDArray[Any]:
        """For each detection: the region's edges, and this rule's other three numbers as they apply to it."""
        penalty = self.penalty * detections.certainty**2 * importance**5
        full_cut = np.full(len(penalty), self.full_cut)
        # What is in the background may be left out at little cost, but is still better not sliced.
        omission = self.omission * importance**2
        return np.column_stack([padded(detections.boxes, self.padding), penalty, full_cut, omission])


# Where hair and hats can't all fit, the bare box decides.
_HEAD = Rule((0, 0, 0, 0), 1.5, 0.15, 0.7)
_HAIR = Rule(HAIR, 1.0, 0.15, 0.7)
# Photographers cut legs and shoulders all the time, but not a torso from top to bottom.
_TORSO = Rule((0.08, 0.1, -0.08, -0.5), 0.5, 0.2, 0.5)
_WORDS = Rule((0, 0, 0, 0), 1.05, 0.12, 0.2)


class CutPenalty:
    """0 for a crop that slices nothing and keeps what matters. Slicing the main head gives about 2.5."""

    def __init__(self, scene: SceneDetections) -> None:
        table = np.concatenate([np.empty((0, 7)), *_protected(scene)], dtype=np.float32)
        self._regions = table[:, :4]
        self._areas = np.maximum(areas_of(self._regions), 1e-9)
        self._penalty, self._full_cut, self._omission = table[:, 4:].T
        # The first regions are the heads or, with none, the torsos.
        leading, small = (scene.heads, _SMALL_HEAD) if len(scene.heads.boxes) else (scene.figures, _SMALL_FIGURE)
        self._leading = leading.certainty**2 * leading.importance(small)
        self._lead = _only_the_central(scene.heads, self._leading)

    def slicing(self, crops: Edges) -> NDArray[Any]:
        """As the penalty, for crops whose subject is given: leaving anything else out is free."""
        kept = overlap(crops[:, None], self._regions) / self._areas
        return np.minimum(np.minimum(1 - kept, 2 * kept) / self._full_cut, 1) @ self._penalty

    def __call__(self, crops: Edges) -> NDArray[Any]:
        kept = overlap(crops[:, None], self._regions) / self._areas
        lost = 1 - kept
        # The gentle slope of `1 + lost` leads to the best cut of a thing that can't fit.
        sliced = np.minimum(lost / self._full_cut, 1 + lost)
        omitted = self._omission + 2 * kept / self._full_cut
        penalty = np.minimum(sliced, omitted) @ self._penalty
        # Part of a leading region is better than none at all.
        held = kept[:, : len(self._leading)]
        penalty += _NO_ONE * _shortfall(held, self._leading)
        penalty += _LEAD * _shortfall(held, self._lead)
        penalty += _NO_GLIMPSE * _shortfall(np.minimum(held / _GLIMPSE, 1), self._leading**3)
        return penalty


def _protected(scene: SceneDetections) -> Iterator[NDArray[Any]]:
    heads, figures, texts = scene.heads, scene.figures, scene.texts
    if len(heads.boxes):
        importance = heads.importance(_SMALL_HEAD)
        yield _HEAD.rows(heads, importance)
        yield _HAIR.rows(heads, importance)
    if len(figures.boxes):
        yield _TORSO.rows(figures, figures.importance(_SMALL_FIGURE))
    for margin in _WORD_MARGINS if len(texts.boxes) else ():
        reach = np.maximum(margin, -sides_of(texts.boxes) / 4)
        widened = texts._replace(boxes=texts.boxes + np.hstack([-reach, reach]))
        yield _WORDS.rows(widened, np.ones(len(reach)))


def _only_the_central(heads: Detections, weights: NDArray[Any]) -> NDArray[Any]:
    """`weights` for one head alone where several could claim the crop, and otherwise for none."""
    alone, rivals = np.zeros_like(weights), np.flatnonzero(heads.prominence == 1)
    if len(rivals) > 1:
        central = rivals[heads.offsets[rivals].argmin()]
        alone[central] = weights[central]
    return alone


def _shortfall(held: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """By how much each crop's best region falls short of holding the weightiest one whole."""
    return weights.max(initial=0) - (held * weights).max(axis=1, initial=0)
