"""The one way to make a small copy of a picture."""

from __future__ import annotations

import torch

from ..geometry import Size
from .pixels import BACKDROP, STRIP_PIXELS, as_floats, has_alpha, require_unit_range, resampled, size_of

MODEL_ROWS, PREVIEW_ROWS = 3, 1
"""Enough rows of a large picture, for each row of its thumbnail, for a model and for a preview."""


def thumbnail(pixels: torch.Tensor, size: Size | int, rows: int | None = None) -> torch.Tensor:
    """What a viewer would see, as [height, width, 3] floats: clear pixels show grey, whatever they hold.

    One number for `size` is the longest side. With `rows`, only about so many are averaged into each, to save time.
    A batch of pictures gives a batch. It never shares their memory.
    """
    size = fit_within(size_of(pixels), size) if isinstance(size, int) else size
    sampled = pixels if rows is None else _some_rows(pixels, rows * size[1])
    # A preview's picture has been checked already.
    require_unit_range(sampled if rows == PREVIEW_ROWS else pixels)
    if has_alpha(sampled):
        strips = sampled.split(max(1, STRIP_PIXELS // sampled.shape[-2]), dim=-3)
        sampled = torch.cat([resampled(_flattened(strip), (size[0], strip.shape[-3])) for strip in strips], dim=-3)
    # Up to halving, plain interpolation skips no pixel, and for floats it is several times quicker.
    rough = rows == PREVIEW_ROWS and sampled.is_floating_point() and size_of(sampled)[0] <= 2 * size[0]
    if size == size_of(sampled):
        small = as_floats(sampled).clamp(0, 1)
    else:
        small = resampled(sampled, size, antialias=not rough).clamp_(0, 1)
    return small.expand(*small.shape[:-1], 3)


def fit_within(size: Size, side: int) -> Size:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _some_rows(pixels: torch.Tensor, least: int) -> torch.Tensor:
    """Evenly spaced. Every column stays and the stride is odd, so dithering keeps its tone."""
    height = size_of(pixels)[1]
    stride = max(1, (height // least - 1) | 1)
    return pixels[..., (height - 1) % stride // 2 :: stride, :, :]


def _flattened(pixels: torch.Tensor) -> torch.Tensor:
    return (as_floats(pixels[..., :-1]) - BACKDROP).mul_(as_floats(pixels[..., -1:])).add_(BACKDROP)
