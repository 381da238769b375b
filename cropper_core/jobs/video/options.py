"""The options that only a clip has, beside the camera's."""

from __future__ import annotations

from dataclasses import dataclass

from ...constraints.value import NO_PAD
from ...support.options import Options, option

MAX_FRAMES = 200_000


@dataclass(frozen=True)
class ClipOptions(Options):
    pad: str = option(
        NO_PAD, "In a shot whose subject can't fit, shows more and fills the rest.", choices=(NO_PAD, "blur")
    )
    mask_frame: int = option(1, "The frame that a single mask was painted on, counted from 1.", limits=(1, MAX_FRAMES))
    fps: float | None = option(
        None, "Frames a second, for the times of the stretches in doubt.", float, limits=(0.01, 1000)
    )
