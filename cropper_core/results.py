"""What a search returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .geometry import Box, Edges, Size


@dataclass(frozen=True)
class Crop:
    box: Box
    score: float
    """What `score` gives this box. Higher is better, among crops of one image."""
    source_size: Size
    """The size of the upright image that `box` is measured in."""
    output_size: Size | None = None
    """The exact size that was asked for, which `apply_crop` resizes to."""
    subject_cut: bool = False
    """True if the subject couldn't fit, and only its most important part was kept."""
    notes: tuple[str, ...] = ()
    """Each way in which the crop gives less than was asked for, as a sentence."""


@dataclass(frozen=True, eq=False)
class Round:
    """One turn of the loop."""

    proposed: Edges
    """The boxes as the proposer gave them."""
    boxes: Edges
    """What the constraints made of them, less repeats."""
    scores: NDArray[np.float32]
    seconds: float


class Crops(list[Crop]):
    """Distinct crops of one image, best first, with the rounds that found them in `trace`."""

    def __init__(self, crops: Iterable[Crop] = (), trace: Sequence[Round] = ()) -> None:
        super().__init__(crops)
        self.trace = tuple(trace)


def pool(rounds: Sequence[Round]) -> tuple[Edges, NDArray[np.float32]]:
    """All the boxes of `rounds`, and their scores."""
    return np.concatenate([turn.boxes for turn in rounds]), np.concatenate([turn.scores for turn in rounds])
