"""The whole objects that the detector found in a picture, any of which may be its subject. Boxes are shares."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from cropper_core.geometry import Edges, areas_of, distinct_best, iou, overlap

from .vocabulary import CLASS_OF, IS_WHOLE, NAMES

# At our reduced input, OWL-ViT's boxes lie this much too far right and down.
DRIFT = 0.009

_MOST, _MOST_DISTINCT = 4, 24
_LEAST_SCORE, _LEAST_AREA = 0.012, 0.002
_SAME_IOU, _VOTING_IOU, _PART = 0.5, 0.7, 0.8
_LARGE, _LEAST_RANK = 0.3, 0.15
_APPEAL = dict.fromkeys(("person", "dog", "cat", "bird", "animal"), 4.0) | {
    "vehicle": 1.5,
    "building": 0.6,
    "plant": 0.7,
}


class Candidates(NamedTuple):
    boxes: Edges
    scores: NDArray[Any]
    names: list[str]


def detections_path(work: Path, picture: Path) -> Path:
    return work / "detections" / f"{picture.name}.safetensors"


def read_candidates(work: Path, picture: Path) -> Candidates:
    """The likeliest subject first."""
    found = load_file(detections_path(work, picture))
    boxes, by_name = (found["boxes"].astype(float) - DRIFT).clip(0, 1), found["scores"].astype(float) * IS_WHOLE
    usable = (by_name.max(axis=1) >= _LEAST_SCORE) & (areas_of(boxes) >= _LEAST_AREA)
    boxes, by_name = boxes[usable], by_name[usable]
    scores = by_name.max(axis=1)
    kept = distinct_best(boxes, scores, _MOST_DISTINCT, _SAME_IOU)
    votes = (iou(boxes[kept, None], boxes) > _VOTING_IOU) * scores**2
    boxes, scores = votes @ boxes / votes.sum(axis=1, keepdims=True), scores[kept]
    names = [NAMES[at] for at in by_name[kept].argmax(axis=1)]
    labels, areas = np.array([CLASS_OF[name] for name in names]), areas_of(boxes)
    alike = (labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool)
    is_part = (alike & (overlap(boxes[:, None], boxes) > _PART * areas[:, None]) & (scores > scores[:, None])).any(
        axis=1
    )
    rank = scores**0.7 * np.minimum(areas, _LARGE) ** 0.5 * [_APPEAL.get(label, 1) for label in labels] * ~is_part
    order = [at for at in np.argsort(-rank) if rank[at] > _LEAST_RANK * rank.max()][:_MOST]
    return Candidates(boxes[order], scores[order], [names[at] for at in order])
