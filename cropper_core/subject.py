"""Decides what to keep of a subject that no allowed crop can hold."""

from __future__ import annotations

import numpy as np

from .geometry import Edges, areas_of, sides_of
from .masks import Mask
from .sizes import Sides

# How much of a head's box must be on the mask for the head to be the subject's own.
_LEAST_HEAD_COVER = 0.2
# Without a head, windows that hold this share of the most that any holds are left to the scorer.
_LEAST_MASS = 0.6


def most_important_part(mask: Mask, extent: Edges, room: Sides, heads: Edges) -> tuple[Edges, str]:
    """The part of the subject within `extent` that a crop of size `room` should hold, and its name.

    `heads` are in pixels, surest first. Where the part is larger than `room`, the crop stays inside it.
    """
    part = extent.copy()
    for head in heads:
        left, top, right, bottom = head
        if mask[top:bottom, left:right].sum() > _LEAST_HEAD_COVER * areas_of(head):
            part = np.clip(head, np.tile(extent[:2], 2), np.tile(extent[2:], 2))
            # Hair, hats and horns lie above the head's box.
            if part[3] - extent[1] <= room[1]:
                part[1] = extent[1]
            return part, "head"
    if sides_of(extent)[1] > room[1]:
        part[3] = part[1] + room[1]
        return part, "top"
    sums = np.concatenate([[0], np.cumsum(mask.sum(axis=0))])
    mass = sums[room[0] :] - sums[: -room[0]]
    poor = np.concatenate([[-1], np.flatnonzero(mass < _LEAST_MASS * mass.max()), [len(mass)]])
    after = np.searchsorted(poor, mass.argmax())
    part[[0, 2]] = np.clip([poor[after - 1] + 1, poor[after] - 1 + room[0]], extent[0], extent[2])
    return part, "main part"
