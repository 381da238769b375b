"""Follows a box from frame to frame by what it looks like. Boxes here are shares of the frame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from ...geometry import Edges, areas_of, centres_of, frame, iou, placed, sides_of
from ...subjects.detections import SceneDetections
from ...support.threads import checkpoint
from .reel import Reel

TRACKING_SIDE = 216

_PATCH_SIDE, _CONTEXT = 26, 1.2
# In shares of the frame's longer side: how far a subject may be from where it was heading.
_REACH = 0.07
_SCALES, _RESCALING_COST = (1.0, 0.95, 1.05), 0.01
# Matches run up to 1. What has been lost must match better to be taken up again.
_HELD, _CLEAR = 0.4, 0.6
# The first look keeps this share for good, so that the box can't creep onto something else.
_FIRST_LOOK, _LEARNING = 0.3, 0.15
_COASTING_FRAMES, _SEARCH_STRIDE = 15, 3
_SAME_BOX, _SAME_COLOURS = 0.45, 0.75


def track(
    reel: Reel, start: int, box: Edges, frames: Iterable[int], scenes: Mapping[int, SceneDetections]
) -> dict[int, Edges]:
    """Where `box`, on the frame `start`, is on each of `frames` that shows it. They lead away from `start`."""
    tracker = _Tracker(reel[start], box)
    nearest = scenes[min(scenes, key=lambda at: abs(at - start))]
    detectable = _detection_of(box, nearest) is not None
    found = {}
    for at in frames:
        checkpoint()
        picture = reel[at]
        tracker.step(picture)
        if detectable and at in scenes:
            tracker.correct(picture, scenes[at])
        if not tracker.lost_for:
            found[at] = tracker.box
    return found


def colours_of(picture: Image.Image, box: Edges) -> NDArray[Any]:
    """Of length 1, for `look_alike`."""
    levels = _patch(picture, _scaled(box, 0.8), (_PATCH_SIDE, _PATCH_SIDE)).reshape(-1, 3)
    counts = np.histogramdd(levels, bins=6, range=[(0, 1)] * 3)[0]
    return np.sqrt(counts / counts.sum()).ravel()


def look_alike(colours: NDArray[Any], others: NDArray[Any]) -> bool:
    return bool(colours @ others >= _SAME_COLOURS)


class _Tracker:
    def __init__(self, picture: Image.Image, box: Edges) -> None:
        self.box, self.lost_for = box.astype(np.float64), 0
        self._speed = np.zeros(2)
        sides = np.maximum(sides_of(box) * picture.size * _CONTEXT, 1)
        width, height = np.maximum(sides * min(1, _PATCH_SIDE / np.sqrt(sides.prod())), 5).round().astype(int)
        self._shape = (int(width), int(height))
        # The middle of a box is the subject, and its rim is mostly background.
        weights = np.outer(*(np.sin(np.linspace(0.2, np.pi - 0.2, side)) for side in (height, width)))
        self._weights = (weights / weights.sum())[..., None].astype(np.float32)
        self._first = self._latest = self._look(picture)
        self._colours = colours_of(picture, box)
        self._age = 0

    def step(self, picture: Image.Image) -> None:
        self._age += 1
        coasting = self.lost_for < _COASTING_FRAMES
        if coasting:
            self.box = self.box + np.tile(self._speed, 2)
        match, box = self._search(picture, coasting) if coasting or not self._age % _SEARCH_STRIDE else (0, self.box)
        if match < (_CLEAR if self.lost_for else _HELD):
            self.lost_for += 1
            return
        surprise = centres_of(box) - centres_of(self.box)
        self._speed = (self._speed + 0.3 * surprise * (not self.lost_for)) * coasting
        self.box, self.lost_for = box, 0
        if match >= _CLEAR:
            self._latest = self._latest + _LEARNING * (self._look(picture) - self._latest)

    def correct(self, picture: Image.Image, scene: SceneDetections) -> None:
        """A subject that turns or bends stops matching, and the detector still knows it."""
        detected = _detection_of(self.box, scene)
        if detected is None or not look_alike(self._colours, colours_of(picture, detected)):
            return
        self.box = detected if self.lost_for else (self.box + detected) / 2
        self._latest, self.lost_for = self._look(picture), 0

    def _search(self, picture: Image.Image, nearby: bool) -> tuple[float, Edges]:
        reach = _REACH * (1 + self.lost_for / 5) * max(picture.size) / np.array(picture.size)
        box = self.box if nearby else placed(0.5 - sides_of(self.box) / 2, sides_of(self.box))
        scales = _SCALES if not self.lost_for and not self._age % _SEARCH_STRIDE else _SCALES[:1]
        tried = [self._best(picture, _scaled(box, scale), reach if nearby else np.full(2, 0.5)) for scale in scales]
        costs = [_RESCALING_COST * (scale != 1) for scale in scales]
        return tried[int(np.argmax([match - cost for (match, _), cost in zip(tried, costs, strict=True)]))]

    def _best(self, picture: Image.Image, box: Edges, reach: NDArray[Any]) -> tuple[float, Edges]:
        looked_at = _scaled(box, _CONTEXT)
        cell = sides_of(looked_at) / self._shape
        steps = np.clip(np.ceil(reach / cell), 2, max(picture.size) // 2).astype(int)
        window = looked_at + np.concatenate([-steps * cell, steps * cell])
        template = _FIRST_LOOK * self._first + (1 - _FIRST_LOOK) * self._latest
        matches = _matches(_patch(picture, window, tuple(self._shape + 2 * steps)), template, self._weights)
        across, down = (np.linspace(-1, 1, 2 * count + 1) for count in steps)
        # Of two that look the same, it is the one where the subject was heading.
        likelihood = matches - 0.25 * (across**2 + down[:, None] ** 2)
        row, column = np.unravel_index(likelihood.argmax(), likelihood.shape)
        return float(matches[row, column]), box + np.tile(([column, row] - steps) * cell, 2)

    def _look(self, picture: Image.Image) -> NDArray[np.float32]:
        return _patch(picture, _scaled(self.box, _CONTEXT), self._shape)


def _matches(window: NDArray[Any], template: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """The concordance at each offset: a correlation that other colours or another contrast lower too."""

    def summed(values: NDArray[Any], kernel: NDArray[Any]) -> NDArray[Any]:
        return scipy.signal.fftconvolve(values, kernel[::-1, ::-1], "valid", axes=(0, 1))

    own_mean = (weights * template).sum(axis=(0, 1))
    own = template - own_mean
    covariance = summed(window, weights * own).sum(axis=2)
    spread = summed(np.square(window - own_mean).sum(axis=2, keepdims=True), weights)[..., 0]
    # The constant lets a featureless patch match itself.
    return (2 * covariance + 1e-4) / (spread + (weights * own**2).sum() + 1e-4)


def _patch(picture: Image.Image, box: Edges, size: tuple[Any, ...]) -> NDArray[Any]:
    """Beyond the picture's edge, its outermost pixels go on."""
    edges = box * frame(picture.size)
    start, end = np.floor(edges[:2]).astype(int), np.ceil(edges[2:]).astype(int) + 1
    columns, rows = (np.arange(start[axis], end[axis]).clip(0, picture.size[axis] - 1) for axis in (0, 1))
    part = Image.fromarray(np.asarray(picture).take(rows, axis=0).take(columns, axis=1))
    resized = part.resize(size, Image.Resampling.BILINEAR, tuple(edges - np.tile(start, 2)))
    return np.asarray(resized, dtype=np.float32) / 255


def _scaled(box: Edges, scale: float) -> Edges:
    sides = sides_of(box) * scale
    return placed(centres_of(box) - sides / 2, sides)


def _detection_of(box: Edges, scene: SceneDetections) -> Edges | None:
    detected = np.concatenate([scene.heads.sure, scene.figures.sure, scene.main_objects])
    detected = detected[areas_of(detected) > 0]
    overlaps = iou(detected, box)
    return detected[overlaps.argmax()] if overlaps.max(initial=0) >= _SAME_BOX else None
