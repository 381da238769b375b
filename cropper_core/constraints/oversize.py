"""Decides what to keep of a subject that no allowed crop can hold."""

from __future__ import annotations

import numpy as np

from ..geometry import Edges, areas_of, sides_of
from ..imaging.masks import Mask, bounds
from .sizes import Sides

# How much of a head's box must be on the mask for the head to be the subject's own.
_LEAST_HEAD_COVER = 0.2
# Without a head, windows that hold this share of the most that any holds are left to the scorer.
_LEAST_MASS = 0.6
# The top share of a subject that is kept whole if it fits.
_CROWN = 0.1
_MOST_HEADROOM = 0.15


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
    too_wide, too_tall = sides_of(extent) > room
    if too_tall:
        # A margin that is large for the crop must not push the subject out of it.
        part[1] = max(extent[1], bounds(mask)[1] - int(_MOST_HEADROOM * room[1]))
        part[3] = min(extent[3], part[1] + room[1])
    if too_wide:
        part[[0, 2]] = np.clip(_main_columns(mask[part[1] : part[3]], room[0]), extent[0], extent[2])
    return part, "top" if too_tall else "main part"


def _main_columns(mask: Mask, width: int) -> tuple[int, int]:
    """The columns to keep of a wide subject. High parts count for more: an unseen head is most likely there."""
    rows = mask[mask.any(axis=1)]
    columns = np.linspace(1, 0.1, len(rows), dtype=np.float32) ** 2 @ rows
    sums = np.concatenate([[0], np.cumsum(columns, dtype=np.float64)])
    mass = sums[width:] - sums[:-width]
    poor = np.concatenate([[-1], np.flatnonzero(mass < _LEAST_MASS * mass.max()), [len(mass)]])
    after = np.searchsorted(poor, mass.argmax())
    start, end = poor[after - 1] + 1, poor[after] - 1 + width
    _, top, _, bottom = bounds(rows[:, start:end])
    left, _, right, _ = bounds(rows[top : top + 1 + int(_CROWN * (bottom - top)), start:end])
    return (start + left, start + right) if right - left <= width else (start, end)
