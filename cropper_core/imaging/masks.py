"""Reads masks as boolean arrays, and answers questions about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import Box, Edges, Size, frame, same_shape
from .pixels import ImageLike, as_floats, as_pixels, has_alpha, resampled, size_of

Mask: TypeAlias = NDArray[np.bool_]
MaskLike: TypeAlias = ImageLike | Box | Sequence[Box]

MASK_OPTIONS = ("mask", "keep", "avoid")

# A stack's planes are masks if this share of their pixels is near black or white.
_CRISP_SHARE, _CRISP_BAND = 0.9, 0.1
_NEARLY_ALL = 0.98
_MOST_FAINT_LABELS = 64
# Compression leaves patches this faint on the black of a black and white mask.
_COMPRESSION_NOISE = 0.05


def decoded_mask(source: MaskLike | None, name: str = "mask") -> MaskLike | None:
    """For a mask that will be read more than once."""
    if source is None or (isinstance(source, Sequence) and not isinstance(source, str)):
        return source
    return _marked(source, name)


def decoded_masks(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with `decoded_mask` of each that is a mask."""
    return {name: decoded_mask(value, name) if name in MASK_OPTIONS else value for name, value in options.items()}


def read_mask(source: MaskLike | None, size: Size, name: str) -> Mask | None:
    """The marked pixels of an image of `size`, or None if there are none.

    Bright pixels are marked; in a picture with transparency, opaque ones. The threshold is half the mask's peak,
    so that a soft brush works too. In a map of labels every label but 0 is marked, and in a stack every mask.
    """
    if source is None:
        return None
    if isinstance(source, Sequence) and not isinstance(source, str):
        return _of_boxes(source, size, name)
    binary = _marked(source, name)
    if not binary.any():
        return None
    if size_of(binary) != size:
        if not same_shape(size_of(binary), size):
            raise InputError(
                "The {} is {}x{} and the image {}x{}. They must have the same shape, if not the same size.".format(
                    name, *size_of(binary), *size
                )
            )
        binary = _resized(binary, size)
    return binary[..., 0].cpu().numpy()


def _of_boxes(source: Sequence[Any], size: Size, name: str) -> Mask | None:
    """From one box, or a list of them."""
    try:
        rows = np.array(source, dtype=np.float64)
    except (TypeError, ValueError):
        rows = np.full(1, np.nan)
    if rows.size and (rows.shape[-1] != 4 or rows.ndim > 2 or not np.isfinite(rows).all()):
        raise InputError(f"The {name} must be a picture, a Box(x, y, width, height), or a list of boxes.")
    marked = np.zeros(size[::-1], dtype=bool)
    for x, y, width, height in rows.reshape(-1, 4):
        left, top, right, bottom = np.maximum(Box.from_edges([x, y, x + width, y + height]).edges, 0)
        marked[top:bottom, left:right] = True
    if rows.size and not marked.any():
        raise InputError(f"The {name}, {source}, has nothing inside the {size[0]}x{size[1]} image.")
    return marked if rows.size else None


def _marked(source: ImageLike, name: str) -> torch.Tensor:
    """[height, width, 1] booleans, at the mask's own size."""
    planes = _stacked_planes(source)
    if planes:
        return torch.stack([_marked(plane, name) for plane in planes]).any(dim=0)
    pixels = as_pixels(source)
    if has_alpha(pixels):
        see_through = as_floats(pixels[..., -1].min()) < 0.5
        pixels = pixels[..., -1:] if see_through else pixels[..., :-1]
    strength = pixels.amax(dim=2, keepdim=True) if pixels.shape[2] > 1 else pixels
    peak = float(strength.max())
    if not np.isfinite(peak):
        raise InputError(f"The {name} contains NaN or infinite values.")
    bright, coloured = strength > max(peak, 0) / 2, strength > 0
    return coloured if _holds_labels(strength[..., 0], (coloured ^ bright)[..., 0]) else bright


def _stacked_planes(source: ImageLike) -> list[ImageLike]:
    """The masks of a stack [N, H, W] or [N, 1, H, W]. A single mask, or a picture with its channels first, has none."""
    if not isinstance(source, (np.ndarray, torch.Tensor)) or source.ndim not in (3, 4) or source.shape[-1] <= 4:
        return []
    planes = list(source.reshape(-1, *source.shape[-2:])) if source.shape[-3] else []
    if len(planes) not in (2, 4):
        return planes if len(planes) > 1 else []
    # The last of two or four planes may be alpha. Then the others hold a picture, or fill what alpha leaves clear.
    levels = as_floats(as_pixels(source.reshape(-1, *source.shape[-2:])))
    levels = levels / levels.amax(dim=(0, 1)).clamp_min(1e-9)
    crisp = (levels - 0.5).abs() > 0.5 - _CRISP_BAND
    covered = levels.amax(dim=2) > 0.5
    return planes if crisp.float().mean() >= _CRISP_SHARE and covered.float().mean() < _NEARLY_ALL else []


def _holds_labels(strength: torch.Tensor, faint: torch.Tensor) -> bool:
    """Labels are a few flat patches on 0. A soft edge has many levels, and noise isn't flat."""
    if not faint.any() or strength.min() != 0:
        return False
    levels, peak = as_floats(strength[faint].unique()), float(as_floats(strength.max()))
    noise = 1 - _COMPRESSION_NOISE <= peak <= 1 and levels.max() < _COMPRESSION_NOISE
    if noise or len(levels) > _MOST_FAINT_LABELS:
        return False
    inner = strength[:-1, :-1]
    flat = (inner == strength[1:, :-1]) & (inner == strength[:-1, 1:])
    return bool(flat[faint[:-1, :-1]].float().mean() > 0.5)


def small_mask(source: MaskLike | None, pixels: torch.Tensor, size: Size, name: str) -> Mask | None:
    """As `read_mask` for the image `pixels`, but for a copy of it at `size`."""
    mask = read_mask(source, size_of(pixels), name)
    return None if mask is None else _resized(torch.from_numpy(mask)[..., None], size)[..., 0].numpy()


def _resized(binary: torch.Tensor, size: Size) -> torch.Tensor:
    coverage = resampled(binary.float(), size)
    return coverage >= coverage.max() / 2


def bounds(mask: Mask) -> Edges:
    """The smallest box that holds every marked pixel."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


class Region(NamedTuple):
    """Where a mask is, in shares of its image."""

    edges: Edges
    centre: NDArray[np.float64]

    @classmethod
    def of(cls, mask: Mask) -> Region:
        scale = frame((mask.shape[1], mask.shape[0]))
        centre = np.argwhere(mask).mean(axis=0)[::-1] + 0.5
        return cls(bounds(mask) / scale, centre / scale[:2])
