"""Puts an edited crop back into the image that it came from."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms

from ..errors import InputError
from ..geometry import Box, Edges, Size, frame, overlap, placed, same_shape, sides_of, to_pixels
from ..imaging.file_formats.palettes import marked_exact
from ..imaging.pixels import (
    ImageLike,
    as_floats,
    as_pixels,
    has_alpha,
    laid_out_as,
    require_unit_range,
    resampled,
    size_of,
    to_pil,
    under,
)
from ..imaging.reading import FilePath, upright
from ..imaging.views import in_srgb
from ..results import Crop
from .cutting import Layout, apply_crop, bands_of, cut_out, layout_of, mixable, picture_like, resized, white_of, within
from .options import PasteOptions
from .padding import stored_like, unweighted, weighted_by_alpha

_GREEN_IN_GREY, _BLUE_IN_GREY = 0.587, 0.114
_VAE_STEPS = (8, 16, 32, 64)
_GLIMPSE_SIDE = 192
# A trimmed edit is taken for one only if it then differs from the source by under this share of a stretched one's.
_CLEARLY_BETTER = 0.9
_HALF_A_LEVEL = 0.501 / 255
_OTHER_COLOUR_MODES = ("CMYK", "LAB", "YCbCr", "RGBX")


@overload
def paste_crop(
    image: FilePath | Image.Image, crop: Crop | Box, edited: ImageLike, *, feather: float = ...
) -> Image.Image: ...
@overload
def paste_crop(image: NDArray[Any], crop: Crop | Box, edited: ImageLike, *, feather: float = ...) -> NDArray[Any]: ...
@overload
def paste_crop(image: torch.Tensor, crop: Crop | Box, edited: ImageLike, *, feather: float = ...) -> torch.Tensor: ...
def paste_crop(
    image: ImageLike, crop: Crop | Box, edited: ImageLike, *, feather: float = PasteOptions.feather
) -> ImageLike:
    """The whole of `image`, in the type that it came in (a path gives PIL), with `edited` in the place of `crop`.

    `edited` may have any size of the crop's shape. It fades in over `feather` (0 to 0.5) of the box's shorter side,
    inside the box, and no pixel outside the box changes.
    """
    if isinstance(edited, (str, os.PathLike, Image.Image)):
        edited = upright(edited)
    if isinstance(image, (str, os.PathLike, Image.Image)):
        return _pasted_picture(upright(image), crop, edited, feather)
    box, patch = _patch_for_pixels(as_pixels(image), crop, _light_of(edited), feather)
    # Only the box is converted and back, so that the rest keeps every bit in any number type.
    result: Any = image.copy() if isinstance(image, np.ndarray) else image.detach().clone()
    result[_index_of(box, image)] = laid_out_as(image, as_floats(patch) if patch.dtype == torch.uint8 else patch)
    return result


def paste_into(
    pixels: torch.Tensor, crop: Crop | Box, edited: torch.Tensor, feather: float = PasteOptions.feather
) -> torch.Tensor:
    """As `paste_crop`, for two tensors of [height, width, channels], as uint8 or as floats from 0 to 1."""
    box, patch = _patch_for_pixels(pixels, crop, edited, feather)
    result = pixels.clone()
    under(result, np.array(box.edges)).copy_(patch)
    return result


def _index_of(box: Box, image: NDArray[Any] | torch.Tensor) -> tuple[Any, ...]:
    left, top, right, bottom = box.edges
    channels_last = image.ndim > 2 and image.shape[-1] <= 4
    return (..., slice(top, bottom), slice(left, right), *[slice(None)] * channels_last)


def _as_crop(crop: Crop | Box, image_size: Size) -> Crop:
    if isinstance(crop, Crop):
        return crop
    if not (isinstance(crop, tuple) and len(crop) == 4 and all(isinstance(each, Integral) for each in crop)):
        raise InputError(f"Expected one Crop, or a Box in whole pixels, not {type(crop).__name__}.")
    box = Box(*crop)
    require_inside(box, image_size)
    return Crop(box, 0.0, image_size)


def require_inside(box: Box, image_size: Size) -> None:
    if min(box[:2]) < 0 or min(box[2:]) < 1 or (box.edges > frame(image_size)).any():
        raise InputError(
            "The box {},{},{},{} doesn't lie within the {}x{} image. Give its x, y, width and height in that "
            "image's pixels.".format(*box, *image_size)
        )


def _patch_for_pixels(
    pixels: torch.Tensor, crop: Crop | Box, edited: torch.Tensor, feather: float
) -> tuple[Box, torch.Tensor]:
    crop = _as_crop(crop, size_of(pixels))
    layout = layout_of(crop, size_of(pixels))
    base = under(pixels, np.array(layout.box.edges))
    require_unit_range(base)
    paste = _Paste(crop, size_of(pixels), base, has_alpha(pixels), PasteOptions(feather).feather)
    return layout.box, paste.patch(edited, has_alpha(edited), lambda: cut_out(pixels, crop))


def _pasted_picture(source: Image.Image, crop: Crop | Box, edited: ImageLike, feather: float) -> Image.Image:
    crop = _as_crop(crop, source.size)
    box, white = layout_of(crop, source.size).box, white_of(source)
    part = mixable(source.crop(box.edges))
    base = bands_of(part, white)
    paste = _Paste(crop, source.size, base, part.has_transparency_data, PasteOptions(feather).feather)
    patch = paste.patch(*_in_colours_of(part, edited, white), lambda: bands_of(apply_crop(source, crop), white))
    if torch.equal(patch, base):
        return marked_exact(source.copy())
    result = mixable(source).copy()
    result.paste(picture_like(part, patch, white), box[:2])
    return marked_exact(result)


def _light_of(edited: ImageLike) -> torch.Tensor:
    if isinstance(edited, Image.Image) and edited.mode == "CMYK":
        edited = in_srgb(edited, edited.info.get("icc_profile"))
    return as_pixels(edited)


def _in_colours_of(part: Image.Image, edited: ImageLike, white: int) -> tuple[torch.Tensor, bool]:
    """The edit's channels, as inks if the picture's are, and whether the last is alpha."""
    if isinstance(edited, Image.Image) and edited.mode == part.mode and "transparency" not in edited.info:
        return bands_of(edited, max(white, white_of(edited))), edited.has_transparency_data
    pixels = _light_of(edited)
    alpha = has_alpha(pixels)
    if part.mode not in _OTHER_COLOUR_MODES:
        return pixels, alpha
    require_unit_range(pixels)
    colours, opacity = _split(as_floats(pixels.cpu()).clamp(0, 1), alpha)
    inks = as_floats(bands_of(_converted(to_pil(colours.expand(-1, -1, 3)), part), white))
    return inks if opacity is None else torch.cat([inks, opacity], dim=2), alpha


def _converted(picture: Image.Image, like: Image.Image) -> Image.Image:
    if like.mode == "CMYK" and (profile := like.info.get("icc_profile")):
        # Viewers ignore a broken profile too.
        with suppress(OSError, ImageCms.PyCMSError):
            inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.buildTransform(ImageCms.createProfile("sRGB"), inks, "RGB", "CMYK").apply(picture)
    return picture.convert(like.mode)


@dataclass(frozen=True)
class _Paste:
    crop: Crop
    image_size: Size
    base: torch.Tensor
    """The image's pixels in the layout's box."""
    alpha: bool
    feather: float

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.crop, self.image_size)

    def patch(self, edited: torch.Tensor, edited_alpha: bool, unedited: Callable[[], torch.Tensor]) -> torch.Tensor:
        """`base` with the edit in it. `unedited` gives the crop as it was cut."""
        require_unit_range(edited)
        edited = self._in_own_channels(edited, edited_alpha)
        # Resizing there and back would soften what nobody changed.
        if self.layout.resized and size_of(edited) == self.layout.size and self._same(edited, unedited()):
            return self.base
        edges, edit = self._fitted(edited, edited_alpha, self._covered(edited, edited_alpha))
        patch = self.base.clone()
        old = under(patch, edges)
        old.copy_(_blended(old, edit, self._weights(edges), self.alpha, edited_alpha))
        return patch

    def _in_own_channels(self, edited: torch.Tensor, edited_alpha: bool) -> torch.Tensor:
        """Floats on the image's device, with as many colours as it has, and the edit's own alpha."""
        colours, opacity = _split(_precise(edited, self.base).to(self.base.device), edited_alpha)
        count = self.base.shape[2] - self.alpha
        if colours.shape[2] > count:
            # Written this way, grey comes out exactly as it is.
            red, green, blue = colours.split(1, dim=2)
            colours = red + _GREEN_IN_GREY * (green - red) + _BLUE_IN_GREY * (blue - red)
        colours = colours.expand(-1, -1, count)
        return colours if opacity is None else torch.cat([colours, opacity], dim=2)

    def _same(self, edited: torch.Tensor, unedited: torch.Tensor) -> bool:
        inner, shared = np.array(self.layout.inner.edges), min(edited.shape[2], unedited.shape[2])
        difference = under(edited, inner)[..., :shared] - as_floats(under(unedited, inner))[..., :shared]
        opaque = bool((edited[..., shared:] == 1).all())
        return opaque and float(difference.abs().max()) <= _HALF_A_LEVEL

    def _covered(self, edited: torch.Tensor, edited_alpha: bool) -> Edges:
        """The part of the output that the edit shows. A VAE may trim it or stretch it, and only the pixels tell."""
        size, own = self.layout.size, size_of(edited)
        whole = np.array([0, 0, *size])
        if trims := [trim for trim in _trims(size, own) if overlap(trim, np.array(self.layout.inner.edges))]:
            mismatch = partial(self._mismatch, edited, edited_alpha)
            best = min(trims, key=mismatch)
            if mismatch(best) < _CLEARLY_BETTER * mismatch(whole):
                return best
        _require_shape(own, size, layout_of(self.crop, self.crop.source_size).size)
        return whole

    def _mismatch(self, edited: torch.Tensor, edited_alpha: bool, covered: Edges) -> float:
        """How unlike the source's outlines the edit's are. A change of colour alone hardly counts."""
        edges, edit = self._matched(edited, covered)
        old = _split(under(self.base, edges), self.alpha)[0]
        width, height = np.clip(size_of(old), 2, _GLIMPSE_SIDE).tolist()
        difference = resampled(_split(edit, edited_alpha)[0], (width, height)) - resampled(old, (width, height))
        return sum(float(difference.diff(dim=axis).abs().mean()) for axis in (0, 1))

    def _matched(self, edited: torch.Tensor, covered: Edges) -> tuple[Edges, torch.Tensor]:
        """Edges in `base`, and the part of the edit that belongs there."""
        inner = np.array(self.layout.inner.edges)
        part = _clipped(inner, covered)
        return _mapped(part, inner, size_of(self.base)), under(edited, _mapped(part, covered, size_of(edited)))

    def _fitted(self, edited: torch.Tensor, edited_alpha: bool, covered: Edges) -> tuple[Edges, torch.Tensor]:
        """As `_matched`, at the image's scale and within the crop's box."""
        edges, edit = self._matched(edited, covered)
        width, height = sides_of(edges).tolist()
        if size_of(edit) != (width, height):
            edit = resized(edit, (width, height), edited_alpha).to(edit.dtype)
        box = self.crop.box.rescaled(self.crop.source_size, self.image_size)
        allowed = _clipped(edges, box.edges - np.tile(self.layout.box[:2], 2))
        return allowed, under(edit, allowed - np.tile(edges[:2], 2))

    def _weights(self, edges: Edges) -> torch.Tensor:
        """The edit's share in each pixel. Along the picture's own edges there is nothing to fade into."""
        width, height = sides_of(edges).tolist()
        reach = self.feather * min(width, height)
        left, top, right, bottom = edges + np.tile(self.layout.box[:2], 2)
        across = _ramp(width, reach, left > 0, right < self.image_size[0])
        down = _ramp(height, reach, top > 0, bottom < self.image_size[1])
        return down.to(self.base.device)[:, None, None] * across.to(self.base.device)[:, None]


def _ramp(length: int, reach: float, at_start: bool, at_end: bool) -> torch.Tensor:
    rising = ((torch.arange(length) + 0.5) / max(reach, 0.5)).clamp(max=1)
    rising = rising * rising * (3 - 2 * rising)
    level = torch.ones(length)
    return torch.minimum(rising if at_start else level, rising.flip(0) if at_end else level)


def _blended(
    old: torch.Tensor, edit: torch.Tensor, weights: torch.Tensor, alpha: bool, edited_alpha: bool
) -> torch.Tensor:
    before = _precise(old, old)
    if edited_alpha and not alpha:
        edit, weights = edit[..., :-1], weights * edit[..., -1:]
    if alpha and not edited_alpha:
        edit = torch.cat([edit, before[..., -1:]], dim=2)
    weights = weights.to(before.dtype)
    mixed = torch.lerp(before, edit, weights)
    if alpha and edited_alpha:
        weighted = unweighted(torch.lerp(weighted_by_alpha(before), weighted_by_alpha(edit), weights))
        # Where opacity stays, the plain mix is the same but exact, and keeps the colours under clear pixels.
        mixed = torch.where(before[..., -1:] == edit[..., -1:], mixed, weighted)
    return stored_like(mixed, old)


def _precise(pixels: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """As floats that lose nothing of `like`."""
    if like.dtype == torch.float64 and pixels.dtype == torch.float64:
        return pixels
    floats = as_floats(pixels)
    return floats.to(like) if like.dtype == torch.float64 else floats


def _split(pixels: torch.Tensor, alpha: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
    return (pixels[..., :-1], pixels[..., -1:]) if alpha else (pixels, None)


def _clipped(edges: Edges, limit: Edges) -> Edges:
    return np.clip(edges, np.tile(limit[:2], 2), np.tile(limit[2:], 2))


def _mapped(part: Edges, whole: Edges, size: Size) -> Edges:
    """Where `part` of `whole` lies, if `whole` has `size` pixels. It keeps at least one."""
    edges = to_pixels((part - np.tile(whole[:2], 2)) * frame(size) / np.tile(sides_of(whole), 2))
    return within(edges, size)


def _trims(size: Size, edited_size: Size) -> Iterator[Edges]:
    """The middles of an output that a VAE might have kept, if the edit is one of them or a whole multiple of it."""
    if _is_multiple(edited_size, np.array(size)):
        return
    for step in _VAE_STEPS:
        spare = np.array(size) % step
        kept = size - spare
        if kept.all() and _is_multiple(edited_size, kept):
            yield placed(spare // 2, kept)


def _is_multiple(size: Size, sides: NDArray[np.int64]) -> bool:
    return bool((size[0] // sides[0] * sides == size).all())


def _require_shape(edited_size: Size, *sizes: Size) -> None:
    if not any(same_shape(size, edited_size) or _could_round_to(size, edited_size) for size in sizes):
        raise InputError(
            "The crop is {}x{} and the edited picture is {}x{}, which is another shape, so pasting would distort it. "
            "Give the edit of this crop, at any size of the same shape.".format(*sizes[0], *edited_size)
        )


def _could_round_to(size: Size, edited_size: Size) -> bool:
    """Whether a copy of `size` gives `edited_size` when its sides are rounded down, or up, or to the nearest step."""
    sides = np.array(edited_size)
    step = max((step for step in _VAE_STEPS if not (sides % step).any()), default=0)
    for below in (0, step / 2, step - 1):
        least_scale, most_scale = ((sides - below) / size).max(), ((sides - below + step - 1) / size).min()
        # Shrunk to a few steps, any shape would round to any other.
        if least_scale <= most_scale and (most_scale >= 1 or sides.min() >= 4 * step):
            return True
    return False
