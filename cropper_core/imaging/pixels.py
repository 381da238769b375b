"""Reads images and masks, whichever way they are given, as channels-last tensors."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional

from ..errors import InputError
from ..geometry import Edges, Size
from .reading import FilePath, plain, upright

ImageLike: TypeAlias = FilePath | Image.Image | NDArray[Any] | torch.Tensor

STRIP_PIXELS = 2**21
"""Where a step would copy a large picture, it takes strips of about this size."""

_CHANNEL_COUNTS = (1, 2, 3, 4)
_WHITE = {"bool": 1, "uint16": 65535}
BACKDROP = 0.5
# Decoders and upscalers overshoot 0 and 1 a little; far past that, the values are on another scale.
_FLOAT_RANGE = (-0.4, 4.0)
# A dark picture from 0 to 255 can stay in that range, but overshoot doesn't reach this far in this many values.
_FAR_OVER_WHITE = 1.5
_MOST_FAR_OVER = 0.001


def as_array(picture: Image.Image) -> NDArray[Any]:
    array = np.array(plain(picture))
    if picture.mode == "I":
        # The mode holds 8, 16 or 31 bits, and only the values say which.
        peak = array.max(initial=0)
        array = array.clip(0) >> 15 if peak > _WHITE["uint16"] else array.clip(0) * (257 if peak < 256 else 1)
    return array.astype(np.uint16, copy=False) if picture.mode.startswith("I") else array


def as_pixels(source: ImageLike) -> torch.Tensor:
    """[height, width, channels] as uint8, or as floats from 0 to 1. Shares memory where it can."""
    if isinstance(source, (str, os.PathLike, Image.Image)):
        source = as_array(upright(source))
    if isinstance(source, np.ndarray):
        if source.dtype.kind not in "biuf":
            raise InputError(f"An image or mask must hold numbers, not {source.dtype}.")
        source = source.astype(source.dtype.newbyteorder("="), copy=False)
        if source.dtype == np.uint16:
            source = source / np.float32(_WHITE["uint16"])
        source = torch.from_numpy(np.require(source, requirements=["C", "W"]))
    if not isinstance(source, torch.Tensor):
        raise InputError(f"Expected a path, a PIL image, an array or a tensor, not {type(source).__name__}.")
    pixels = _channels_last(source.detach())
    if pixels.dtype == torch.bool:
        return pixels.to(torch.uint8) * 255
    return pixels if pixels.is_floating_point() or pixels.dtype == torch.uint8 else pixels / 255


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    shape = tuple(tensor.shape)
    if tensor.ndim == 4 and len(tensor) == 1:
        tensor = tensor[0]
    if tensor.ndim == 2:
        tensor = tensor[..., None]
    if tensor.ndim == 3 and tensor.shape[2] not in _CHANNEL_COUNTS:
        tensor = tensor.permute(1, 2, 0)
    if tensor.ndim != 3 or tensor.shape[2] not in _CHANNEL_COUNTS or tensor.numel() == 0:
        raise InputError(f"Expected one image as [height, width, 1 to 4 channels], but its shape is {shape}.")
    return tensor


def laid_out_as(source: NDArray[Any] | torch.Tensor, pixels: torch.Tensor) -> NDArray[Any] | torch.Tensor:
    """Undoes `as_pixels`: gives `pixels` the type, axes and number range of `source`."""
    if source.ndim > 2 and source.shape[-1] not in _CHANNEL_COUNTS:
        pixels = pixels.permute(2, 0, 1)
    pixels = pixels[..., 0] if source.ndim == 2 else pixels[None] if source.ndim == 4 else pixels
    dtype = str(source.dtype).removeprefix("torch.")
    if pixels.is_floating_point() and "float" not in dtype:
        pixels = (pixels * _WHITE.get(dtype, 255)).round()
    return pixels.numpy().astype(source.dtype) if isinstance(source, np.ndarray) else pixels.to(source.dtype)


def size_of(pixels: torch.Tensor) -> Size:
    return pixels.shape[-2], pixels.shape[-3]


def has_alpha(pixels: torch.Tensor) -> bool:
    return pixels.shape[-1] in (2, 4)


def as_floats(pixels: torch.Tensor) -> torch.Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()


def resampled(pixels: torch.Tensor, size: Size, mode: str = "bilinear", antialias: bool = True) -> torch.Tensor:
    """Resizes [height, width, channels], or a batch of such, to floats."""
    if pixels.ndim == 3:
        return resampled(pixels[None], size, mode, antialias)[0]
    # Only the CPU has a uint8 kernel, which is several times faster than converting first.
    if pixels.dtype != torch.uint8 or pixels.device.type != "cpu":
        pixels = as_floats(pixels)
    # MPS has no antialiasing kernel in every torch that we support.
    planes = (pixels.cpu() if pixels.device.type == "mps" else pixels).permute(0, 3, 1, 2)
    planes = functional.interpolate(planes, size[::-1], mode=mode, antialias=antialias)
    return as_floats(planes.permute(0, 2, 3, 1)).to(pixels.device)


def require_unit_range(pixels: torch.Tensor) -> None:
    """Call it before anything clamps floats, which would turn those from 0 to 255 white."""
    if not pixels.is_floating_point():
        return
    low, high = map(float, pixels.aminmax())
    if not np.isfinite(low + high):
        raise InputError("The image contains NaN or infinite values. Check the step that made it.")
    if low < _FLOAT_RANGE[0] or high > _FLOAT_RANGE[1] or (high > _FAR_OVER_WHITE and _is_far_over(pixels)):
        raise InputError(f"The image's values run from {low:.3g} to {high:.3g}: give floats from 0 to 1, or uint8.")


def _is_far_over(pixels: torch.Tensor) -> bool:
    counts = (pixels > _FAR_OVER_WHITE).sum(dim=(-3, -2, -1))
    return int(counts.max()) > _MOST_FAR_OVER * pixels.shape[-3:].numel()


def to_pil(floats: torch.Tensor) -> Image.Image:
    return Image.fromarray((floats * 255).round().to(torch.uint8).cpu().numpy())


def at_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow reads deep colour at 8 bits by itself, but would clip deep grey."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    return to_pil(as_floats(as_pixels(picture))[..., 0].clamp(0, 1))


def under(pixels: torch.Tensor, box: Edges) -> torch.Tensor:
    """A view of the pixels that `box` touches."""
    (left, top), (right, bottom) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    return pixels[top:bottom, left:right]
