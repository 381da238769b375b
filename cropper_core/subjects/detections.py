"""The heads, figures, text and main objects in a picture. Boxes here are shares of the image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import Edges, Size, areas_of, around, centres_of, frame, sides_of, to_pixels

HAIR = (-0.15, -0.2, 0.15, 0.1)
"""A detected head is approximate, and hair and hats lie this far outside it, in shares of its box."""

MAIN_OBJECT = 0.5

_SURE, _CERTAIN = 0.6, 0.85
# Things of this share of the largest one's size count the same, or hair would decide between two people.
_ALIKE = 0.7
# Between these offsets from the middle, a thing's size comes to count for this share: it is likely a passer-by.
_OUTSKIRTS, _BYSTANDER = (0.28, 0.42), 0.4
# Beside the largest of its kind, a head or a figure of under this share of its size is part of the background.
_LEAST_MAIN_SIZE = 0.55


class Detections(NamedTuple):
    """Of one class."""

    boxes: Edges = np.empty((0, 4))
    confidence: NDArray[Any] = np.empty(0)
    size_weight: NDArray[Any] | float = 1.0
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
        sizes = np.sqrt(areas_of(self.boxes)) * self.certainty * self.size_weight * centrality
        return np.minimum(sizes / (_ALIKE * sizes.max(initial=1e-9)), 1)

    def importance(self, small: float) -> NDArray[Any]:
        """The prominence, and less of it for a thing whose side is under `small`, even if it is the largest."""
        return self.prominence * np.minimum(np.sqrt(areas_of(self.boxes)) / small, 1)

    @property
    def sure_order(self) -> NDArray[np.intp]:
        """The places of the sure ones, the most prominent first."""
        order = (-self.prominence).argsort(kind="stable")
        return order[self.confidence[order] >= _SURE]

    @property
    def sure(self) -> Edges:
        return self.boxes[self.sure_order]

    @property
    def main(self) -> Edges:
        """The sure ones that stand out, the most prominent first."""
        order = self.sure_order
        return self.boxes[order[self.prominence[order] >= _LEAST_MAIN_SIZE]]


NO_DETECTIONS = Detections()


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

    @property
    def main_objects(self) -> Edges:
        return self.objects.boxes[self.objects.confidence >= MAIN_OBJECT]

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


def padded(boxes: Edges, padding: ArrayLike) -> Edges:
    """Each edge moved by that share of its box, and kept within the image."""
    moved = boxes + np.asarray(padding) * sides_of(boxes)[:, [0, 1, 0, 1]]
    return np.minimum(np.maximum(moved, 0), 1)
