"""Draws boxes on small copies of images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageDraw

from ..geometry import Box, Size, around, edges_of
from .pixels import as_floats, as_pixels, size_of, to_pil, under
from .thumbnails import PREVIEW_ROWS, thumbnail

_BEST, _OTHER, _REFERENCE = (1.0, 0.83, 0.0), (1.0, 1.0, 1.0), (0.0, 0.9, 1.0)
_CAPTION, _GAP = 16, 4
_DIMMING = 0.45
_CHECK_SIDE, _CHECK_LEVELS = 8, (0.45, 0.6)


def preview_pixels(
    pixels: torch.Tensor, boxes: Sequence[Box], reference: Box | None = None, side: int = 512
) -> torch.Tensor:
    """The image at most `side` long and dimmed outside the first box. Several boxes are numbered by rank.

    Where a box reaches past the image, the padding is chequered.
    """
    stage = stage_of(size_of(pixels), boxes)
    preview = _on_stage(pixels, stage, side).contiguous()
    boxes = [_seen_from(stage, box) for box in boxes]
    reference = reference and _seen_from(stage, reference)
    source, size = (stage.width, stage.height), size_of(preview)
    left, top, right, bottom = boxes[0].rescaled(source, size).edges
    for margin in (preview[:top], preview[bottom:], preview[top:bottom, :left], preview[top:bottom, right:]):
        margin.mul_(_DIMMING)

    def outline(box: Box, colour: tuple[float, ...], width: int, label: str = "") -> None:
        inside, paint = under(preview, np.array(box.rescaled(source, size).edges)), torch.tensor(colour)
        inside[:width] = inside[-width:] = inside[:, :width] = inside[:, -width:] = paint
        if label:
            _stamp(inside, label, paint)

    if reference is not None:
        outline(reference, _REFERENCE, 1)
    for rank, box in reversed(list(enumerate(boxes, start=1))):
        outline(box, _BEST if rank == 1 else _OTHER, 2 if rank == 1 else 1, str(rank) if len(boxes) > 1 else "")
    return preview


def before_and_after(before: torch.Tensor, after: torch.Tensor, side: int = 512) -> torch.Tensor:
    """Side by side, each at most `side` long."""
    halves = [thumbnail(pixels, side, PREVIEW_ROWS).cpu() for pixels in (before, after)]
    pair = torch.cat(halves, dim=1)
    for half, label in zip(pair.chunk(2, dim=1), ("Before", "After"), strict=True):
        _stamp(half, label, torch.tensor(_OTHER))
    return pair


def _stamp(region: torch.Tensor, label: str, paint: torch.Tensor) -> None:
    tag = _tag(label)[: region.shape[0], : region.shape[1]]
    region[: tag.shape[0], : tag.shape[1]] = paint * tag


def stage_of(size: Size, boxes: Sequence[Box]) -> Box:
    """What holds both an image of `size` and `boxes`."""
    return Box.from_edges(around(edges_of([Box(0, 0, *size), *boxes])))


def _seen_from(stage: Box, box: Box) -> Box:
    return box._replace(x=box.x - stage.x, y=box.y - stage.y)


def _on_stage(pixels: torch.Tensor, stage: Box, side: int) -> torch.Tensor:
    whole, sides = Box(0, 0, *size_of(pixels)), (stage.width, stage.height)
    if stage == whole:
        return thumbnail(pixels, side, PREVIEW_ROWS).cpu()
    scale = min(side / max(sides), 1)
    width, height = (max(round(length * scale), 1) for length in sides)
    checks = torch.arange(height)[:, None] // _CHECK_SIDE + torch.arange(width) // _CHECK_SIDE
    ground = torch.tensor(_CHECK_LEVELS)[checks % 2, None].repeat(1, 1, 3)
    inner = _seen_from(stage, whole).rescaled(sides, (width, height))
    under(ground, np.array(inner.edges)).copy_(thumbnail(pixels, (inner.width, inner.height), PREVIEW_ROWS).cpu())
    return ground


@cache
def _tag(label: str) -> torch.Tensor:
    """Dark letters on a light ground."""
    tag = Image.new("L", (8 + 9 * len(label), 19), "white")
    ImageDraw.Draw(tag).text((4, -1), label, fill="black", font_size=16)
    return as_floats(as_pixels(tag))


def draw_preview(
    pixels: torch.Tensor, boxes: Sequence[Box], reference: Box | None = None, side: int = 512
) -> Image.Image:
    return to_pil(preview_pixels(pixels, boxes, reference, side))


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
