"""Steers a ranker towards a library's crops, with no training. Boxes here are shares of their picture.

Each example's crop is described against several anchors: the frame, the ranker's own crop, the subject and so on.
The anchors by which the examples best predict one another carry their crops over to a new picture.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .concurrency import checkpoint
from .constraints import Constraints
from .geometry import Edges, Size, centres_of, frame, iou, largest_sides, placed, sides_of
from .images import as_pixels
from .library.examples import Example, Label
from .library.folder import Library
from .pipeline import search
from .results import Round
from .scorers import Look, Proposes
from .scorers.ranker import Ranker, RankerLook
from .space import CropSpace
from .things import Things

MOST_EXAMPLES = 100

_FRAME_ANCHORS = 2
"""The first anchors, which suit any ratio."""
_SAME_RATIO = 0.1
_LIKENESS_GAIN, _AGREEMENT_GAIN = 3.0, 40.0
# An anchor that few examples have is trusted as if this many more had agreed only halfway.
_DOUBT = 2
_MOST_CARRIED = 48
_STYLE_GAIN, _RANKER_SHARE, _HARM_SHARE = 5.0, 0.2, 0.5
_BLUNDER = 0.5


class Sight(NamedTuple):
    """A picture, as far as taste goes."""

    anchors: Edges
    """NaN where the picture has no such thing."""
    size: Size
    summary: NDArray[np.float32]

    @classmethod
    def of(cls, look: RankerLook, ratio: float | None) -> Sight:
        size, things = look.image_size, look.things
        sides = largest_sides(size, ratio) / size
        own = np.array(search(look, Constraints(ratio), proposer=look.propose)[0].box.edges) / frame(size)
        found = [things.subject, *(next(iter(kind.main), None) for kind in (things.figures, things.heads))]
        anchors = [placed((1 - sides) / 2, sides), own, *(np.full(4, np.nan) if box is None else box for box in found)]
        return cls(np.array(anchors), size, look.summary)


class Lesson(NamedTuple):
    sight: Sight
    crop: Edges
    ratio: float | None
    harm: float


@dataclass(frozen=True, eq=False)
class Taste:
    lessons: tuple[Lesson, ...]

    def steer(self, look: RankerLook, ratio: float | None, judge: Look | None = None) -> SteeredLook:
        """`judge` settles what the examples leave open, in place of the ranker."""
        sight = Sight.of(look, ratio)
        boxes, weights = self._carried(sight, ratio)
        weights *= np.exp(_AGREEMENT_GAIN * self._agreement)[:, None] / np.maximum(weights.sum(1, keepdims=True), 1e-9)
        weights, boxes = weights.ravel(), boxes.reshape(-1, 4)
        best = np.argsort(-weights, kind="stable")[: min(_MOST_CARRIED, np.count_nonzero(weights))]
        # Someone who often slices heads or figures means to.
        care = 1 - np.mean([lesson.harm > _BLUNDER for lesson in self.lessons])
        return SteeredLook(look, judge or look, boxes[best], weights[best] / weights[best].sum(), float(care))

    @cached_property
    def _agreement(self) -> NDArray[Any]:
        """For each way of carrying crops over, how well the other examples predict each one's own."""
        count = np.full(2 * len(self.lessons[0].sight.anchors), _DOUBT)
        total = count / 2
        for at, lesson in enumerate(self.lessons):
            boxes, weights = self._carried(lesson.sight, lesson.ratio)
            weights[:, at] = 0
            total += (iou(boxes, lesson.crop) * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
            count += weights.any(axis=1)
        return total / count

    def _carried(self, sight: Sight, ratio: float | None) -> tuple[Edges, NDArray[Any]]:
        """The examples' crops on another picture, [ways, examples, 4], and how much each counts."""
        own = np.stack([lesson.sight.anchors for lesson in self.lessons], axis=1)
        crops, anchors = np.array([lesson.crop for lesson in self.lessons]), sight.anchors[:, None]
        boxes = anchors + (crops - own) * np.tile(sides_of(anchors) / np.maximum(sides_of(own), 1e-3), 2)
        boxes = boxes.clip(0, 1)
        usable = sides_of(boxes).min(axis=2) > 0
        boxes[~usable] = [0, 0, 1, 1]

        # A shape that was imposed on an example says nothing of taste, so it carries over only to that shape.
        imposed = np.array([lesson.ratio or np.nan for lesson in self.lessons])
        free = np.isnan(imposed)
        usable[_FRAME_ANCHORS:] &= free | (np.abs(np.log(imposed / (ratio or np.nan))) < _SAME_RATIO)
        if ratio:
            boxes = _reshaped(boxes, np.array(ratio), sight.size, holding=True)
        # The second half of the ways keeps each crop's own shape.
        shapes = np.divide(*(sides_of(crops) * [lesson.sight.size for lesson in self.lessons]).T)
        boxes = np.concatenate([boxes, _reshaped(boxes, shapes, sight.size, holding=False)])
        usable = np.concatenate([usable, usable & free & (not ratio)])
        likeness = np.array([lesson.sight.summary for lesson in self.lessons]) @ sight.summary
        return boxes, usable * np.exp(_LIKENESS_GAIN * likeness.astype(np.float64))


def _reshaped(boxes: Edges, ratios: NDArray[Any], size: Size, holding: bool) -> Edges:
    """`boxes` at `ratios` and inside the picture: around what they held, or else at the same area."""
    shape = np.stack([np.sqrt(ratios), 1 / np.sqrt(ratios)], axis=-1) / size
    scales = sides_of(boxes) / shape
    scale = scales.max(axis=-1) if holding else np.sqrt(scales.prod(axis=-1))
    sides = np.minimum(scale, 1 / shape.max(axis=-1))[..., None] * shape
    return placed(np.clip(centres_of(boxes) - sides / 2, 0, 1 - sides), sides)


@dataclass(frozen=True, eq=False)
class SteeredLook(Proposes):
    """Scores a box mainly by its overlap with the crops that were carried over."""

    look: RankerLook
    judge: Look
    carried: Edges
    weights: NDArray[Any]
    care: float

    @property
    def image_size(self) -> Size:
        return self.look.image_size

    @property
    def things(self) -> Things:
        return self.look.things

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares = boxes / frame(self.image_size)
        style = iou(shares[:, None], self.carried) @ self.weights
        harm = _HARM_SHARE * self.care * self.things.harm(shares)
        return (_STYLE_GAIN * style + _RANKER_SHARE * self.judge.score(boxes) - harm).astype(np.float32)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        """The dense search's grid has no small boxes, and a taste may want them."""
        boxes = self.look.propose(space, rounds)
        return boxes if rounds or boxes is None else np.concatenate([boxes, self.carried * frame(self.image_size)])


@lru_cache(maxsize=2)
def taste_of(library: Library, ranker: Ranker) -> Taste | None:
    """From the user's own examples or, in a library with none, from the others. None if that leaves nothing."""
    rows: Sequence[int] = library.own_rows or range(len(library))
    picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_EXAMPLES), dtype=int)
    lessons = []
    for example in (library.example(rows[at]) for at in picks):
        checkpoint()
        key = example, ranker
        if key not in _learnt:
            if len(_learnt) > 10 * MOST_EXAMPLES:
                _learnt.clear()
            _learnt[key] = _lesson(ranker.look(as_pixels(library.thumbnail(example))), example.best_label)
        lessons.append(_learnt[key])
    return Taste(tuple(lessons)) if lessons else None


# A library that has grown by one example isn't studied afresh.
_learnt: dict[tuple[Example, Ranker], Lesson] = {}


def _lesson(look: RankerLook, label: Label) -> Lesson:
    crop = np.array(label[:4])
    return Lesson(Sight.of(look, label.ratio), crop, label.ratio, float(look.things.harm(crop[None])[0]))
