"""Gives each frame of a shot the places that hold its subject, and has the camera find a way through them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from ...geometry import Edges, Size, areas_of, centres_of, overlap, sides_of
from . import camera
from .following import Target
from .leads import bridged, lead_heads
from .watching import KeyFrame, Shot, places_in

_STRAY_WINDOW = 5
# No one key frame counts for more, so that a head which is missed once doesn't send the camera away.
_MOST_REGRET = 3.0
_MISSING_COST = 20
# In shares of the crop: how far it may lie from its best place, and how near its edge a subject is comfortable.
_DRIFT, _AIMED_DRIFT, _CLEARANCE = 0.2, 0.08, 0.12


@dataclass(frozen=True)
class Plan:
    """Of one shot. A row of `limits` or of a range is the least corner of the crop, then the greatest."""

    shot: Shot
    image_size: Size
    content: Edges
    """What lies inside the bars."""
    sides: NDArray[np.int64]
    """Where they are longer than the content, the crop is centred on it."""
    target: Target | None

    @cached_property
    def limits(self) -> Edges:
        return np.concatenate([self._places[0, :2], self._places[0, :2] + self._slack])

    def corners(self) -> NDArray[Any]:
        origin = self.limits[:2]
        ranges = (self.ranges - origin) / self.sides
        paths = [camera.path(camera.Ranges(*ranges[..., axis]), (self._slack / self.sides)[axis]) for axis in (0, 1)]
        return origin + np.stack(paths, axis=1) * self.sides

    @cached_property
    def ranges(self) -> NDArray[Any]:
        """[the fields of `camera.Ranges`, frames, axes], in pixels. Between key frames they move evenly."""
        must, wanted = self._about_heads() if self.target is None else self._about(self.target)
        low, high = must[:, :2], must[:, 2:]
        clearance = np.minimum(_CLEARANCE * self.sides, (high - low) / 2)
        # The picture's own edge needs no clearance.
        easy = low + clearance * (low > self.limits[:2]), high - clearance * (high < self.limits[2:])
        best = wanted.clip(*easy)
        drift = (_DRIFT if self.target is None or self.target.aim is None else _AIMED_DRIFT) * self.sides
        return np.array([low, high, np.maximum(best - drift, easy[0]), np.minimum(best + drift, easy[1]), best])

    def _about(self, target: Target) -> tuple[Edges, NDArray[Any]]:
        inner_core = target.core.clip(np.tile(target.extent[:, :2], 2), np.tile(target.extent[:, 2:], 2))
        must = self._holding([target.core, target.extent, inner_core])
        # A detector's slip of a frame or two shares no place with the frames around it.
        usual = scipy.ndimage.median_filter(must, (_STRAY_WINDOW, 1), mode="nearest")
        stray = ((must[:, :2] > usual[:, 2:]) | (must[:, 2:] < usual[:, :2])).any(axis=1)
        must[stray] = usual[stray]
        if target.aim is not None:
            return must, centres_of(target.aim) - self.sides / 2
        chosen = self._chosen(must[np.array(self._keyed) - self.shot.frames.start])
        return must, bridged(self.shot.frames, self._keyed, chosen[:, :2])

    def _about_heads(self) -> tuple[Edges, NDArray[Any]]:
        """The lead is held, and with it the other main heads that the chosen crop shows."""
        first_choice = self._chosen(np.tile(self.limits, (len(self._keyed), 1)))
        found = lead_heads(self.shot, dict(zip(self._keyed, first_choice, strict=True)), self.image_size)
        leads = [[found[at]] if at in found else [] for at in self._keyed]
        chosen = self._chosen(np.array([self._holding(lead) for lead in leads]))
        must = []
        for key, box, lead in zip(self.shot.keys.values(), chosen, leads, strict=True):
            heads = key.scene.head_boxes(self.image_size)
            shown = heads[overlap(heads, box) > areas_of(heads) / 2]
            must.append(self._holding([*shown[::-1], *lead]))
        return bridged(self.shot.frames, self._keyed, must), bridged(self.shot.frames, self._keyed, chosen[:, :2])

    def _chosen(self, allowed: Edges) -> Edges:
        """A crop for each key frame, in or near its range."""
        corners = self._places[:, :2]
        outside = np.abs(corners - corners.clip(allowed[:, None, :2], allowed[:, None, 2:])) / self.sides
        return self._places[camera.follow(self._scores - _MISSING_COST * outside.sum(axis=2), corners / self.sides)]

    def _holding(self, boxes: list[Edges]) -> Edges:
        """The range that holds each box or, where that is too large, lies within it. Later ones win."""
        low, high = self.limits[:2], self.limits[2:]
        for box in boxes:
            room = np.abs(self.sides - sides_of(box)) / 2
            centred = centres_of(box) - self.sides / 2
            own = np.clip([centred - room, centred + room], self.limits[:2], self.limits[2:])
            low, high = low.clip(*own), high.clip(*own)
        return np.concatenate([low, high], axis=-1)

    @cached_property
    def _scores(self) -> NDArray[Any]:
        scores = np.array([self._scores_of(key) for key in self.shot.keys.values()])
        return np.maximum(scores - scores.max(axis=1, keepdims=True), -_MOST_REGRET)

    def _scores_of(self, key: KeyFrame) -> NDArray[Any]:
        """A key frame was scored before the shot's bars and size were known, so its nearest crops stand in."""
        distances = np.abs(centres_of(self._places)[:, None] - centres_of(key.places)).sum(axis=2)
        return key.scores[distances.argmin(axis=1)]

    @cached_property
    def _places(self) -> Edges:
        return places_in(self.content, self.sides)

    @property
    def _slack(self) -> NDArray[Any]:
        return np.maximum(sides_of(self.content) - self.sides, 0)

    @property
    def _keyed(self) -> list[int]:
        return list(self.shot.keys)


def still_corner(plans: list[Plan]) -> NDArray[Any]:
    """The one place, for crops of one size, that holds the subject on the most frames."""
    ranges = np.hstack([plan.ranges for plan in plans])
    return np.array([camera.still_position(camera.Ranges(*ranges[..., axis])) for axis in (0, 1)])
