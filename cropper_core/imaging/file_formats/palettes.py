"""Gives changed pictures a palette again: exactly their colours, whenever those fit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Colours: TypeAlias = NDArray[np.uint32]
"""Red, green, blue and alpha in one number each, with alpha on top. Every clear pixel is `CLEAR`."""
Indices: TypeAlias = NDArray[np.uint8]

CLEAR = 0
PALETTE_SIZE = 256
OPAQUE = 0xFF000000
_LEAST_VISIBLE = 0x01000000
_PACKED = "<u4"
_EXACT = "cropper_exact_colours"


def marked_exact(picture: Image.Image) -> Image.Image:
    """Marks it as holding a source's untouched pixels among new ones, so that no palette may round its colours."""
    picture.info[_EXACT] = True
    return picture


def colours_of(picture: Image.Image) -> Colours:
    colours = np.array(picture.convert("RGBA")).view(_PACKED)[..., 0]
    colours[colours < _LEAST_VISIBLE] = CLEAR
    return colours


def channels_of(colours: Colours) -> NDArray[np.uint8]:
    return np.ascontiguousarray(colours, _PACKED)[..., None].view(np.uint8)


def exact_palette(pictures: Iterable[Colours], most: int = PALETTE_SIZE) -> Colours | None:
    """All their colours in order, or None if there are more than `most`."""
    found: set[tuple[int, ...]] = set()
    for colours in pictures:
        counts = Image.fromarray(channels_of(np.atleast_2d(colours))).getcolors(most)
        found.update(colour for _, colour in counts or ())  # type: ignore[misc]
        if counts is None or len(found) > most:
            return None
    return np.sort(np.array(list(found), np.uint8).view(_PACKED)[:, 0])


def indices_in(palette: Colours, colours: Colours) -> Indices:
    return np.searchsorted(palette, colours).astype(np.uint8)


def quantized(colours: Colours, most: int = PALETTE_SIZE) -> tuple[Colours, Indices]:
    """A palette in order, and each pixel's entry. Clear pixels stay clear, and opaque ones opaque."""
    palette = exact_palette([colours], most)
    if palette is None:
        colours = _with_fewer(colours, most)
        palette = np.unique(colours)
    return palette, indices_in(palette, colours)


def _with_fewer(colours: Colours, most: int) -> Colours:
    opaque = colours >= OPAQUE
    translucent = ~opaque & (colours != CLEAR)
    visible = most - 1
    for_translucent = 0
    fewer = colours.copy()
    if translucent.any():
        share = translucent.sum() / np.count_nonzero(colours)
        for_translucent = int(visible * np.clip(share, 0.25, 0.75))
        fewer[translucent] = _quantized_row(colours[translucent], "RGBA", for_translucent)
    if opaque.any():
        fewer[opaque] = _quantized_row(colours[opaque], "RGB", visible - for_translucent)
    return fewer


def _quantized_row(colours: Colours, mode: str, most: int) -> Colours:
    """Pillow's better method takes only RGB."""
    row = Image.fromarray(channels_of(colours[None])).convert(mode)
    return colours_of(row.quantize(most))[0]


def paletted(palette: Colours, indices: Indices) -> Image.Image:
    """Without the palette's alpha, which each format stores in its own way."""
    picture = Image.fromarray(indices)
    picture.putpalette(channels_of(palette)[:, :3].tobytes())
    return picture


def for_png(frames: list[Image.Image], most: int) -> list[Image.Image]:
    """The frames with one palette, which is all that a PNG has, or as they are if `marked_exact` rules that out."""
    colours = np.concatenate([colours_of(frame) for frame in frames])
    if _EXACT in frames[0].info and exact_palette([colours], most) is None:
        return frames
    palette, indices = quantized(colours, most)
    pictures = [paletted(palette, each) for each in np.split(indices, len(frames))]
    if opacities := channels_of(palette[palette < OPAQUE])[:, 3].tobytes():
        for picture in pictures:
            picture.info["transparency"] = opacities
    return pictures
