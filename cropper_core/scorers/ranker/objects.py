"""Finds the objects that a picture is about, in the ranker's cells. Boxes are shares of the image."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ...geometry import Edges, areas_of, mirrored_shares, overlap
from .backbone import GRID
from .detector import CELL_CORNERS, MIRRORED_CELLS, Look, mean_of_looks, sigmoid
from .network import CELL_FEATURES, as_planes

CLASSES = ("person", "dog", "cat", "bird", "animal", "vehicle", "building", "plant", "food", "object")
"""What the net is taught to tell apart."""
# Four classes have too few examples to be trusted, and get a broader label.
_BROADER = {"dog": "animal", "cat": "animal", "bird": "animal", "food": "object"}
LABELS = tuple(_BROADER.get(name, name) for name in CLASSES)
"""What is reported for each class."""
WEIGHTS = {name: Path(__file__).parents[2] / "weights" / f"objects_{name}.safetensors" for name in ("best", "fast")}
MASK_GRID = 3 * GRID
MOST_OBJECTS = 3

# Width, attention heads and blocks.
_SHAPES = {"best": (96, 3, 3), "fast": (64, 1, 1)}
# For each cell, in the order of `Votes`.
_OUTPUTS = (1, 4, 4, len(CLASSES), 9)
_HEAD_WIDTH = 32
_LEAST_LIKELIHOOD, _LEAST_SEED = 0.05, 0.3
_SAME_IOU = 0.4
# A box that lies mostly within a surer one is a part of it.
_PART = 0.75
_LEAST_AREA = 1e-4
_MIRRORED_EDGES = [2, 1, 0, 3]


class Votes(NamedTuple):
    """What each cell says of the object that it lies on."""

    logits: Tensor
    """[B, GRID²]: whether the picture is about that object."""
    boxes: Tensor
    """[B, GRID², 4]"""
    spreads: Tensor
    """[B, GRID², 4]: the logarithm of each edge's expected error."""
    labels: Tensor
    """[B, GRID², len(CLASSES)], logits."""
    mask: Tensor
    """[B, MASK_GRID, MASK_GRID], logits: the subjects' outline. It helps to teach the boxes, which don't read it."""


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * heads * _HEAD_WIDTH))
        self.merge = nn.Linear(heads * _HEAD_WIDTH, width)
        self.near = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor, moments: Tensor) -> Tensor:
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        value = torch.cat([moments.to(value).expand(*value.shape[:2], -1, -1), value[..., 4:]], dim=3)
        # Adding the query to the key starts each cell off attending to cells like itself.
        seen = functional.scaled_dot_product_attention(query, key + query, value)
        # Where those cells lie, and how widely, is most of a box.
        middle, squares = seen[..., :2].float(), seen[..., 2:4].float()
        extent = (squares - middle * middle).clamp_min(0.05).sqrt()
        seen = torch.cat([middle - moments[:, :2], extent, seen[..., 4:]], dim=3)
        tokens = tokens + self.merge(seen.transpose(1, 2).flatten(2))
        tokens = tokens + self.near(as_planes(tokens)).flatten(2).transpose(1, 2)
        return tokens + self.mlp(self.norm(tokens))


