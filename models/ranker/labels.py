"""What each view should teach about crops. Boxes are shares of the view."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropper_core.geometry import Edges, areas_of, placed

from .views import View

_RATED, _CHOSEN, _PAIRS = 90, 3, 10
# How far a labelled box may stick out of a view and still count as the same crop.
_OVERHANG = 0.02

Votes = tuple[Edges, NDArray[np.float64]]


def read_votes(fcdb: Path) -> dict[Path, Votes]:
    """FCDB's pairs of crops, [N, 2, 4], with the share of voters who preferred the first."""
    votes = {}
    for entry in json.loads((fcdb / "ranking_annotation.json").read_bytes()):
        boxes = np.array([[pair["crop_0"], pair["crop_1"]] for pair in entry["crops"]]).reshape(-1, 2, 4)
        counts = np.array([[pair["vote_for_0"], pair["vote_for_1"]] for pair in entry["crops"]]).reshape(-1, 2)
        path = fcdb / "data" / entry["url"].rsplit("/", 1)[-1]
        votes[path] = placed(boxes[..., :2], boxes[..., 2:]), counts[:, 0] / np.maximum(counts.sum(axis=1), 1)
    return votes


def crop_labels(view: View, votes: Votes | None) -> dict[str, object]:
    sample, whole = view.sample, np.array([0.0, 0, 1, 1])
    boxes = view.shares(sample.boxes)
    rated, ratings, is_rated = np.tile(whole, (_RATED, 1)), np.zeros(_RATED), np.zeros(_RATED)
    if sample.ratings is not None:
        count = len(boxes)
        is_rated[:count], ratings[:count] = _inside(boxes), sample.ratings
        rated[:count] = np.where(is_rated[:count, None], boxes.clip(0, 1), whole)
        boxes = boxes[np.argsort(-sample.ratings, kind="stable")]
    chosen = whole if view.kind == "finished" else boxes[:_CHOSEN].clip(0, 1)

    pairs, preference, is_voted = np.tile(whole, (_PAIRS, 2, 1)), np.zeros(_PAIRS), np.zeros(_PAIRS)
    if votes is not None:
        voted, count = view.shares(votes[0][:_PAIRS]), len(votes[0][:_PAIRS])
        usable = (_inside(voted) & (areas_of(voted) > 0)).min(axis=1)
        is_voted[:count], preference[:count] = usable, votes[1][:_PAIRS]
        pairs[:count] = np.where(usable[:, None, None], voted.clip(0, 1), whole)
    return {
        "chosen": np.resize(chosen, (_CHOSEN, 4)),
        "rated": rated,
        "ratings": ratings,
        "is_rated": is_rated,
        "pairs": pairs,
        "preference": preference,
        "is_voted": is_voted,
    }


def _inside(shares: Edges) -> NDArray[np.bool_]:
    return np.abs(shares - 0.5).max(axis=-1) <= 0.5 + _OVERHANG
