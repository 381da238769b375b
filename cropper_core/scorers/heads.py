"""Finds heads in the ranker's features, so that crops don't cut them. Boxes are shares of the image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..geometry import Edges, Size, areas_of, frame, iou, overlap, sides_of, to_pixels
from .backbone import GRID
from .network import CELL_FEATURES, as_planes

_PENALTY = 2.0
"""What slicing the main head takes off the score."""
# Leaving a head out altogether is a lesser blunder than slicing it.
_OMISSION = 0.7
# Losing this share of a head's box counts as a full cut.
_FULL_CUT = 0.15
# The found box is approximate, and hair and hats lie outside it.
_PADDING = np.array([-0.15, -0.25, 0.15, 0.1])
_LEAST_CONFIDENCE, _SURE = 0.1, 0.3
_SAME_HEAD_IOU = 0.2
_MOST_HEADS = 4


def cell_centres(device: torch.device | None = None) -> Tensor:
    """[GRID², 2] as x, y."""
    steps = (torch.arange(GRID, device=device) + 0.5) / GRID
    return torch.cartesian_prod(steps, steps).flip(1)


class HeadFinder(nn.Module):
    """Each cell says whether it lies on the main head, and where that head's edges are."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(CELL_FEATURES, width, 1),
            nn.GELU(),
            nn.Conv2d(width, width // 2, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(width // 2, 5, 3, padding=1),
        )

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, [B, GRID²], and boxes, [B, GRID², 4]."""
        found = self.layers(as_planes(cells)).flatten(2).transpose(1, 2)
        centres = cell_centres(cells.device) + found[..., 1:3] / 10
        reach = (found[..., 3:].clamp(max=3) - 2.5).exp()
        return found[..., 0] - 4, torch.cat([centres - reach, centres + reach], dim=2)


@dataclass(frozen=True)
class FoundHeads:
    boxes: Edges
    confidence: NDArray[Any]

    @classmethod
    def among(cls, logits: NDArray[Any], boxes: Edges) -> FoundHeads:
        """Merges the cells that point at the same head. Surest first."""
        confidence = 1 / (1 + np.exp(-logits.clip(-30, 30)))
        merged: list[Edges] = []
        peaks = []
        while confidence.max() >= _LEAST_CONFIDENCE and len(merged) < _MOST_HEADS:
            same = iou(boxes[confidence.argmax()], boxes) > _SAME_HEAD_IOU
            merged.append(np.average(boxes[same], axis=0, weights=confidence[same]))
            peaks.append(confidence.max())
            confidence = np.where(same, 0, confidence)
        return cls(np.reshape(merged, (-1, 4)), np.array(peaks))

    def sure_boxes(self, image_size: Size) -> Edges:
        """In pixels, with their padding."""
        return to_pixels(self._padded(0.5)[self.confidence >= _SURE] * frame(image_size))

    def penalty(self, crops: Edges) -> NDArray[Any]:
        # Where the padding can't all fit, the bare box decides which side gives way.
        regions = np.stack([self._padded(0), self._padded(1)])
        kept = overlap(crops[:, None, None], regions) / np.maximum(areas_of(regions), 1e-9)
        lost = 1 - kept
        # The gentle slope of `1 + lost` leads to the best cut of a head that can't fit.
        harm = np.minimum(np.minimum(lost / _FULL_CUT, 1 + lost), _OMISSION + 2 * kept / _FULL_CUT)
        return _PENALTY * harm.mean(axis=1) @ self.confidence**2

    def _padded(self, share: float) -> Edges:
        return (self.boxes + share * _PADDING * np.tile(sides_of(self.boxes), 2)).clip(0, 1)
