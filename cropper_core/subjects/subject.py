"""The one idea of a subject, whichever way it came: found in the picture, named in words, or given as a mask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..geometry import Box, Edges, Size, areas_of, around, centres_of, edges_of, frame, overlap, sides_of
from ..imaging.masks import Mask, bounds, read_mask
from .detections import HAIR, MAIN_OBJECT, SceneDetections, padded

# A head belongs to a box that holds this share of it.
_OWN_HEAD = 0.6
# A mask is on a figure if this share of its box is, and its middle is this near the figure's, in the figure's widths.
_ON_FIGURE, _NEAR_SPINE = 0.85, 0.3
# A head's middle lies within this share of its figure, from the top.
_HEAD_DEPTH = 0.5
_SAME_THING = 0.5


@dataclass(frozen=True)
class Subject:
    """What a crop is about. Pass one as `subject=` to compose around it."""

    box: Box
    label: str
    score: float
    """From 0 to 1: how sure the find is."""
    source_size: Size
    """The size of the upright image that the boxes are measured in."""
    head: Box | None = None
    outline: Mask | None = field(default=None, repr=False, compare=False)
    """Its own pixels, where more than its box is known."""

    @classmethod
    def of_mask(cls, mask: Mask, label: str = "subject") -> Subject:
        return cls(Box.from_edges(bounds(mask)), label, 1.0, (mask.shape[1], mask.shape[0]), outline=mask)

    @classmethod
    def of_shares(cls, edges: Edges, label: str, score: float, size: Size) -> Subject:
        return cls(box_of_shares(edges, size), label, float(score), size)

    @property
    def mask(self) -> Mask:
        """[height, width] booleans: its outline, or else its box."""
        marked = read_mask(self.box, self.source_size, "subject") if self.outline is None else self.outline
        assert marked is not None
        return marked

    @property
    def extent(self) -> Edges:
        """The box, grown to hold the head."""
        return around(edges_of([self.box, self.head or self.box]))


def box_of_shares(edges: Edges, size: Size) -> Box:
    """At least a pixel each way, and inside the image."""
    left, top, right, bottom = np.clip(edges, 0, 1) * frame(size)
    return Box.from_edges([left, top, max(right, left + 1), max(bottom, top + 1)]).rescaled(size, size)


def joined(subjects: Sequence[Subject]) -> Subject:
    """Several as one, which a crop holds together."""
    if len(subjects) == 1:
        return subjects[0]
    mask = np.logical_or.reduce([each.mask for each in subjects])
    return Subject.of_mask(mask, " and ".join(dict.fromkeys(each.label for each in subjects)))


def head_of(body: Edges, scene: SceneDetections) -> Edges | None:
    """The head that goes with a figure's box. Both are in shares."""
    heads = scene.heads.sure
    depth = (centres_of(heads)[:, 1] - body[1]) / sides_of(body)[1]
    own = heads[(overlap(heads, body) >= _OWN_HEAD * areas_of(heads)) & (depth <= _HEAD_DEPTH)]
    if not len(own):
        own = heads[overlap(heads, body) >= _OWN_HEAD * areas_of(heads)]
    off_centre = np.abs(centres_of(own)[:, 0] - centres_of(body)[0]) / sides_of(body)[0]
    return own[(np.sqrt(areas_of(own)) * (1 - off_centre)).argmax()] if len(own) else None


def head_for_part(part: Edges, scene: SceneDetections) -> Edges | None:
    """The head of whoever `part` is a part of, with its hair. A dab on the hips, or on the nose, means the person."""
    heads = scene.heads.sure
    for head in heads[overlap(heads, part) >= _ON_FIGURE * areas_of(part)]:
        return padded(head[None], HAIR)[0]
    for body in scene.figures.sure:
        near_spine = abs(centres_of(part)[0] - centres_of(body)[0]) <= _NEAR_SPINE * sides_of(body)[0]
        on_figure = overlap(body, part) >= _ON_FIGURE * areas_of(part)
        if on_figure and near_spine and (head := head_of(body, scene)) is not None:
            return padded(head[None], HAIR)[0]
    return None


def subjects_in(scene: SceneDetections, size: Size) -> list[Subject]:
    """The main objects, then the other figures, then any head that has no body in view."""
    objects, figures, heads = scene.objects, scene.figures, scene.heads
    candidates = [
        *(each for each in zip(objects.boxes, scene.labels, objects.confidence, strict=True) if each[2] >= MAIN_OBJECT),
        *((figures.boxes[at], "figure", figures.confidence[at]) for at in figures.sure_order),
    ]
    found: list[tuple[Edges, str, float]] = []
    for box, label, score in candidates:
        if label == "person" and len(bodies := _figures_within(box, scene)) > 1:
            # The net takes a couple for one subject, and each is wanted here.
            found += [(body, label, score) for body in bodies]
        elif not any(_same_thing(box, other) for other, _, _ in found):
            found.append((box, label, score))
    for at in heads.sure_order:
        if not any(overlap(heads.boxes[at], box) >= _OWN_HEAD * areas_of(heads.boxes[at]) for box, _, _ in found):
            found.append((padded(heads.boxes[[at]], HAIR)[0], "figure", heads.confidence[at]))
    return [_with_head(box, label, score, scene, size) for box, label, score in found]


def _figures_within(box: Edges, scene: SceneDetections) -> Edges:
    figures = scene.figures.sure
    return figures[overlap(figures, box) >= _ON_FIGURE * areas_of(figures)]


def _same_thing(first: Edges, second: Edges) -> bool:
    return bool(overlap(first, second) > _SAME_THING * max(areas_of(first), areas_of(second)))


def _with_head(box: Edges, label: str, score: float, scene: SceneDetections, size: Size) -> Subject:
    head = head_of(box, scene) if label in ("person", "animal", "figure") else None
    if head is None:
        return Subject.of_shares(box, label, score, size)
    whole = box_of_shares(around(np.array([box, head])), size)
    return Subject(whole, label, float(score), size, box_of_shares(head, size))
