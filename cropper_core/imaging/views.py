"""What the scorers are shown of a picture: its colours as a screen shows them, and no more pixels than they need."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageCms

from ..geometry import Box, Edges, Size, frame, sides_of
from .drafts import VIEW_SIDE as VIEW_SIDE
from .drafts import Draft, drafted, factor_within
from .file_formats.animations import typical_frame
from .pixels import STRIP_PIXELS, ImageLike, as_array, as_pixels, laid_out_as, require_unit_range, size_of, under
from .reading import plain, upright

WHOLE = 2**30
"""A side that no picture is reduced to."""

_PROFILE_MODES = {"RGB ": "RGB", "CMYK": "CMYK", "GRAY": "L"}


@dataclass(frozen=True, eq=False)
class View:
    pixels: torch.Tensor = field(repr=False)
    size: Size
    """Of the upright original, which boxes are measured in. `pixels` may be a reduced copy."""
    picture: Image.Image | None = field(default=None, repr=False)
    """The original, if it had to be decoded in full."""
    path: Path | None = None
    draft: Draft | None = field(default=None, repr=False)
    """What `pixels` were made from, if that is less than the original."""
    _larger: dict[int, Draft] = field(default_factory=dict, init=False, repr=False)

    @property
    def pixels_held(self) -> int:
        """How many it keeps in memory."""
        held = self.picture or (self.draft and self.draft.picture)
        width, height = held.size if held else size_of(self.pixels)
        return width * height

    def detail(self, box: Edges, side: int) -> torch.Tensor:
        """What lies under `box`, with at least `side` pixels along its longer side if the original has so many."""
        scale = frame(size_of(self.pixels)) / frame(self.size)
        if (scale == 1).all() or sides_of(box * scale).max() >= side or not (self.picture or self.path):
            return under(self.pixels, box * scale)
        part = self._shown.crop(Box.from_edges(box).edges)
        return _seen(part, max(1, side * min(part.size) // max(part.size)))

    def part(self, box: Box, side: int = VIEW_SIDE) -> View:
        """A view of `box` alone, as if it were a picture."""
        longer = side * max(box[2:]) // min(box[2:])
        return View(self.detail(np.array(box.edges), longer), (box.width, box.height))

    @cached_property
    def _shown(self) -> Image.Image:
        picture = self.reduced_within(1).picture
        return typical_frame(picture, self.path) if self.path else picture

    def reduced_within(self, most: float) -> Draft:
        """The original, or a copy up to `most` times smaller if that is quicker to get. Each is decoded once."""
        if self.picture:
            return Draft(self.picture, self.size)
        factor = factor_within(most)
        if self.draft and self.draft.factor <= factor:
            return self.draft
        if factor not in self._larger:
            self._larger[factor] = drafted(self.path or "", min(self.size) // factor)
        return self._larger[factor]

    def original(self, source: ImageLike) -> Any:
        """`source`, which this is a view of, decoded once."""
        if self.picture or self.path:
            return self.reduced_within(1).picture
        return upright(source) if isinstance(source, (str, os.PathLike)) else source


Viewable = ImageLike | View


def viewed(source: Viewable, side: int = VIEW_SIDE) -> View:
    """Files and PIL images are reduced by a whole factor, to a short side of at least `side`."""
    if isinstance(source, View):
        return source
    if isinstance(source, Image.Image):
        picture = upright(source)
        return View(_seen(picture, side), picture.size, picture)
    if not isinstance(source, (str, os.PathLike)):
        pixels = as_pixels(source)
        return View(pixels, size_of(pixels))
    return view_of_draft(drafted(source, side), Path(source), side)


def view_of_draft(draft: Draft, source: Path, side: int = VIEW_SIDE) -> View:
    if draft.factor == 1:
        return view_of_decoded(draft.picture, source, side)
    return View(_seen(draft.picture, side), draft.size, path=source, draft=draft)


def view_of_decoded(picture: Image.Image, source: Path, side: int = VIEW_SIDE) -> View:
    """`picture` was read from `source`. An animation is seen by its typical frame."""
    return View(_seen(typical_frame(picture, source), side), picture.size, picture, source)


def _seen(picture: Image.Image, side: int) -> torch.Tensor:
    if picture.mode in ("I", "F"):
        return as_pixels(picture)
    small = _reduced(picture, max(1, min(picture.size) // side))
    return as_pixels(as_array(in_srgb(small, picture.info.get("icc_profile"))))


def _reduced(picture: Image.Image, factor: int) -> Image.Image:
    if factor == 1:
        return picture
    if picture.mode in ("RGB", "L", "CMYK") and not picture.has_transparency_data:
        return picture.reduce(factor)
    # Other modes are converted before they are reduced, and strips keep that from copying the whole picture.
    (width, height), strips = picture.size, []
    rows = factor * max(1, STRIP_PIXELS // width // factor)
    for top in range(0, height, rows):
        strip = as_array(picture.crop((0, top, width, min(top + rows, height))))
        levels = strip if strip.dtype == np.uint8 else (strip >> 8).astype(np.uint8)
        strips.append(np.asarray(Image.fromarray(levels).reduce(factor)))
    return Image.fromarray(np.concatenate(strips))


def with_pixels(image: ImageLike, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """`change` of the pixels, in the type that `image` came in. A path gives PIL."""
    if not isinstance(image, (str, os.PathLike, Image.Image)):
        pixels = as_pixels(image)
        require_unit_range(pixels)
        return laid_out_as(image, change(pixels))
    source = upright(image)
    # A key colour becomes alpha, and inks become sRGB.
    info = {key: value for key, value in source.info.items() if key != "transparency"}
    if source.mode == "CMYK":
        source = in_srgb(source, info.pop("icc_profile", None))
    result = Image.fromarray(with_pixels(as_array(source), change))
    result.info = info
    return result


def in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _to_srgb(profile) if isinstance(profile, bytes) else None
    if transform is None or picture.mode.startswith("I"):
        return picture
    source = picture if picture.mode == "CMYK" else plain(picture)
    if source.mode.removesuffix("A") != transform.input_mode:
        return picture
    shown = transform.apply(source.convert(transform.input_mode))
    if source.has_transparency_data:
        shown.putalpha(source.getchannel("A"))
    return shown


@lru_cache(maxsize=8)
def _to_srgb(data: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a broken profile, which viewers ignore too."""
    with suppress(OSError, KeyError, ValueError, ImageCms.PyCMSError):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        if not ImageCms.getProfileDescription(profile).startswith("sRGB"):
            mode = _PROFILE_MODES[profile.profile.xcolor_space]
            return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None