class ObjectFinder(nn.Module):
    centres: Tensor
    outwards: Tensor
    moments: Tensor
    calibration: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        width, heads, depth = _SHAPES[name]
        self.local = nn.Linear(CELL_FEATURES, width)
        self.positions = nn.Linear(4, width, bias=False)
        nn.init.normal_(self.positions.weight, std=0.02)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(depth))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, sum(_OUTPUTS)))
        centres = torch.tensor(CELL_CORNERS + 0.5 / GRID).float()
        offsets = 6 * (centres - 0.5)
        self.register_buffer("centres", centres.repeat(1, 2), persistent=False)
        self.register_buffer("outwards", torch.tensor([-1.0, -1, 1, 1]), persistent=False)
        self.register_buffer("moments", torch.cat([offsets, offsets**2], dim=1), persistent=False)
        self.register_buffer("calibration", torch.tensor([0.0, 1, 0, 0]))

    @classmethod
    def load(cls, name: str, weights: Path | None = None) -> ObjectFinder:
        finder = cls(name)
        finder.load_state_dict(load_file(weights or WEIGHTS[name]))
        return finder.eval().requires_grad_(False)

    def forward(self, cells: Tensor) -> Votes:
        """From [B, GRID², CELL_FEATURES]."""
        tokens = self.local(cells) + self.positions(self.moments)
        for block in self.blocks:
            tokens = block(tokens, self.moments)
        logits, reach, spreads, labels, mask = self.output(tokens).float().split(_OUTPUTS, dim=2)
        # An edge may pass through the cell itself, short of its centre.
        reach = 0.2 * functional.softplus(reach.contiguous()) - 0.5 / GRID
        mask = functional.pixel_shuffle(as_planes(mask), 3)[:, 0]
        return Votes(logits[..., 0] - 1, self.centres + self.outwards * reach, spreads - 3, labels, mask)


class Objects(NamedTuple):
    """The likeliest first."""

    boxes: Edges = np.empty((0, 4))
    probabilities: NDArray[Any] = np.empty(0)
    """That the picture is about each one. They need not sum to 1: a couple is two subjects."""
    labels: tuple[str, ...] = ()


def objects_in(votes: Look, mirrored: Sequence[bool], calibration: NDArray[Any]) -> Objects:
    """From the `Votes` of one or more looks at a picture, which may be `mirrored`. `calibration` is the finder's."""
    boxes, evidence, labels = tally(votes, mirrored)
    probabilities = sigmoid(evidence @ calibration)
    order = np.argsort(-probabilities, kind="stable")
    return Objects(boxes[order], probabilities[order], tuple(labels[at] for at in order))


def tally(votes: Look, mirrored: Sequence[bool]) -> tuple[Edges, NDArray[Any], list[str]]:
    """Joins the cells that point at the same object. Gives each one's box, the evidence for it, and its label.

    The evidence is a constant, the surest cell's logit, how much of the box votes for it, and its size.
    """
    logits, boxes, spreads, labels = mean_of_looks(votes[:4], mirrored, _upright)
    likelihood = sigmoid(logits)
    likely = likelihood >= _LEAST_LIKELIHOOD
    likelihood, logits, labels = likelihood[likely], logits[likely], labels[likely]
    boxes = boxes[likely].clip(0, 1)
    # A cell knows the edges near it best, so a head or a tail has the most say in the edge on its side.
    precision = np.exp(-2 * spreads[likely])
    areas, weighted = areas_of(boxes), precision * boxes
    found: list[Edges] = []
    evidence, names = [], []
    while likelihood.max(initial=0) >= _LEAST_SEED and len(found) < MOST_OBJECTS:
        seed = likelihood.argmax()
        box = boxes[seed]
        # The second round gathers the cells that agree with the joint box, though not with the seed's.
        for _ in range(2):
            shared = overlap(boxes, box)
            same = shared > _SAME_IOU * (areas + areas_of(box) - shared)
            same[seed] = True
            weights = likelihood * same
            box = weights @ weighted / (weights @ precision)
        area = max(float(areas_of(box)), _LEAST_AREA)
        support = weights.sum() / (1 + area * GRID**2)
        if (box[2:] > box[:2]).all():
            found.append(box)
            evidence.append([1, logits[seed], np.log(support), np.log(area)])
            names.append(LABELS[(weights @ labels).argmax()])
        likelihood = likelihood * ~(same | (shared > _PART * areas))
    return np.reshape(found, (-1, 4)).astype(float).clip(0, 1), np.reshape(evidence, (-1, 4)), names


def _upright(look: Look) -> Look:
    logits, boxes, spreads, labels = (each[MIRRORED_CELLS] for each in look)
    return logits, mirrored_shares(boxes), spreads[:, _MIRRORED_EDGES], labels
