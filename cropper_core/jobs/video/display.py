"""Shows a video's frames as a player would: upright, with square pixels, and all at the size of the first."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry import Size, largest_sides, same_shape, to_pixels
from .decoding import Video, may_have_alpha
from .filters import Filters


class Display:
    def __init__(self, video: Video, first: Any) -> None:
        self._video = video
        self._turns = _turns(first)
        self._sideways = "transpose=cclock_flip" in self._turns
        self._shapes = {(first.width, first.height): _squared(first, video.stream.sample_aspect_ratio)}
        self.size = self._turned(self._shapes[first.width, first.height])
        self.interlaced = bool(first.interlaced_frame) and not self._turns
        self._readers: dict[Size, Filters] = defaultdict(Filters)

    def steps(self, frame: Any, size: Size, scaling: str) -> list[str]:
        """The filters that show `frame` at `size`. A frame of another shape than the first gets bars."""
        stored = (frame.width, frame.height)
        if stored not in self._shapes:
            self._shapes[stored] = _squared(frame, self._video.decoder.sample_aspect_ratio)
        shape, (width, height) = self._shapes[stored], self._turned(size)
        if same_shape(shape, self._turned(self.size)):
            return [f"scale={width}:{height}:{scaling}", *self._turns]
        across, down = np.maximum(to_pixels(largest_sides((width, height), shape[0] / shape[1])) // 2 * 2, 1)
        bars = f"pad={width + width % 2}:{height + height % 2}:-1:-1"
        return [f"scale={across}:{down}:{scaling}", bars, f"scale={width}:{height}", *self._turns]

    def pixels(self, frame: Any, size: Size, method: str = "area") -> NDArray[np.uint8]:
        layout = "rgba" if may_have_alpha(frame) else "rgb24"
        steps = [*self.steps(frame, size, f"flags={method}"), f"format={layout}"]
        return self._readers[size].apply(frame, steps).to_ndarray()

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self._sideways else size


def _squared(frame: Any, pixel_shape: Any) -> Size:
    return round(frame.width * (pixel_shape or 1)), frame.height


def _turns(frame: Any) -> list[str]:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    # It sends a pixel at x, y to a x + c y, b x + d y.
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    turns = []
    if abs(b) > abs(a):
        turns, a, d = ["transpose=cclock_flip"], c, b
    return turns + ["hflip"] * (a < 0) + ["vflip"] * (d < 0)
