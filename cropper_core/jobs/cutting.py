"""Cuts a crop out of an image or a mask, and resizes and pads it if asked to."""

from __future__ import annotations

import os
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ..constraints.parsing import parse_size
from ..constraints.sizes import ratio_error
from ..errors import InputError
from ..geometry import Box, Size, centres_of, frame, largest_sides, placed, same_shape, sides_of, to_pixels
from ..imaging.drafts import Draft
from ..imaging.file_formats.palettes import marked_exact
from ..imaging.pixels import (
    BACKDROP,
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
from .padding import continued, on_colour, unweighted, weighted_by_alpha

# Palettes, key colours and these modes don't survive filtering.
_UNMIXABLE_MODES = ("1", "P", "PA", "La", "RGBa", "HSV", "I;16B")
_WHITES = (255, 65535, 2**31 - 1)

LEAST_RESIZE = 1.25
"""A JPEG's own reduction is coarser than Lanczos, so at least this much of the shrinking is left to that."""


class Layout(NamedTuple):
    """How an image becomes a crop's output."""

    box: Box
    """The part of the image that is shown."""
    inner: Box
    """Where that lies in the output."""
    size: Size
    """Of the output."""

    @property
    def padded(self) -> bool:
        return self.inner[2:] != self.size

    @property
    def resized(self) -> bool:
        return self.inner[2:] != self.box[2:]


@overload
def apply_crop(image: FilePath | Image.Image, crop: Crop) -> Image.Image: ...
@overload
def apply_crop(image: NDArray[Any], crop: Crop) -> NDArray[Any]: ...
@overload
def apply_crop(image: torch.Tensor, crop: Crop) -> torch.Tensor: ...
def apply_crop(image: ImageLike, crop: Crop) -> ImageLike:
    """`crop` of an image, a mask or a resized copy of either, in the type that it came in (a path gives PIL).

    The pixels are untouched unless the crop has an `output_size`. An image of another shape is refused.
    A padded crop gives its whole canvas. An array or a tensor with two axes is a mask, and is padded with zeros.
    """
    if isinstance(image, (str, os.PathLike, Image.Image)):
        return _cut_picture(upright(image), crop)
    pixels = as_pixels(image)
    cut = cut_out(pixels, crop, is_mask=image.ndim == 2)
    shared = cut.untyped_storage().data_ptr() == pixels.untyped_storage().data_ptr()
    return laid_out_as(image, cut.clone() if shared else cut)


def cut_out(pixels: torch.Tensor, crop: Crop, *, is_mask: bool = False) -> torch.Tensor:
    """As `apply_crop`, for [height, width, channels]. Unless it is resized or padded, it shares their memory."""
    layout = layout_of(crop, size_of(pixels))
    pixels = under(pixels, np.array(layout.box.edges))
    if layout.resized:
        floats = resized(pixels, layout.inner[2:], has_alpha(pixels))
        pixels = floats.to(pixels.dtype) if pixels.is_floating_point() else floats
    if not layout.padded:
        return pixels
    if is_mask:
        return on_colour(pixels, layout.inner, layout.size, torch.zeros(pixels.shape[2]))
    require_unit_range(pixels)
    return _padded(pixels, layout, crop.pad, has_alpha(pixels))


def most_reduction(crop: Crop) -> float:
    """How many times smaller than its source a draft may be, for `crop` to come out as well from it."""
    layout = layout_of(crop, crop.source_size)
    return min(layout.box.width / layout.inner.width, layout.box.height / layout.inner.height) / LEAST_RESIZE


def cut_draft(frame: Any, draft: Draft, crop: Crop) -> Any:
    """As `apply_crop` of the original. `frame` is the draft's picture, or anything that lies in line with it."""
    if draft.factor == 1:
        return apply_crop(frame, crop)
    layout = layout_of(crop, crop.source_size)
    picture = frame.resize(layout.inner[2:], Image.Resampling.LANCZOS, draft.region(layout.box))
    return _padded_picture(picture, frame, layout, crop.pad)


def placement(crop: Crop) -> Box:
    """Where the source lies in the output: all of it, unless the crop is padded."""
    return layout_of(crop, crop.source_size).inner


def padding_mask(crop: Crop) -> NDArray[np.bool_]:
    """[height, width] of the output, true where the canvas is new."""
    layout = layout_of(crop, crop.source_size)
    left, top, right, bottom = layout.inner.edges
    mask = np.ones(layout.size[::-1], dtype=bool)
    mask[top:bottom, left:right] = False
    return mask


def size_for(box: Box, width: int, height: int) -> Size | None:
    """The output size for a width and a height, where 0 leaves that side to follow `box`, a crop's frame."""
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


def layout_of(crop: Crop, image_size: Size) -> Layout:
    """For the crop's source, or for a copy of it at `image_size`."""
    require_same_shape(crop.source_size, image_size)
    size = crop.output_size
    whole = np.array((crop.frame if size is None else _trimmed(crop.frame, size)).edges)
    shown = within(whole, crop.source_size)
    box = Box.from_edges(shown).rescaled(crop.source_size, image_size)
    margins = np.abs(whole - shown)
    if size is None:
        return _at_own_size(box, margins * frame(image_size) / frame(crop.source_size))
    before, after = np.split(to_pixels(margins * np.tile(size / sides_of(whole), 2)), 2)
    before = np.minimum(before, np.subtract(size, 1))
    sides = np.maximum(size - before - after, 1)
    return Layout(box, Box.from_edges(placed(before, sides)), size)


def within(edges: NDArray[np.int64], size: Size) -> NDArray[np.int64]:
    """The part of a box that lies in a picture of `size`, which is never less than a pixel."""
    corner = np.clip(edges[:2], 0, np.subtract(size, 1))
    return np.concatenate([corner, np.clip(edges[2:], corner + 1, size)])


def _at_own_size(box: Box, margins: NDArray[np.float64]) -> Layout:
    left, top = to_pixels(margins[:2]).tolist()
    across, down = to_pixels(margins[:2] + margins[2:]).tolist()
    return Layout(box, Box(left, top, box.width, box.height), (box.width + across, box.height + down))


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


def _cut_picture(source: Image.Image, crop: Crop) -> Image.Image:
    layout = layout_of(crop, source.size)
    picture = source.crop(layout.box.edges)
    if layout.resized:
        picture = _resized_picture(mixable(picture), layout.inner[2:])
    return _padded_picture(picture, source, layout, crop.pad)


def _padded_picture(picture: Image.Image, source: Image.Image, layout: Layout, pad: str) -> Image.Image:
    if not layout.padded:
        return picture
    picture, white = mixable(picture), white_of(source)
    grey = _grey_in(picture.mode) if picture.mode in ("CMYK", "LAB") else None
    bands = _padded(bands_of(picture, white), layout, pad, picture.has_transparency_data, grey)
    padded = picture_like(picture, bands, white)
    return padded if layout.resized else marked_exact(padded)


def _grey_in(mode: str) -> torch.Tensor:
    return torch.tensor([0, 0, 0, 1 - BACKDROP] if mode == "CMYK" else [BACKDROP, 128 / 255, 128 / 255])


def _padded(
    pixels: torch.Tensor, layout: Layout, pad: str, alpha: bool, grey: torch.Tensor | None = None
) -> torch.Tensor:
    if pad != "outpaint":
        return continued(pixels, layout.inner, layout.size, pad, alpha)
    if grey is None:
        grey = torch.tensor([BACKDROP] * (pixels.shape[2] - alpha) + [1.0] * alpha)
    return on_colour(pixels, layout.inner, layout.size, grey)


def mixable(picture: Image.Image) -> Image.Image:
    """The picture, in another mode only if its own can't hold a blend of its colours."""
    keyed = "transparency" in picture.info
    return plain(picture) if keyed or picture.mode in _UNMIXABLE_MODES else picture


def bands_of(picture: Image.Image, white: int) -> torch.Tensor:
    """A `mixable` picture's own channels, such as inks, as uint8 or as floats that hold its values exactly."""
    if picture.mode.startswith("I"):
        return torch.from_numpy(np.asarray(picture) / white)[..., None]
    # As one array, LAB's colours would be signed.
    return torch.from_numpy(np.dstack([np.asarray(band) for band in picture.split()]))


def picture_like(picture: Image.Image, bands: torch.Tensor, white: int) -> Image.Image:
    """Undoes `bands_of`."""
    values = bands.numpy()
    if picture.mode.startswith("I"):
        levels = np.rint(values * white)
        values = levels.astype(np.int32) if picture.mode == "I" else levels.clip(0, white).astype(np.uint16)
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in values.transpose(2, 0, 1)]
    result = planes[0] if len(planes) == 1 else Image.merge(picture.mode, planes)
    result.info = dict(picture.info)
    return result


def white_of(picture: Image.Image) -> int:
    """For deep grey. The mode "I" holds 8, 16 or 31 bits, and only the whole picture's values say which."""
    if picture.mode != "I":
        return _WHITES[1]
    peak = np.asarray(picture).max()
    return next(white for white in _WHITES if peak <= white)


def _resized_picture(picture: Image.Image, size: Size) -> Image.Image:
    if picture.mode.startswith("I;16"):
        # Older Pillows can filter this depth only in 32 bits.
        return picture.convert("I").resize(size, Image.Resampling.LANCZOS).convert("I;16")
    return picture.resize(size, Image.Resampling.LANCZOS)


def resized(pixels: torch.Tensor, size: Size, alpha: bool) -> torch.Tensor:
    """To floats. `alpha` says if the last channel is that."""
    require_unit_range(pixels)
    if not alpha:
        return resampled(pixels, size, "bicubic").clamp_(0, 1)
    weighted = resampled(weighted_by_alpha(as_floats(pixels)), size, "bicubic")
    return unweighted(weighted).clamp_(0, 1)
