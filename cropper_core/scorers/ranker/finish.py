"""Tells a picture that is composed already from a loose snapshot, by the mean of the ranker's cells."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from safetensors.numpy import load_file

from .detector import sigmoid

WEIGHTS = Path(__file__).parents[2] / "weights" / "finish.safetensors"


class Finish(NamedTuple):
    weights: NDArray[Any]
    """Of a logistic regression, with its bias last."""

    @classmethod
    def load(cls, engine: str) -> Finish:
        return cls(load_file(WEIGHTS)[engine])

    def probability(self, mean_cell: NDArray[Any]) -> float:
        return float(sigmoid(mean_cell @ self.weights[:-1] + self.weights[-1]))
