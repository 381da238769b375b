"""The fast engine's back bone: most of a MobileNetV4-Conv-Small, taught to give the cells that DINOv2 gives."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import GRID
from .network import CELL_FEATURES

# For each block: the output's width, the kernel before expanding, the expanded width, the kernel after, the stride.
_FINE = ((96, 5, 192, 5, 2), *[(96, 0, 192, 3, 1)] * 2, (96, 3, 384, 0, 1))
_COARSE = ((128, 3, 576, 3, 2), (128, 5, 512, 5, 1))
_MERGED = 128


class Unit(nn.Module):
    """A convolution of [B, height, width, channels]. Its batch norm exists only in training, and is then folded in."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, relu: bool = True, groups: int = 1
    ) -> None:
        super().__init__()
        layer = nn.Linear(inputs, outputs) if kernel == 1 else nn.Conv2d(inputs, outputs, kernel, groups=groups)
        self.weight, self.bias = layer.weight, nn.Parameter(torch.zeros(outputs))
        self.norm: nn.BatchNorm1d | None = None
        self.relu, self.stride, self.padding, self.groups = relu, stride, kernel // 2, groups

    def forward(self, planes: Tensor) -> Tensor:
        if self.padding:
            planes = functional.conv2d(
                planes.permute(0, 3, 1, 2), self.weight, self.bias, self.stride, self.padding, 1, self.groups
            ).permute(0, 2, 3, 1)
        else:
            # On planes this small, a matrix product is much quicker than setting up a convolution.
            planes = functional.linear(planes, self.weight, self.bias)
        if self.norm is not None:
            planes = self.norm(planes.flatten(0, 2)).view_as(planes)
        return functional.relu(planes, inplace=not planes.requires_grad) if self.relu else planes


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, before: int, wide: int, after: int, stride: int) -> None:
        super().__init__()
        self.units = nn.Sequential(
            *([Unit(inputs, inputs, before, relu=False, groups=inputs)] if before else []),
            Unit(inputs, wide),
            *([Unit(wide, wide, after, stride, groups=wide)] if after else []),
            Unit(wide, outputs, relu=False),
        )
        self.residual = stride == 1

    def forward(self, planes: Tensor) -> Tensor:
        return self.units(planes).add_(planes) if self.residual else self.units(planes)


def _stage(inputs: int, rows: tuple[tuple[int, ...], ...]) -> nn.Sequential:
    return nn.Sequential(*(_Block(row[0] if at else inputs, *row) for at, row in enumerate(rows)))


class SmallBackbone(nn.Module):
    input_size = (16 * GRID, 16 * GRID)

    def __init__(self) -> None:
        super().__init__()
        # One wide stride in place of the stock two narrow ones, which took a seventh of a whole crop's time.
        self.stem = nn.Sequential(Unit(3, 32, 7, 4), Unit(32, 32), Unit(32, 96, 3, 2), Unit(96, 64))
        self.fine, self.coarse = _stage(64, _FINE), _stage(96, _COARSE)
        self.merge = Unit(96 + 128, _MERGED)
        self.cells = nn.Linear(_MERGED, CELL_FEATURES)

    def forward(self, thumbnails: Tensor) -> Tensor:
        """From [B, height, width, 3] at `input_size`, 0 to 1, to [B, GRID², CELL_FEATURES]."""
        fine = self.fine(self.stem(thumbnails.to(self.merge.weight.dtype)))
        coarse = self.coarse(fine).permute(0, 3, 1, 2)
        coarse = functional.interpolate(coarse, (GRID, GRID), mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        merged = self.merge(torch.cat([fine, coarse], dim=3))
        return self.cells(merged.flatten(1, 2).float())

    def in_precision(self, precision: torch.dtype) -> SmallBackbone:
        """The last layer keeps its own, so that the cells aren't rounded."""
        for part in (self.stem, self.fine, self.coarse, self.merge):
            part.to(precision)
        return self
