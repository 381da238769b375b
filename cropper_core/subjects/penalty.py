"""What it costs a crop to slice or leave out a head, a figure, an object or text. Boxes are shares of the image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import Edges, overlap, share_kept, sides_of
from .detections import HAIR, Detections, SceneDetections, padded

_NO_ONE = 2.5
"""The penalty for losing the whole of every main head."""
# Holding not even this share of one costs more again, or a crop would flee from a head that can't fit.
_GLIMPSE, _NO_GLIMPSE = 0.25, 3.2
# Of heads that count the same, the one nearest the vertical centre line leads by this much. That outweighs the
# composition net's preference, which follows how people look.
_LEAD = 1.0
# Detected text is a little too large or too small, by a share of the image. As with heads, the tighter box decides.
_WORD_MARGINS = (-0.015, 0.025)
# Beside a subject, all the text together costs no more than this.
_MOST_FOR_TEXT = 3.0
# Beside a subject, fine print and logos count so much.
_FINE_PRINT = 0.6
# Heads and figures under these sizes matter less, even when they are the largest.
_SMALL_HEAD, _SMALL_FIGURE = 0.08, 0.4
# An object counts from nothing to fully between these probabilities that the picture is about it.
_OBJECT_RANGE = (0.35, 0.7)
# Photographers crop into these all the time.
_OBJECT_WEIGHTS = {"person": 0.0, "building": 0.3, "plant": 0.3}
# A detected edge falls short by about this share of the image.
_OBJECT_MARGIN = 0.012
# Anyone between these heights, and over, is noticed if the crop halves them.
_BYSTANDER_HEIGHT = (0.18, 0.3)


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

    def rows(self, boxes: Edges, weights: NDArray[Any], importance: NDArray[Any] | float = 1.0) -> NDArray[Any]:
        """For each box: the region's edges, and this rule's other three numbers as they apply to it."""
        rows = np.empty((len(boxes), 7), np.float32)
        rows[:, :4], rows[:, 4], rows[:, 5] = padded(boxes, self.padding), self.penalty * weights, self.full_cut
        # What is in the background may be left out at little cost, but is still better not sliced.
        rows[:, 6] = self.omission * importance**2
        return rows


# Where hair and hats can't all fit, the bare box decides.
_HEAD = Rule((0, 0, 0, 0), 1.4, 0.12, 0.6)
_HAIR = Rule(HAIR, 0.95, 0.15, 0.6)
# Photographers cut legs and shoulders all the time, but not a torso from top to bottom.
_TORSO = Rule((0.08, 0.1, -0.08, -0.5), 0.3, 0.2, 0.0)
_BYSTANDER = Rule((0.15, 0.2, -0.15, -0.5), 0.4, 0.2, 0.0)
_OBJECT = Rule((0, 0, 0, 0), 0.6, 0.08, 2.0)
_ROOM = Rule((-0.1, -0.1, 0.1, 0.1), 0.12, 0.12, 2.0)
# Where no head is seen on a creature, it is likeliest at the top.
_TOP = Rule((0, -0.04, 0, -0.75), 1.2, 0.3, 2.0)
_WORDS = Rule((0, 0, 0, 0), 1.4, 0.12, 0.06)


class CutPenalty:
    """0 for a crop that slices nothing and keeps what matters. Slicing the main head gives about 2.5."""

    def __init__(self, scene: SceneDetections) -> None:
        subjects, texts = list(_subject_rows(scene)), list(_text_rows(scene))
        table = np.concatenate([np.empty((0, 7)), *subjects, *texts], dtype=np.float32)
        self._regions = table[:, :4]
        self._penalty, self._full_cut, self._omission = table[:, 4:].T
        self._first_text = sum(map(len, subjects))
        self._most_for_text = _MOST_FOR_TEXT if scene.has_subject else np.inf
        # The first regions are the heads or, with none, the torsos.
        leading, small = (scene.heads, _SMALL_HEAD) if len(scene.heads.boxes) else (scene.figures, _SMALL_FIGURE)
        self._leading = leading.certainty**2 * leading.importance(small)
        self._lead = _only_the_central(scene.heads, self._leading)

    def __call__(self, crops: Edges) -> NDArray[Any]:
        kept = share_kept(crops[:, None], self._regions)
        lost = 1 - kept
        # The gentle slope of `1 + lost` leads to the best cut of a thing that can't fit.
        sliced = np.minimum(lost / self._full_cut, 1 + lost)
        omitted = self._omission + 2 * kept / self._full_cut
        penalty = self._total(np.minimum(sliced, omitted))
        # Part of a leading region is better than none at all.
        held = kept[:, : len(self._leading)]
        penalty += _NO_ONE * _shortfall(held, self._leading)
        penalty += _LEAD * _shortfall(held, self._lead)
        penalty += _NO_GLIMPSE * _shortfall(np.minimum(held / _GLIMPSE, 1), self._leading**3)
        return penalty

    def slicing(self, crops: Edges) -> NDArray[Any]:
        """As the penalty, for crops whose subject is given: leaving anything else out is free."""
        kept = share_kept(crops[:, None], self._regions)
        return self._total(np.minimum(np.minimum(1 - kept, 2 * kept) / self._full_cut, 1))

    def _total(self, blunders: NDArray[Any]) -> NDArray[Any]:
        costs = blunders * self._penalty
        for_text = np.minimum(costs[:, self._first_text :].sum(axis=1), self._most_for_text)
        return costs[:, : self._first_text].sum(axis=1) + for_text


def _subject_rows(scene: SceneDetections) -> Iterator[NDArray[Any]]:
    heads, figures, objects = scene.heads, scene.figures, scene.objects
    # Cutting the subject must cost more than slicing all the fine print.
    fine_print = _cost_of_fine_print(scene)
    if len(heads.boxes):
        importance = heads.importance(_SMALL_HEAD)
        # No crop of a crowd misses everyone, so there each counts for less.
        weights = heads.certainty**2 * importance**5 / max(1, len(heads.sure) - 1) ** 0.5
        for rule in (_HEAD, _HAIR):
            yield rule.rows(heads.boxes, weights, importance)
    if len(figures.boxes):
        importance = figures.importance(_SMALL_FIGURE)
        weights = figures.certainty**2 * importance**5 * (1 + fine_print / _TORSO.penalty)
        yield _TORSO.rows(figures.boxes, weights, importance)
        tall = np.interp(sides_of(figures.boxes)[:, 1], _BYSTANDER_HEIGHT, (0, 1))
        yield _BYSTANDER.rows(figures.boxes, figures.certainty * tall / max(1, len(figures.sure) - 2))
    if len(objects.boxes):
        kinds = [_OBJECT_WEIGHTS.get(label, 1.0) for label in scene.labels]
        weights = np.interp(objects.confidence, _OBJECT_RANGE, (0, 1)) * kinds
        weights *= 1 + fine_print / _OBJECT.penalty
        boxes = objects.boxes + _OBJECT_MARGIN * np.array([-1, -1, 1, 1])
        yield _OBJECT.rows(boxes, weights)
        yield _ROOM.rows(boxes, weights)
        if "animal" in scene.labels:
            headless = overlap(boxes[:, None], heads.sure).sum(axis=1) == 0
            yield _TOP.rows(boxes, weights * (headless & np.isin(scene.labels, ["animal"])))


def _cost_of_fine_print(scene: SceneDetections) -> float:
    if not len(scene.texts.boxes):
        return 0
    weight = _text_weights(scene)[scene.is_fine_print].sum()
    return min(len(_WORD_MARGINS) * _WORDS.penalty * weight, _MOST_FOR_TEXT)


def _text_weights(scene: SceneDetections) -> NDArray[Any]:
    return scene.texts.certainty**2 * np.where(scene.is_fine_print & scene.has_subject, _FINE_PRINT, 1)


def _text_rows(scene: SceneDetections) -> Iterator[NDArray[Any]]:
    texts = scene.texts
    for margin in _WORD_MARGINS if len(texts.boxes) else ():
        reach = np.maximum(margin, -sides_of(texts.boxes) / 4)
        yield _WORDS.rows(texts.boxes + np.hstack([-reach, reach]), _text_weights(scene))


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
