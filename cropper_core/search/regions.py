"""Analyses the part of a picture that counts: inside its border, and a panorama tile by tile."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from ..constraints.space import CropSpace
from ..geometry import Box, Edges, Size, areas_of, frame, placed, sides_of
from ..imaging.borders import contents_of
from ..imaging.views import View
from ..results import Proposal, Round
from ..subjects.detections import SceneDetections, merged
from .dense import dense_search
from .protocols import Analysis, Scorer, Scores, score_each

_PANORAMA = 3.0
"""From this ratio on, a picture is squeezed too far for one look to find anyone."""
_TILE_RATIO, _TILE_OVERLAP, _MOST_TILES = 1.6, 0.35, 16
_ALL_BORDER = 4.0


def analysed_in_full(scorer: Scorer, detector: Scorer | None, views: Sequence[View]) -> list[Analysis]:
    """`detector` finds the heads, figures and text, for a scorer that doesn't."""
    contents = [
        None if shares is None else Box.from_edges(shares * frame(view.size))
        for view, shares in zip(views, contents_of([view.pixels for view in views]), strict=True)
    ]
    inner = [
        view if box is None else view.part(box, scorer.view_side) for view, box in zip(views, contents, strict=True)
    ]
    analyses = scorer.analyse(inner)
    for analysis, detected in zip(analyses, detector.analyse(inner), strict=True) if detector else ():
        analysis.detections = detected.detections
    for analysis, view in zip(analyses, inner, strict=True):
        if (detector or scorer.detects) and max(view.size) >= _PANORAMA * min(view.size):
            analysis.detections = _by_tiles(detector or scorer, view)
    return [
        analysis if box is None else BorderedAnalysis(analysis, box, view.size)
        for analysis, box, view in zip(analyses, contents, views, strict=True)
    ]


def _by_tiles(detector: Scorer, view: View) -> SceneDetections:
    size, short = np.array(view.size), min(view.size)
    length = max(_TILE_RATIO * short, size.max() / (_MOST_TILES * (1 - _TILE_OVERLAP)))
    count = ceil((size.max() - length) / (length * (1 - _TILE_OVERLAP))) + 1
    sides = np.minimum(size, length)
    tiles = [Box.from_edges(edges) for edges in placed(np.linspace(0, size - sides, count), sides)]
    analyses = detector.analyse([view.part(tile, detector.view_side) for tile in tiles])
    places = [np.array(tile.edges) / frame(view.size) for tile in tiles]
    return merged([analysis.detections for analysis in analyses], places)


class BorderedAnalysis(Analysis):
    """The analysis of what lies inside a border, for boxes of the whole image."""

    def __init__(self, inner: Analysis, content: Box, image_size: Size) -> None:
        self._inner, self._edges, self.image_size = inner, np.array(content.edges), image_size
        self.content = self._edges
        self.detections = inner.detections.placed_at(self._edges / frame(image_size))

    @property
    def embedding(self) -> NDArray[np.float32]:
        return self._inner.embedding

    def score(self, boxes: Edges) -> Scores:
        return self.score_together([self], [boxes])[0]

    @classmethod
    def score_together(cls, analyses: Sequence[Self], boxes: Sequence[Edges]) -> list[Scores]:
        pairs = list(zip(analyses, boxes, strict=True))
        inner = score_each([each._inner for each in analyses], [each._within(own) for each, own in pairs])
        return [scores - each._border_cost(own) for scores, (each, own) in zip(inner, pairs, strict=True)]

    def composition(self, boxes: Edges) -> Scores:
        return self._inner.composition(self._within(boxes)) - self._border_cost(boxes)

    def cues(self, boxes: Edges) -> dict[str, Scores]:
        return self._inner.cues(self._within(boxes))

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        return dense_search(space, rounds)

    def _within(self, boxes: Edges) -> Edges:
        """At least a pixel, for a box that lies wholly on the border."""
        moved, size = boxes - np.tile(self._edges[:2], 2), sides_of(self._edges)
        corners = np.clip(moved[:, :2], 0, size - 1)
        return np.hstack([corners, np.clip(moved[:, 2:], corners + 1, size)])

    def _border_cost(self, boxes: Edges) -> Scores:
        return (_ALL_BORDER * (1 - areas_of(self._within(boxes)) / areas_of(boxes))).astype(np.float32)
