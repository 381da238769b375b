"""What reframing gives, and how a frame is cut by it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ...geometry import Box, Size
from ...imaging.pixels import ImageLike
from ...results import Crop
from ..cutting import apply_crop, cut_out
from .doubts import Stretch


class Reframing(list[Box]):
    """A box for each frame."""

    def __init__(self, crops: Sequence[Crop] = (), doubts: Iterable[Stretch] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(crop.box for crop in crops)
        self.crops = list(crops)
        """With each box's canvas, output size and doubt."""
        self.doubts = list(doubts)
        """The stretches that are worth a look."""
        self.notes = tuple(notes)
        """Each way in which the clip gives less than was asked for."""

    def cut(self, frames: Iterable[ImageLike]) -> Iterator[Any]:
        """The finished frames, all one size, each in the type that it came in."""
        return (cut_frame(frame, crop) for frame, crop in zip(frames, self.crops, strict=True))


def output_size(crop: Crop) -> Size:
    return crop.output_size or (crop.frame.width, crop.frame.height)


def cut_frame(frame: Any, crop: Crop) -> Any:
    if crop.canvas is None:
        return apply_crop(frame, crop)
    return apply_crop(apply_crop(frame, Crop(crop.box, crop.score, crop.source_size)), of_own_box(crop))


def cut_pixels(pixels: torch.Tensor, crop: Crop) -> torch.Tensor:
    """As `cut_frame`, for [height, width, channels], and with no copy where none is needed."""
    shown = cut_out(pixels, Crop(crop.box, crop.score, crop.source_size))
    return cut_out(shown, of_own_box(crop))


def of_own_box(crop: Crop) -> Crop:
    """For a picture that is only the crop's box, so that padding starts inside any bars."""
    x, y, width, height = crop.box
    canvas = crop.canvas and Box.from_edges(np.subtract(crop.canvas.edges, [x, y, x, y]))
    return replace(crop, box=Box(0, 0, width, height), source_size=(width, height), canvas=canvas)
