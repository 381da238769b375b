"""Draws boxes on small copies of images."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw

from .geometry import Box, Size
from .images import size_of, small_copy

_BEST, _OTHER, _REFERENCE = "#ffd400", "#ffffff", "#00e5ff"
_CAPTION, _GAP = 16, 4
_DIMMED = [round(0.45 * level) for level in range(256)] * 3


def draw_preview(
    pixels: torch.Tensor, boxes: Sequence[Box], reference: Box | None = None, side: int = 512
) -> Image.Image:
    """The image at most `side` long and dimmed outside the first box. Several boxes are numbered by rank."""
    # Averaging every pixel of a large image would take longer than finding its crop.
    stride = max(1, max(pixels.shape[:2]) // (2 * side))
    picture = small_copy(pixels[::stride, ::stride], side)
    source, size = size_of(pixels), picture.size
    best = boxes[0].rescaled(source, size).edges
    preview = picture.point(_DIMMED)
    preview.paste(picture.crop(best), best)
    draw = ImageDraw.Draw(preview)

    def outline(box: Box, colour: str, width: int, label: str = "") -> None:
        left, top, right, bottom = box.rescaled(source, size).edges
        draw.rectangle((left, top, right - 1, bottom - 1), outline=colour, width=width)
        if label:
            draw.text((left + 5, top + 3), label, fill=colour, font_size=16, stroke_width=2, stroke_fill="black")

    if reference is not None:
        outline(reference, _REFERENCE, 1)
    for rank, box in reversed(list(enumerate(boxes, start=1))):
        outline(box, _BEST if rank == 1 else _OTHER, 2 if rank == 1 else 1, str(rank) if len(boxes) > 1 else "")
    return preview


def tiled(tiles: Sequence[tuple[Image.Image, str]], size: Size, columns: int) -> Image.Image:
    """Pictures of at most `size` in rows, each under its caption."""
    width, height, count = size[0] + _GAP, size[1] + _CAPTION + _GAP, max(len(tiles), 1)
    sheet = Image.new("RGB", (width * min(count, columns), height * -(-count // columns)), "#202020")
    for index, (picture, caption) in enumerate(tiles):
        cell = Image.new("RGB", (size[0], height), "#202020")
        cell.paste(picture, (0, _CAPTION))
        ImageDraw.Draw(cell).text((2, 1), caption.replace("\n", " "), font_size=12)
        sheet.paste(cell, (index % columns * width, index // columns * height))
    return sheet
