"""Finds scene cuts, from tiny copies of the frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..images import thumbnail

Glimpse = NDArray[np.float16]

_SIZE = (32, 18)
_SAMPLES = 8
"""Pixels averaged along each side of a glimpse's pixel, which evens out noise."""
# Nearly flat frames aren't stretched to full contrast, or their noise would look like change.
_LEAST_CONTRAST = 0.04
_LEAST_CUT = 0.12
_SPIKE = 2.0
_REACH = 4


def glimpse(pixels: torch.Tensor) -> Glimpse:
    """The frame's layout, whatever its brightness and contrast, so that a fade is no change."""
    across, down = (max(1, side // (_SAMPLES * small)) for side, small in zip(pixels.shape[1::-1], _SIZE, strict=True))
    small = thumbnail(pixels[::down, ::across], _SIZE).cpu().numpy()
    return ((small - small.mean()) / max(small.std(), _LEAST_CONTRAST)).astype(np.float16)


def changes(first: Glimpse, second: Glimpse) -> NDArray[Any]:
    return np.abs(first.astype(np.float32) - second).mean(axis=2)


def may_be_cut(steps: Sequence[float]) -> bool:
    """Whether the last of `steps`, each the mean change from one frame to the next, stands out from those before."""
    return steps[-1] > max(_LEAST_CUT, _SPIKE * _usual(steps[-1 - _REACH : -1]))


def _usual(steps: Sequence[float]) -> float:
    """The second largest: the largest may be another cut, and animation repeats frames, so the least is often 0."""
    return sorted([0.0, 0.0, *steps])[-2]


def find_cuts(glimpses: Sequence[Glimpse], steps: Sequence[float], suspects: Sequence[int]) -> list[int]:
    """Those of `suspects` that start a new shot. `steps[n]` is the change into frame n."""
    cuts = []
    for at in suspects:
        start, end = max(at - _REACH, 0), at + _REACH
        # After a flash, the picture from before it comes back.
        across = min(changes(before, after).mean() for before in glimpses[start:at] for after in glimpses[at:end])
        if steps[at] > _SPIKE * _usual([*steps[start:at], *steps[at + 1 : end + 1]]) and across > steps[at] / 2:
            cuts.append(at)
    return cuts
