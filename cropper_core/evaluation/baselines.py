"""Croppers that never see the image. A result means something only beside theirs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..constraints.space import CropSpace
from ..geometry import Edges, Size, iou, largest_sides, placed
from ..results import Round
from ..search.protocols import Analysis

CENTRE = "centre crop"
BASELINES = {"whole image": 1.0, CENTRE: 0.9}
"""The share of each side that a free-form crop keeps. At a ratio both take the largest centred box."""


@dataclass
class CentredBox(Analysis):
    """It proposes one box, and scores others by their overlap with it."""

    image_size: Size
    side_share: float

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        return iou(boxes, self.box_at(None)).astype(np.float32)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return None if rounds else self.box_at(space.ratio)[None]

    def box_at(self, ratio: float | None) -> Edges:
        sides = largest_sides(self.image_size, ratio) * (self.side_share if ratio is None else 1)
        return placed((self.image_size - sides) / 2, sides)
