"""The heads, figures, text and main objects in a picture. Boxes here are shares of the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import Edges, Size, areas_of, around, centres_of, frame, overlap, sides_of, to_pixels

HAIR = (-0.15, -0.2, 0.15, 0.1)
"""A detected head is approximate, and hair and hats lie this far outside it, in shares of its box."""

MAIN_OBJECT = 0.5

_CLASSES = ("heads", "figures", "texts", "objects")
_SURE, _CERTAIN = 0.6, 0.85
# Things of this share of the largest one's size count the same, or hair would decide between two people.
_ALIKE = 0.7
# Between these offsets from the middle, a thing's size comes to count for this share: it is likely a passer-by.
_OUTSKIRTS, _BYSTANDER = (0.28, 0.42), 0.4
# Beside the largest of its kind, a head or a figure of under this share of its size is part of the background.
_LEAST_MAIN_SIZE = 0.55
_TITLE_AREA = 0.025
# A logo has sides under these, and comes this near to a corner.
_LOGO_SIDES, _CORNER = (0.5, 0.22), 0.1


@dataclass(frozen=True, eq=False)
class Detections:
    """Of one class."""

    boxes: Edges
    confidence: NDArray[Any]
    size_weight: NDArray[Any] | float = 1.0
    """Each counts as this share of its size."""
    seen_share: float = 1.0
    """The share of the image that the detector saw at once. Sizes are judged against that."""

    def placed_at(self, place: Edges) -> Detections:
        """In a larger image, of which they were found in the part `place`."""
        boxes = np.tile(place[:2], 2) + self.boxes * np.tile(sides_of(place), 2)
        return replace(self, boxes=boxes, seen_share=self.seen_share * float(areas_of(place)))

    @cached_property
    def certainty(self) -> NDArray[Any]:
        return np.minimum(self.confidence / _CERTAIN, 1)

    @property
    def offsets(self) -> NDArray[Any]:
        """From the vertical centre line."""
        return np.abs(centres_of(self.boxes)[:, 0] - 0.5)

    @cached_property
    def prominence(self) -> NDArray[Any]:
        """From 0 to 1: each one's size beside the largest. One that is doubtful or far to a side counts as smaller."""
        centrality = np.interp(self.offsets, _OUTSKIRTS, (1, _BYSTANDER))
        sizes = np.sqrt(areas_of(self.boxes)) * self.certainty * self.size_weight * centrality
        return np.minimum(sizes / (_ALIKE * sizes.max(initial=1e-9)), 1)

    def importance(self, small: float) -> NDArray[Any]:
        """The prominence, and less of it for a thing whose side is under `small`, even if it is the largest."""
        return self.prominence * np.minimum(np.sqrt(areas_of(self.boxes) / self.seen_share) / small, 1)

    @cached_property
    def sure_order(self) -> NDArray[np.intp]:
        """The places of the sure ones, the most prominent first."""
        order = (-self.prominence).argsort(kind="stable")
        return order[self.confidence[order] >= _SURE]

    @property
    def sure(self) -> Edges:
        return self.boxes[self.sure_order]

    @cached_property
    def main(self) -> Edges:
        """The sure ones that stand out, the most prominent first."""
        order = self.sure_order
        return self.boxes[order[self.prominence[order] >= _LEAST_MAIN_SIZE]]


NO_DETECTIONS = Detections(np.empty((0, 4)), np.empty(0))


@dataclass(frozen=True, eq=False)
class SceneDetections:
    heads: Detections = NO_DETECTIONS
    figures: Detections = NO_DETECTIONS
    """People, animals and drawn characters."""
    texts: Detections = NO_DETECTIONS
    objects: Detections = NO_DETECTIONS
    """Of any kind, likeliest first. The confidence is that the picture is about each one."""
    labels: tuple[str, ...] = ()
    """Of the objects."""
    finish: float = 0.5
    """The probability that the picture is composed already, and no loose snapshot."""

    def placed_at(self, place: Edges) -> SceneDetections:
        return replace(self, **{name: getattr(self, name).placed_at(place) for name in _CLASSES})

    @property
    def main_objects(self) -> Edges:
        return self.objects.boxes[self.objects.confidence >= MAIN_OBJECT]

    @property
    def has_subject(self) -> bool:
        return bool(len(self.main_objects) or len(self.heads.main))

    @cached_property
    def is_fine_print(self) -> NDArray[np.bool_]:
        """For each text, whether it is small or a logo in a corner beside a subject. The others are titles."""
        boxes = self.texts.boxes
        in_a_corner = np.minimum(boxes[:, :2], 1 - boxes[:, 2:]).max(axis=1) < _CORNER
        is_logo = in_a_corner & (sides_of(boxes) < _LOGO_SIDES).all(axis=1) & self.has_subject
        return is_logo | (areas_of(boxes) < _TITLE_AREA * self.texts.seen_share)

    def main_of_kind(self, label: str) -> Edges:
        return self.main_objects[[own == label for own in self.labels[: len(self.main_objects)]]]

    def head_boxes(self, image_size: Size) -> Edges:
        """The main heads in pixels, with some of their hair."""
        return to_pixels(padded(self.heads.main, np.array(HAIR) / 2) * frame(image_size))

    @property
    def subject(self) -> Edges | None:
        """The box that holds the main figures and objects."""
        boxes = np.concatenate([self.main_objects, self.figures.main, padded(self.heads.main, HAIR)])
        return around(boxes.clip(0, 1)) if len(boxes) else None


EMPTY_SCENE = SceneDetections()


def merged(scenes: Sequence[SceneDetections], places: Sequence[Edges]) -> SceneDetections:
    """From overlapping tiles. What is in two of them counts once, as the tile that shows more of it has it."""
    placed = [scene.placed_at(place) for scene, place in zip(scenes, places, strict=True)]
    found: dict[str, Any] = {}
    kept = {}
    for name in _CLASSES:
        parts: list[Detections] = [getattr(scene, name) for scene in placed]
        boxes = np.concatenate([part.boxes for part in parts])
        confidence = np.concatenate([part.confidence for part in parts])
        weights = np.concatenate([np.broadcast_to(part.size_weight, len(part.boxes)) for part in parts])
        kept[name] = sorted(_distinct(boxes, confidence), key=lambda at: -confidence[at])
        found[name] = Detections(boxes[kept[name]], confidence[kept[name]], weights[kept[name]], parts[0].seen_share)
    labels = [label for scene in scenes for label in scene.labels]
    return replace(EMPTY_SCENE, **found, labels=tuple(labels[at] for at in kept["objects"]))


def _distinct(boxes: Edges, confidence: NDArray[Any]) -> list[int]:
    kept: list[int] = []
    for at in np.argsort(-confidence * np.sqrt(areas_of(boxes)), kind="stable").tolist():
        if not (overlap(boxes[kept], boxes[at]) > areas_of(boxes[at]) / 2).any():
            kept.append(at)
    return kept


def padded(boxes: Edges, padding: ArrayLike) -> Edges:
    """Each edge moved by that share of its box, and kept within the image."""
    moved = boxes + np.asarray(padding) * sides_of(boxes)[:, [0, 1, 0, 1]]
    return np.minimum(np.maximum(moved, 0), 1)
