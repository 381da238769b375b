"""Finds scene cuts, from tiny copies of the frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...imaging.thumbnails import MODEL_ROWS, thumbnail

Signature = NDArray[np.float16]

_SIZE = (32, 18)
# Nearly flat frames aren't stretched to full contrast, or their noise would look like change.
_LEAST_CONTRAST = 0.04
_LEAST_CUT = 0.12
_SPIKE = 2.0
_REACH = 4


def signature(pixels: torch.Tensor) -> Signature:
    """The frame's layout, whatever its brightness and contrast, so that a fade is no change."""
    small = thumbnail(pixels, _SIZE, MODEL_ROWS).cpu().numpy()
    return ((small - small.mean()) / max(small.std(), _LEAST_CONTRAST)).astype(np.float16)


def changes(first: Signature, second: Signature) -> NDArray[Any]:
    return np.abs(first.astype(np.float32) - second).mean(axis=2)


def may_be_cut(steps: Sequence[float]) -> bool:
    """Whether the last of `steps`, each the mean change from one frame to the next, stands out from those before."""
    return steps[-1] > max(_LEAST_CUT, _SPIKE * _usual(steps[-1 - _REACH : -1]))


def _usual(steps: Sequence[float]) -> float:
    """The second largest: the largest may be another cut, and animation repeats frames, so the least is often 0."""
    return sorted([0.0, 0.0, *steps])[-2]


def find_cuts(signatures: Sequence[Signature], steps: Sequence[float], suspects: Sequence[int]) -> list[int]:
    """Those of `suspects` that start a new shot. `steps[n]` is the change into frame n."""
    cuts = []
    for at in suspects:
        start, end = max(at - _REACH, 0), at + _REACH
        # After a flash, the picture from before it comes back.
        across = min(changes(before, after).mean() for before in signatures[start:at] for after in signatures[at:end])
        if steps[at] > _SPIKE * _usual([*steps[start:at], *steps[at + 1 : end + 1]]) and across > steps[at] / 2:
            cuts.append(at)
    return cuts
