"""Finds the nearest embeddings by cosine."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGE = 50_000
"""From this many examples on, faiss makes a shortlist first."""

_SHORTLIST = 1000
_TRAINING_ROWS = 5000
_BLOCK = 16384


class Index:
    def __init__(self, embeddings: NDArray[np.float32]) -> None:
        """`embeddings` are rows of length 1."""
        self._embeddings = embeddings
        # Elsewhere faiss brings a second OpenMP runtime, which is reported to crash beside torch's.
        usable = sys.platform == "linux" and len(embeddings) >= LARGE and find_spec("faiss")
        self._codes = _quantised(embeddings) if usable else None

    def nearest(self, query: NDArray[np.float32], count: int) -> NDArray[np.intp]:
        """Row numbers, nearest first."""
        if self._codes is None:
            return _highest(self._embeddings @ query, count)
        shortlist = self._codes.search(query[None], max(_SHORTLIST, count))[1][0]
        return shortlist[_highest(self._embeddings[shortlist] @ query, count)]


def _highest(values: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    best = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    return best[np.argsort(-values[best], kind="stable")]


def _quantised(embeddings: NDArray[np.float32]) -> Any:
    """Built in memory in seconds, so that no index file can go stale, or come from a stranger."""
    import faiss

    width = embeddings.shape[1]
    codes = faiss.index_factory(width, f"PQ{width // 2}x4fs", faiss.METRIC_INNER_PRODUCT)
    sample = embeddings[:: len(embeddings) // _TRAINING_ROWS]
    # CLIP's embeddings share a large mean, which changes no order and would use up the codes' precision.
    mean = sample.mean(axis=0)
    codes.train(sample - mean)
    for start in range(0, len(embeddings), _BLOCK):
        codes.add(embeddings[start : start + _BLOCK] - mean)
    return codes
