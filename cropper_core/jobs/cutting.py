"""Cuts a crop out of an image or a mask, and resizes it if asked to."""

from __future__ import annotations

import os
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ..constraints.parsing import parse_size
from ..constraints.sizes import ratio_error
from ..errors import InputError
from ..geometry import Box, Size, centres_of, largest_sides, placed, same_shape, to_pixels
from ..imaging.pixels import (
    ImageLike,
    as_floats,
    as_pixels,
    has_alpha,
    laid_out_as,
    require_unit_range,
    resampled,
    size_of,
    under,
)
from ..imaging.reading import FilePath, plain, upright
from ..results import Crop


@overload
def apply_crop(image: FilePath | Image.Image, crop: Crop) -> Image.Image: ...
@overload
def apply_crop(image: NDArray[Any], crop: Crop) -> NDArray[Any]: ...
@overload
def apply_crop(image: torch.Tensor, crop: Crop) -> torch.Tensor: ...
def apply_crop(image: ImageLike, crop: Crop) -> ImageLike:
    """`crop` of an image, a mask or a resized copy of either, in the type that it came in (a path gives PIL).

    The pixels are untouched unless the crop has an `output_size`. An image of another shape is refused.
    """
    if isinstance(image, (str, os.PathLike, Image.Image)):
        picture = upright(image)
        box, size = _plan(crop, picture.size)
        picture = picture.crop(box.edges)
        if size is None:
            return picture
        # Palettes, key colours and a few other modes don't survive filtering.
        indexed = picture.mode in ("1", "P", "PA", "La", "I;16B") or "transparency" in picture.info
        return _resized_picture(plain(picture) if indexed else picture, size)
    pixels = as_pixels(image)
    cut = cut_out(pixels, crop)
    shared = cut.untyped_storage().data_ptr() == pixels.untyped_storage().data_ptr()
    return laid_out_as(image, cut.clone() if shared else cut)


def cut_out(pixels: torch.Tensor, crop: Crop) -> torch.Tensor:
    """As `apply_crop`, for [height, width, channels]. Unless it is resized, it shares their memory."""
    box, size = _plan(crop, size_of(pixels))
    pixels = under(pixels, np.array(box.edges))
    if size is None:
        return pixels
    resized = _resized(pixels, size)
    return resized.to(pixels.dtype) if pixels.is_floating_point() else resized


def size_for(box: Box, width: int, height: int) -> Size | None:
    """The output size for a width and a height, where 0 leaves that side to follow the box's shape."""
    if not (width or height):
        return None
    scale = width / box.width if width else height / box.height
    following = np.maximum(to_pixels(np.array([box.width, box.height]) * scale), 1)
    return parse_size((width or following[0], height or following[1]))


def require_same_shape(searched: Size, given: Size) -> None:
    """In a picture of another shape, a crop would lose its ratio or be stretched."""
    if not same_shape(searched, given):
        raise InputError(
            "The crop is of a {}x{} image, and this one is {}x{}. Give that image or a resized copy of the same "
            "shape, or find a crop for this one.".format(*searched, *given)
        )


def _plan(crop: Crop, image_size: Size) -> tuple[Box, Size | None]:
    """The box in this image, and the size to resize it to if it needs that."""
    require_same_shape(crop.source_size, image_size)
    size = crop.output_size
    box = (crop.box if size is None else _trimmed(crop.box, size)).rescaled(crop.source_size, image_size)
    return box, None if size == (box.width, box.height) else size


def _trimmed(box: Box, size: Size) -> Box:
    """Near shapes, such as 16:9 and 1344x768, lose a sliver instead of being stretched."""
    own, ratio = (box.width, box.height), size[0] / size[1]
    if ratio_error(np.array(own), ratio) <= max(ratio, 1 / ratio):
        return box
    if not same_shape(own, size):
        raise InputError(
            "The crop is {}x{}, so resizing it to {}x{} would distort it. Crop at that ratio, "
            "or give only a width or a height.".format(*own, *size)
        )
    sides = np.maximum(to_pixels(largest_sides(own, ratio)), 1)
    return Box.from_edges(placed(to_pixels(centres_of(np.array(box.edges)) - sides / 2), sides))


def _resized_picture(picture: Image.Image, size: Size) -> Image.Image:
    if picture.mode.startswith("I;16"):
        # Older Pillows can filter this depth only in 32 bits.
        return picture.convert("I").resize(size, Image.Resampling.LANCZOS).convert("I;16")
    return picture.resize(size, Image.Resampling.LANCZOS)


def _resized(pixels: torch.Tensor, size: Size) -> torch.Tensor:
    require_unit_range(pixels)
    if not has_alpha(pixels):
        return resampled(pixels, size, "bicubic").clamp_(0, 1)
    # Weighting by opacity keeps whatever lies under clear pixels from bleeding into the edges.
    pixels = as_floats(pixels)
    alpha = pixels[..., -1:]
    weighted = resampled(torch.cat([pixels[..., :-1] * alpha, alpha], dim=2), size, "bicubic")
    weighted[..., :-1] /= weighted[..., -1:].clamp_min(1e-6)
    return weighted.clamp_(0, 1)
