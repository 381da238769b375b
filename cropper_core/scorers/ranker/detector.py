"""Finds heads, figures and text in the ranker's cells. Boxes are shares of the image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ...geometry import Edges, areas_of, centres_of, mirrored_shares, overlap
from ...subjects.detections import NO_DETECTIONS, Detections, SceneDetections
from .backbone import GRID
from .network import CELL_FEATURES, as_planes

TEXT_GRID = 3 * GRID
"""Text is thin, so each cell says where in itself it lies."""

_LEAST_CONFIDENCE = 0.15
_MOST_OF_A_KIND = 6
_SAME_IOU = (0.2, 0.4)
# A box that lies mostly within a surer one is a part of it.
_PART = 0.7
_FACE_RANGE, _FACELESS_WEIGHT = (0.2, 0.5), 0.45
_VOTES_PER_AREA = 0.15 * GRID**2
_LEAST_TEXT, _SURE_TEXT, _LEAST_TEXT_MASS = 0.3, 0.6, 2.5

CELL_CORNERS = np.stack(np.meshgrid(np.arange(GRID), np.arange(GRID)), axis=-1).reshape(-1, 2) / GRID
MIRRORED_CELLS = np.arange(GRID**2).reshape(GRID, GRID)[:, ::-1].ravel()

Look = Sequence[NDArray[Any]]
"""A net's outputs, as arrays."""


class DetectorOutput(NamedTuple):
    logits: Tensor
    """[B, 2, GRID²]: whether each cell is at the middle of a head, and of a figure."""
    boxes: Tensor
    """[B, 2, GRID², 4]: that thing's edges."""
    text: Tensor
    """[B, TEXT_GRID, TEXT_GRID], logits."""
    faces: Tensor
    """[B, GRID²], logits: whether a head there shows a person's face."""


class Detector(nn.Module):
    centres: Tensor
    scales: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Linear(CELL_FEATURES, width)
        self.near = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.far = nn.Conv2d(width, width, 5, padding=4, dilation=2, groups=width)
        self.mix = nn.Sequential(nn.Linear(3 * width, width), nn.GELU())
        self.output = nn.Conv2d(width, 2 * 5 + 9, 3, padding=1)
        self.face = nn.Linear(CELL_FEATURES, 1)
        self.register_buffer("centres", torch.tensor(CELL_CORNERS + 0.5 / GRID).float(), persistent=False)
        self.register_buffer("scales", torch.tensor([0.08, 0.2])[:, None, None], persistent=False)

    def forward(self, cells: Tensor) -> DetectorOutput:
        planes = as_planes(functional.gelu(self.local(cells)))
        seen = torch.cat([planes, self.near(planes), self.far(planes)], dim=1).permute(0, 2, 3, 1)
        planes = self.output(planes + self.mix(seen).permute(0, 3, 1, 2))
        found = planes[:, :10].flatten(2).unflatten(1, (2, 5)).transpose(2, 3)
        centres = self.centres + self.scales * found[..., 1:3]
        reach = self.scales * found[..., 3:].clamp(max=3).exp()
        text = functional.pixel_shuffle(planes[:, 10:], 3)[:, 0]
        return DetectorOutput(
            found[..., 0] - 4, torch.cat([centres - reach, centres + reach], dim=3), text - 4, self.face(cells)[..., 0]
        )


def detections_in(outputs: Look, mirrored: Sequence[bool]) -> SceneDetections:
    """From a `DetectorOutput`'s arrays for one or more looks at a picture, each of which may be `mirrored`."""
    logits, boxes, text, faces = mean_of_looks(outputs, mirrored, _upright)
    heads, figures = map(_merged, sigmoid(logits), boxes, _SAME_IOU)
    return SceneDetections(_weighted_by_face(heads, sigmoid(faces)), figures, _texts(sigmoid(text)))


def mean_of_looks(outputs: Look, mirrored: Sequence[bool], upright: Callable[[Look], Look]) -> list[NDArray[Any]]:
    """`upright` turns a look at the mirror image back."""
    looks = [[each[at] for each in outputs] for at in range(len(mirrored))]
    turned = [upright(look) if way else look for look, way in zip(looks, mirrored, strict=True)]
    return [sum(rest, first) / len(looks) for first, *rest in zip(*turned, strict=True)]


def _upright(look: Look) -> Look:
    logits, boxes, text, faces = look
    return logits[:, MIRRORED_CELLS], mirrored_shares(boxes[:, MIRRORED_CELLS]), text[:, ::-1], faces[MIRRORED_CELLS]


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _weighted_by_face(heads: Detections, faces: NDArray[Any]) -> Detections:
    """Any clear face counts in full, so that the choice between two doesn't follow how sure the model is."""
    columns, rows = np.minimum(centres_of(heads.boxes) * GRID, GRID - 1).astype(int).T
    return replace(heads, size_weight=np.interp(faces[rows * GRID + columns], _FACE_RANGE, (_FACELESS_WEIGHT, 1)))


def _merged(confidence: NDArray[Any], boxes: Edges, same_iou: float) -> Detections:
    """Joins the cells that point at the same thing."""
    likely = confidence >= _LEAST_CONFIDENCE / 2
    confidence, boxes = confidence[likely], boxes[likely]
    areas, shared = areas_of(boxes), overlap(boxes[:, None], boxes)
    same, within = shared > same_iou * (areas[:, None] + areas - shared), shared > _PART * areas
    merged: list[Edges] = []
    peaks = []
    while confidence.max(initial=0) >= _LEAST_CONFIDENCE and len(merged) < _MOST_OF_A_KIND:
        best = confidence.argmax()
        votes = confidence * same[best]
        merged.append(votes @ boxes / votes.sum())
        # A large thing that only one cell vouches for is doubtful.
        peaks.append(confidence[best] * min(1, votes.sum() / (_VOTES_PER_AREA * areas[best])))
        confidence = confidence * ~(same[best] | within[best])
    return Detections(np.reshape(merged, (-1, 4)).clip(0, 1), np.array(peaks))


def _texts(likelihood: NDArray[Any]) -> Detections:
    if likelihood.max() < _SURE_TEXT:
        return NO_DETECTIONS
    labels = scipy.ndimage.label(likelihood >= _LEAST_TEXT)[0]
    boxes, peaks = [], []
    for number, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), start=1):
        own = likelihood[rows, columns][labels[rows, columns] == number]
        if own.max() >= _SURE_TEXT and own.sum() >= _LEAST_TEXT_MASS:
            boxes.append([columns.start, rows.start, columns.stop, rows.stop])
            peaks.append(own.max())
    return Detections(np.reshape(boxes, (-1, 4)) / TEXT_GRID, np.array(peaks))
