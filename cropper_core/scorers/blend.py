"""A weighted sum of two scorers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Edges, Size
from ..things import Things
from . import Look, Scorer


@dataclass(frozen=True)
class Blend:
    """The weights are fixed, so that scores of different rounds compare. Things come from the first scorer."""

    scorers: tuple[Scorer, Scorer]
    weights: tuple[float, float]

    def look(self, pixels: torch.Tensor, size: Size | None = None) -> BlendLook:
        return BlendLook(tuple(scorer.look(pixels, size) for scorer in self.scorers), self.weights)


@dataclass(frozen=True)
class BlendLook:
    looks: tuple[Look, ...]
    weights: tuple[float, ...]

    @property
    def image_size(self) -> Size:
        return self.looks[0].image_size

    @property
    def things(self) -> Things:
        return self.looks[0].things

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        parts = (weight * look.score(boxes) for look, weight in zip(self.looks, self.weights, strict=True) if weight)
        return sum(parts, np.zeros(len(boxes), dtype=np.float32))
