"""Step 3: the three cues of any number of windows, whose edges are shares of the image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ...imaging.integral import IntegralImage
from .maps import SIDE

WEIGHTS = Path(__file__).parents[2] / "weights" / "fang.safetensors"

_CELLS = 4
_BLOCK = 512


class Sums:
    """Reads an integral image between its pixels too."""

    def __init__(self, values: Tensor) -> None:
        table = IntegralImage(values.numpy() / values.numel()).table
        self._table = torch.from_numpy(table).float()[None, None]
        self.total = float(self._table[0, 0, -1, -1])

    def cells(self, across: Tensor, down: Tensor) -> Tensor:
        """From [N, columns + 1] and [N, rows + 1] grid lines, the sums as [N, rows, columns]."""
        corners = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=-1)
        sums = functional.grid_sample(self._table, 2 * corners.flatten(1, 2)[None] - 1, "bilinear", "border", True)
        return sums.view(corners.shape[:3]).diff(dim=1).diff(dim=2)


def pyramid(saliency: Sums, windows: Tensor) -> tuple[Tensor, Tensor]:
    """Mean saliency in 1, 4 and 16 cells, relative to the image's, as [N, 21]; and the share of it that is kept."""
    lines = torch.linspace(0, 1, _CELLS + 1)
    across, down = (windows[:, axis, None].lerp(windows[:, axis + 2, None], lines) for axis in (0, 1))
    shares = saliency.cells(across, down).clamp_min(0) / saliency.total
    fine = shares * _CELLS**2 / (windows[:, 2:] - windows[:, :2]).prod(dim=1)[:, None, None]
    levels = [fine.mean(dim=(1, 2))[:, None], functional.avg_pool2d(fine[:, None], 2).flatten(1), fine.flatten(1)]
    # The root keeps one bright cell from swamping the distances in the SVR's kernel.
    return torch.cat(levels, dim=1).sqrt(), shares.sum(dim=(1, 2))


def simplicity(gradient: Sums, windows: Tensor) -> Tensor:
    """Minus the mean gradient along the four sides."""
    left, top, right, bottom = windows.T
    band = (windows[:, 2:] - windows[:, :2]).amin(dim=1).div(3).clamp_max(1 / SIDE)
    across, down = (torch.stack([a, a + band, b - band, b], dim=1) for a, b in ((left, right), (top, bottom)))
    cells = gradient.cells(across, down)
    areas = down.diff(dim=1)[:, :, None] * across.diff(dim=1)[:, None]
    return -(cells.sum(dim=(1, 2)) - cells[:, 1, 1]) / (areas.sum(dim=(1, 2)) - areas[:, 1, 1])


@dataclass(frozen=True, eq=False)
class Composition:
    """A trained SVR with a Gaussian kernel: near 1 for a well-composed window, and near 0 for a random one."""

    vectors: Tensor
    weights: Tensor
    bias: Tensor
    gamma: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        scaled = 2 * self.gamma * self.vectors.T
        offsets = -self.gamma * self.vectors.square().sum(dim=1)

        def predict(block: Tensor) -> Tensor:
            exponents = torch.addmm(offsets, block, scaled).sub_(self.gamma * block.square().sum(dim=1, keepdim=True))
            return exponents.clamp_min_(-30).exp_() @ self.weights

        return torch.cat([predict(block) for block in features.split(_BLOCK)]) + self.bias


@cache
def load_composition() -> Composition:
    return Composition(**load_file(WEIGHTS))
