"""The ranker's trained layers. Boxes here are shares of the image: left, top, right, bottom."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import FEATURES, GRID, TAPS

REDUCED = 256
CELL_FEATURES = REDUCED + max(TAPS)

RATING_SHARE = 0.6
"""Of the score. The rest is the predicted overlap."""

_INNER_BINS = 5
_BINS = _INNER_BINS + 2
_GEOMETRY = 10


class Reduction(nn.Module):
    """Projects the back bone's features on their principal components, and appends its attention."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(FEATURES, REDUCED)

    def forward(self, features: Tensor) -> Tensor:
        """[B, GRID², CELL_FEATURES]"""
        interest = (features[..., FEATURES:] * GRID**2).sqrt() * 3 - 3
        return torch.cat([self.project(features[..., :FEATURES]), interest], dim=2)


def as_planes(cells: Tensor) -> Tensor:
    return cells.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2)


class FeatureMaps(NamedTuple):
    """All that scoring needs of each image in a batch."""

    planes: Tensor
    """[B, GRID, channels, GRID]"""
    context: Tensor
    """[B, hidden]"""
    aspect: Tensor
    """[B], the logarithm of width over height."""


class CompositionNet(nn.Module):
    """Pools a few learned maps inside and around each box, and judges the box from that."""

    def __init__(self, width: int, channels: int, hidden: int) -> None:
        super().__init__()
        self.local = nn.Linear(CELL_FEATURES, width)
        self.positions = nn.Parameter(torch.zeros(GRID * GRID, width))
        self.aspect = nn.Linear(1, width)
        self.mix = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.rows = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.columns = nn.Conv2d(width, width, (1, 3), padding=(0, 1))
        self.maps = nn.Conv2d(width, channels, 3, padding=1)
        self.context = nn.Linear(width, hidden)
        self.pooled = nn.Linear(_BINS * _BINS * channels, hidden)
        self.geometry = nn.Linear(_GEOMETRY, hidden)
        self.judge = nn.Sequential(nn.GELU(), nn.Linear(hidden, 48), nn.GELU(), nn.Linear(48, 2))

    def feature_maps(self, cells: Tensor, aspect: Tensor) -> FeatureMaps:
        layout = 3 * self.positions + 0.3 * self.aspect(aspect[:, None, None])
        planes = as_planes(functional.gelu(self.local(cells)) + layout)
        planes = planes + functional.gelu(self.mix(planes))
        # A crop's edge runs along a whole row or column, so each cell learns what its own hold.
        lines = self.rows(planes.mean(dim=3, keepdim=True)) + self.columns(planes.mean(dim=2, keepdim=True))
        planes = functional.gelu(planes + lines)
        plain, peaked = self.maps(planes).flatten(2).chunk(2, dim=1)
        # Half of the maps have a fixed total, so that a bin holds a share of the subject, however large that is.
        maps = torch.cat([plain, (3 * peaked).softmax(dim=2) * (GRID**2 / 2)], dim=1).unflatten(2, (GRID, GRID))
        return FeatureMaps(maps.transpose(1, 2).contiguous(), self.context(planes.mean(dim=(2, 3))), aspect)

    def forward(self, maps: FeatureMaps, boxes: Tensor) -> Tensor:
        """For [B, N, 4] boxes, [B, N, 2]: the rating that people would give, and the overlap with their own crop."""
        across, down = _bin_weights(boxes).unbind(2)
        rows = (down.flatten(1, 2) @ maps.planes.flatten(2)).reshape(*boxes.shape[:2], -1, GRID)
        pooled = (across @ rows.transpose(2, 3)).flatten(2)
        if self.training:
            # One mask for all of an image's boxes, so that it adds no noise to their order.
            pooled = pooled * functional.dropout(torch.ones_like(pooled[:, :1]), 0.2)
        sides = boxes[..., 2:] - boxes[..., :2]
        shape = (sides[..., :1] / sides[..., 1:]).log()
        true_shape = (shape + maps.aspect[:, None, None]).clamp(-1.5, 1.5)
        area = sides.prod(dim=2, keepdim=True)
        geometry = [4 * boxes - 2, 4 * sides - 3, 4 * area - 2, shape.clamp(-1.5, 1.5), true_shape, true_shape.abs()]
        return self.judge(self.pooled(pooled) + self.geometry(torch.cat(geometry, dim=2)) + maps.context[:, None])


def score_of(outputs: Tensor) -> Tensor:
    return torch.lerp(outputs[..., 1], outputs[..., 0], RATING_SHARE)


def _bin_weights(boxes: Tensor) -> Tensor:
    """[B, N, 2, bins, GRID]: how much of each column, then each row, falls in each bin.

    The first and last bins are the discarded margins. A thin one counts for little.
    """
    start, end = boxes[..., :2, None], boxes[..., 2:, None]
    inner = start + (end - start) * torch.linspace(0, 1, _INNER_BINS + 1, device=boxes.device)
    edges = torch.cat([torch.zeros_like(start), inner, torch.ones_like(start)], dim=3) * GRID
    covered = (edges[..., None] - torch.arange(GRID, device=boxes.device)).clamp(0, 1).diff(dim=3)
    return covered / edges.diff(dim=3).clamp_min(1.5)[..., None]
