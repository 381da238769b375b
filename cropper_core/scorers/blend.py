"""A weighted sum of the ranker and LAION's predictor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..geometry import Edges
from ..imaging.views import WHOLE, View
from ..search.protocols import Analysis, Scorer, Scores
from ..support.models import Models
from . import Scoring
from .aesthetic import load_aesthetic
from .ranker.scorer import load_ranker

# Among the crops of one photo, the ranker's scores spread about this many times as widely as LAION's.
_LAION_GAIN = 2.3


@dataclass(frozen=True)
class Blend(Scorer):
    """The weights are fixed, so that scores of different rounds compare. Detections come from the first scorer."""

    scorers: tuple[Scorer, Scorer]
    weights: tuple[float, float]
    compares_images: bool = False

    view_side = WHOLE
    detects = True
    is_quick = False

    def analyse(self, views: Sequence[View]) -> list[BlendAnalysis]:
        by_scorer = [scorer.analyse(views) for scorer in self.scorers]
        return [BlendAnalysis(parts, self.weights) for parts in zip(*by_scorer, strict=True)]

    def rate(self, views: Sequence[View]) -> Scores:
        parts = [weight * each.rate(views) for each, weight in zip(self.scorers, self.weights, strict=True) if weight]
        return np.sum(parts, axis=0)


class BlendAnalysis(Analysis):
    def __init__(self, parts: Sequence[Analysis], weights: Sequence[float]) -> None:
        self._parts = parts
        self._weighted = [(part, weight) for part, weight in zip(parts, weights, strict=True) if weight]
        self.image_size, self.detections = parts[0].image_size, parts[0].detections

    @property
    def embedding(self) -> NDArray[np.float32]:
        return self._parts[0].embedding

    def score(self, boxes: Edges) -> Scores:
        return np.sum([weight * part.score(boxes) for part, weight in self._weighted], axis=0)

    def composition(self, boxes: Edges) -> Scores:
        return np.sum([weight * part.composition(boxes) for part, weight in self._weighted], axis=0)


def load_blend(models: Models, scoring: Scoring) -> Blend:
    weights = 1 - scoring.laion_weight, scoring.laion_weight * _LAION_GAIN
    return Blend((load_ranker(models), load_aesthetic(models)), weights)


def load_laion(models: Models, scoring: Scoring) -> Blend:
    """The ranker comes along at no weight, since it finds the heads that the constraints protect."""
    return Blend((load_ranker(models), load_aesthetic(models)), (0.0, 1.0), compares_images=True)
