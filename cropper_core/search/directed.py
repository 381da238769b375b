"""Scores crops that are about one subject, whatever else in the picture would draw the scorer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..constraints.space import CropSpace
from ..geometry import Edges, areas_of, centres_of, frame, overlap, share_kept, sides_of
from ..results import Proposal, Round
from ..subjects.detections import SceneDetections
from .dense import dense_search
from .protocols import Analysis, Scores

# What it costs to hold the whole of a rival: a main head or object beside the subject, of at least this share of it.
_RIVAL, _RIVAL_SIZE = 2.5, 0.6
_OWN_SHARE = 0.5
# And to have the subject's middle half a frame from the crop's.
_OFF_CENTRE = 0.8


class DirectedAnalysis(Analysis):
    """`closer` is of `window` alone, and judges composition. `whole` knows of those whom the window's edge slices."""

    def __init__(self, whole: Analysis, subject: Edges, closer: Analysis | None = None, window: Edges | None = None):
        self.describe_as(whole)
        self._whole, self._closer, self._window = whole, closer, window
        self._subject = subject / frame(self.image_size)
        self._rivals = _rivals(self._subject, self.detections)

    def score(self, boxes: Edges) -> Scores:
        shares = boxes / frame(self.image_size)
        rivals_held = share_kept(shares[:, None], self._rivals).max(axis=1, initial=0)
        off_centre = 2 * (centres_of(self._subject) - centres_of(shares))[:, 0] / sides_of(shares)[:, 0]
        costs = self._whole.penalty.slicing(shares) + _RIVAL * rivals_held + _OFF_CENTRE * off_centre**2
        return (self.composition(boxes) - costs).astype(np.float32)

    def composition(self, boxes: Edges) -> Scores:
        if self._closer is None or self._window is None:
            return self._whole.composition(boxes)
        own = self._in_window(boxes, self._closer, self._window)
        return self._closer.composition(own) - self._closer.penalty.slicing(own / frame(self._closer.image_size))

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        return dense_search(space, rounds)

    def cues(self, boxes: Edges) -> dict[str, Scores]:
        if self._closer is None or self._window is None:
            return self._whole.cues(boxes)
        return self._closer.cues(self._in_window(boxes, self._closer, self._window))

    @staticmethod
    def _in_window(boxes: Edges, closer: Analysis, window: Edges) -> Edges:
        return np.clip(boxes - np.tile(window[:2], 2), 0, frame(closer.image_size))


def _rivals(subject: Edges, scene: SceneDetections) -> Edges:
    heads, objects = scene.heads.main, scene.main_objects
    own = overlap(heads, subject) >= _OWN_SHARE * np.minimum(areas_of(heads), areas_of(subject))
    own_size = areas_of(heads[own]).max() if own.any() else areas_of(subject)
    rival_heads = heads[~own & (areas_of(heads) >= _RIVAL_SIZE**2 * own_size)]
    apart = overlap(objects, subject) < _OWN_SHARE * np.minimum(areas_of(objects), areas_of(subject))
    rival_objects = objects[apart & (areas_of(objects) >= _RIVAL_SIZE**2 * areas_of(subject))]
    return np.concatenate([rival_heads, rival_objects])
