"""Writes a GIF in which each frame holds only what changes.

Pillow's writer picks a palette for the whole of each frame, which shifts colours, and its results differ by version.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image

from .palettes import CLEAR, OPAQUE, Colours, channels_of, colours_of, exact_palette, indices_in, paletted, quantized

_HALF_OPAQUE = 0x80000000
_KEEP, _ERASE = 1, 2
_LONGEST_MILLISECONDS = 655_350


def encoded_gif(frames: Sequence[Image.Image], durations: Sequence[float], loop: int | None) -> bytes:
    """`durations` are in milliseconds. With no `loop` it plays once."""
    see_through = any(frame.has_transparency_data and not _gif_colours(frame).all() for frame in frames)
    # A clear entry also stands for the pixels that don't change.
    spare = [np.array([CLEAR], np.uint32)] if len(frames) > 1 else []
    shared = exact_palette(chain(spare, map(_gif_colours, frames)))
    blocks = [_header(frames[0].size, shared, loop)]
    empty = canvas = np.zeros(frames[0].size[::-1], np.uint32)
    for (colours, duration), (following, _) in pairwise(chain(_distinct(frames, durations), [(empty, 0)])):
        # Only erasing a whole frame can make a pixel clear again.
        erase = see_through and bool(colours[following == CLEAR].any())
        changed = colours != canvas
        rows, columns = _bounds(changed | (erase & (colours != CLEAR)))
        options = {"duration": duration, "disposal": _ERASE if erase else _KEEP}
        whole = colours[rows, columns]
        forms = [np.where(changed[rows, columns], whole, np.uint32(CLEAR))]
        # Scattered changes pack worse than the pixels that they lie among.
        if canvas is not empty and exact_palette([whole], 255) is not None:
            forms.append(whole)
        packed = (_frame(form, (columns.start, rows.start), shared, see_through, options) for form in forms)
        blocks.append(min(packed, key=len))
        canvas = empty if erase else colours
    return b"".join([*blocks, b";"])


def _gif_colours(frame: Image.Image) -> Colours:
    colours = colours_of(frame)
    return np.where(colours >= _HALF_OPAQUE, colours | np.uint32(OPAQUE), np.uint32(CLEAR))


def _distinct(frames: Sequence[Image.Image], durations: Sequence[float]) -> Iterator[tuple[Colours, float]]:
    """A run of identical frames is one longer frame."""
    held, total = _gif_colours(frames[0]), durations[0]
    for colours, duration in zip(map(_gif_colours, frames[1:]), durations[1:], strict=True):
        if not np.array_equal(colours, held) or total + duration > _LONGEST_MILLISECONDS:
            yield held, total
            held, total = colours, 0
        total += duration
    yield held, total


def _bounds(marked: Any) -> tuple[slice, slice]:
    """One pixel if none is marked, since a frame can't be empty."""
    rows, columns = np.flatnonzero(marked.any(axis=1)), np.flatnonzero(marked.any(axis=0))
    if not len(rows):
        return slice(0, 1), slice(0, 1)
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def _header(size: tuple[int, int], palette: Colours | None, loop: int | None) -> bytes:
    table = b"" if palette is None else channels_of(palette)[:, :3].tobytes()
    bits = max(1, (len(table) // 3 - 1).bit_length())
    has_table_of_8_bit_colours = 0xF0
    screen = struct.pack("<HHB2x", *size, has_table_of_8_bit_colours | bits - 1)
    repeat = b"" if loop is None else b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<Hx", loop)
    return b"GIF89a" + screen + table.ljust(3 << bits, b"\0") + repeat


def _frame(
    colours: Colours, corner: tuple[int, int], shared: Colours | None, see_through: bool, options: dict[str, Any]
) -> bytes:
    # Readers tell by the first frame whether a GIF has transparency, and erase to the frame's own clear entry.
    needs_clear = see_through or not colours.all()
    if shared is None:
        entries = np.append(colours, np.uint32(CLEAR)) if needs_clear else colours.ravel()
        palette, indices = quantized(entries)
        indices = indices[: colours.size].reshape(colours.shape)
    else:
        palette, indices = shared, indices_in(shared, colours)
    options = options | {"include_color_table": shared is None} | ({"transparency": 0} if needs_clear else {})
    return b"".join(GifImagePlugin.getdata(paletted(palette, indices), corner, **options))
