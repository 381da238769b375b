"""Steers a ranker towards a library's crops, with no training. Boxes here are shares of their picture.

Each example's crop is described against several anchors: the frame, the ranker's own crop, the subject and so on.
The anchors by which the examples best predict one another carry their crops over to a new picture,
if it is like them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..constraints.space import CropSpace
from ..geometry import Edges, Size, centres_of, frame, iou, placed, sides_of
from ..results import Proposal, Round
from ..search.protocols import Analysis, Scorer
from .folder import Library
from .likeness import Look, are_like, nearness
from .study import Anchors, StudiedExample, studied

MOST_EXAMPLES = 100

_FRAME_ANCHORS = 2
"""The first anchors, which suit any ratio."""
_SAME_RATIO = 0.1
_LIKENESS_GAIN, _AGREEMENT_GAIN = 3.0, 40.0
# An anchor that few examples have is trusted as if this many more had agreed only halfway.
_DOUBT = 2
_MOST_CARRIED = 48
_STYLE_GAIN, _RANKER_SHARE, _PENALTY_SHARE = 5.0, 0.2, 0.5
_BLUNDER = 0.5
_SIZE_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Taste:
    scorer: Scorer
    """The one that studied the examples."""
    examples: tuple[StudiedExample, ...]

    def steer(self, analysis: Analysis, ratio: float | None, judge: Analysis) -> Analysis:
        """`analysis` is by `scorer`. `judge` settles what the examples leave open: all, if none is like the picture."""
        if not self.applies_to(analysis):
            return judge
        anchors = Anchors.of(analysis, ratio)
        boxes, weights = self._carried(anchors, ratio)
        weights *= np.exp(_AGREEMENT_GAIN * self._agreement)[:, None] / np.maximum(weights.sum(1, keepdims=True), 1e-9)
        weights, boxes = weights.ravel(), boxes.reshape(-1, 4)
        best = np.argsort(-weights, kind="stable")[: min(_MOST_CARRIED, np.count_nonzero(weights))]
        # Someone who often slices heads or figures means to.
        care = 1 - np.mean([example.penalty > _BLUNDER for example in self.examples])
        return SteeredAnalysis(analysis, judge, boxes[best], weights[best] / weights[best].sum(), float(care))

    def applies_to(self, analysis: Analysis) -> bool:
        return bool(are_like(self._looks, Look.of(analysis)).any())

    @cached_property
    def _looks(self) -> list[Look]:
        return [example.anchors.look for example in self.examples]

    @cached_property
    def _agreement(self) -> NDArray[Any]:
        """For each way of carrying crops over, how well the other examples predict each one's own."""
        count = np.full(2 * len(self.examples[0].anchors.boxes), _DOUBT)
        total = count / 2
        for at, example in enumerate(self.examples):
            boxes, weights = self._carried(example.anchors, example.ratio)
            weights[:, at] = 0
            total += (iou(boxes, example.crop) * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
            count += weights.any(axis=1)
        return total / count

    def _carried(self, anchors: Anchors, ratio: float | None) -> tuple[Edges, NDArray[Any]]:
        """The examples' crops on another picture, [ways, examples, 4], and how much each counts."""
        own = np.stack([example.anchors.boxes for example in self.examples], axis=1)
        crops = np.array([example.crop for example in self.examples])
        targets = anchors.boxes[:, None]
        scales = sides_of(targets) / np.maximum(sides_of(own), 1e-3)
        boxes = (targets + (crops - own) * np.tile(scales, 2)).clip(0, 1)
        usable = sides_of(boxes).min(axis=2) > 0
        boxes[~usable] = [0, 0, 1, 1]

        # A shape that was imposed on an example says nothing of taste, so it carries over only to that shape.
        imposed = np.array([example.ratio or np.nan for example in self.examples])
        free = np.isnan(imposed)
        usable[_FRAME_ANCHORS:] &= free | (np.abs(np.log(imposed / (ratio or np.nan))) < _SAME_RATIO)
        if ratio:
            boxes = _reshaped(boxes, np.array(ratio), anchors.size, holding=True)
        # The second half of the ways keeps each crop's own shape.
        shapes = np.divide(*(sides_of(crops) * [example.anchors.size for example in self.examples]).T)
        boxes = np.concatenate([boxes, _reshaped(boxes, shapes, anchors.size, holding=False)])
        usable = np.concatenate([usable, usable & free & (not ratio)])
        usable &= are_like(self._looks, anchors.look)
        return boxes, usable * np.exp(_LIKENESS_GAIN * nearness(self._looks, anchors.look))


def _reshaped(boxes: Edges, ratios: NDArray[Any], size: Size, holding: bool) -> Edges:
    """`boxes` at `ratios` and inside the picture: around what they held, or else at the same area."""
    shape = np.stack([np.sqrt(ratios), 1 / np.sqrt(ratios)], axis=-1) / size
    scales = sides_of(boxes) / shape
    scale = scales.max(axis=-1) if holding else np.sqrt(scales.prod(axis=-1))
    sides = np.minimum(scale, 1 / shape.max(axis=-1))[..., None] * shape
    return placed(np.clip(centres_of(boxes) - sides / 2, 0, 1 - sides), sides)


@dataclass(eq=False)
class SteeredAnalysis(Analysis):
    """Scores a box mainly by its overlap with the crops that were carried over."""

    analysis: Analysis
    judge: Analysis
    carried: Edges
    weights: NDArray[Any]
    care: float

    def __post_init__(self) -> None:
        self.describe_as(self.analysis)

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares = boxes / frame(self.image_size)
        style = iou(shares[:, None], self.carried) @ self.weights
        penalty = _PENALTY_SHARE * self.care * self.penalty(shares)
        return (_STYLE_GAIN * style + _RANKER_SHARE * self.judge.score(boxes) - penalty).astype(np.float32)

    def composition(self, boxes: Edges) -> NDArray[np.float32]:
        """The carried crops lie on the picture's main subject, so only their size and shape count here."""
        sides = sides_of(boxes / frame(self.image_size))
        style = iou(_at_origin(sides)[:, None], _at_origin(sides_of(self.carried))) @ self.weights
        return (self.judge.composition(boxes) + _SIZE_GAIN * style).astype(np.float32)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        """The dense search's grid has no small boxes, and a taste may want them."""
        boxes = self.analysis.propose(space, rounds)
        if rounds or not isinstance(boxes, np.ndarray):
            return boxes
        return np.concatenate([boxes, self.carried * frame(self.image_size)])


def _at_origin(sides: NDArray[Any]) -> Edges:
    return placed(np.zeros_like(sides), sides)


@lru_cache(maxsize=2)
def taste_of(library: Library, scorer: Scorer) -> Taste | None:
    """From the user's own examples or, in a library with none, from the others. None if that leaves nothing."""
    rows: Sequence[int] = library.own_rows or range(len(library))
    picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_EXAMPLES), dtype=int)
    examples = studied(library, [library.example(rows[at]) for at in picks], scorer)
    return Taste(scorer, tuple(examples)) if examples else None
