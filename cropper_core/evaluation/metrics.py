"""The benchmarks' measures for one image, and their summary over many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from ..geometry import Edges, Size, areas_of, frame, iou, overlap

HEAD_SHARE = 0.95
"""A crop that keeps less of the head's box than this has cut it."""
HIT_IOU = 0.85

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def agreement(box: Edges, references: Edges, size: Size) -> dict[str, float]:
    """IoU and the mean displacement of the four edges, against the reference that overlaps most."""
    overlaps = iou(box, references)
    return {"IoU": overlaps.max(), "Disp": np.abs((box - references[overlaps.argmax()]) / frame(size)).mean()}


def max_overlap(boxes: Edges, references: Edges) -> float:
    return float(iou(boxes[:, None], references).max())


def among_best(ratings: NDArray[Any], count: int) -> NDArray[np.bool_]:
    """Which ratings are at least the `count`th best. Ties count."""
    return ratings >= np.sort(ratings)[::-1][:count][-1]


def ranking(scores: NDArray[Any], ratings: NDArray[Any]) -> dict[str, float]:
    """How well `scores` order one image's rated crops. AccK/N is in percent."""
    order = np.argsort(-scores, kind="stable")
    correlations = {"SRCC": _correlation(rankdata(scores), rankdata(ratings)), "PCC": _correlation(scores, ratings)}
    return correlations | {
        f"Acc{k}/{n}": 100 * among_best(ratings, n)[order[:k]].mean() for n in (5, 10) for k in (1, 4)
    }


def cuts_head(box: Edges, head: Edges) -> bool:
    return bool(overlap(box, head) < HEAD_SHARE * areas_of(head))


def estimate(per_image: Sequence[Sequence[float]], median: bool = False) -> Estimate:
    """The mean or median with a 95% bootstrap interval. Crops of one image are resampled together."""
    sums, counts = np.array([(sum(values), len(values)) for values in per_image]).T

    def statistic(picks: NDArray[np.int64]) -> float:
        return float(np.median(sums[picks] / counts[picks]) if median else sums[picks].sum() / counts[picks].sum())

    return _bootstrap(statistic, len(sums))


def estimate_auc(per_image: Sequence[Sequence[tuple[float, bool]]]) -> Estimate:
    """From each crop's score and whether it is bad: how often a bad one outscores a good one. A tie counts half."""
    images, scores, flags = np.array([(at, *crop) for at, crops in enumerate(per_image) for crop in crops]).T
    images, bad = images.astype(np.int64), flags.astype(bool)
    wins = (np.sign(scores[bad, None] - scores[~bad]) + 1) / 2

    def statistic(picks: NDArray[np.int64]) -> float:
        repeats = np.bincount(picks, minlength=len(per_image))[images]
        pairs = repeats[bad].sum() * repeats[~bad].sum()
        return float(repeats[bad] @ wins @ repeats[~bad] / pairs) if pairs else np.nan

    return _bootstrap(statistic, len(per_image))


def _bootstrap(statistic: Callable[[NDArray[np.int64]], float], count: int) -> Estimate:
    random = np.random.default_rng(0)
    resampled = [statistic(random.integers(count, size=count)) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(statistic(np.arange(count)), float(low), float(high))


def _correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
