"""Finds the picture inside bars, a border or a mat. A night sky or a plain backdrop has no straight edge."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Edges, frame
from .pixels import as_floats, has_alpha, size_of

_SAMPLES = 96
_LEAST_SIDE = 64
# Levels run from 0 to 255. A border's lines are on average this near its colour, and a picture's pixel this far off.
_FLAT, _DIFFERENT = 2.0, 6.0
_BLACK, _WHITE, _FLAT_COLOUR = 24, 243, 0.6
# JPEG rings for up to a block before an edge.
_RINGING = 8
_STRAIGHT_SHARE, _SPILT_SHARE = 0.55, 0.3
_LEAST_WIDTH, _WIDEST_BAR, _WIDEST_MAT = 0.004, 0.38, 0.2
_UNEVEN = 0.02


class _Margin(NamedTuple):
    flat: int
    """How many lines from the edge have the border's colour."""
    edge: int | None
    """Where a straight edge ends them, if one does."""


def content_of(pixels: torch.Tensor) -> Edges | None:
    """In shares, what lies inside the border. None if there is no border."""
    width, height = size_of(pixels)
    if min(width, height) < _LEAST_SIDE:
        return None
    corners = _levels(pixels[:: height - 1, :: width - 1]).reshape(4, -1)
    colour = corners.mean(axis=0)
    if not np.ptp(corners, axis=0).max() <= _DIFFERENT or (has_alpha(pixels) and colour[-1] < _WHITE):
        return None
    rows = np.abs(_levels(pixels[:, :: max(1, width // _SAMPLES)]) - colour).max(axis=2)
    columns = np.abs(_levels(pixels[:: max(1, height // _SAMPLES)]) - colour).max(axis=2).T
    plain = colour[:3].max() <= _BLACK or colour[:3].min() >= _WHITE
    flat = _FLAT if plain else _FLAT_COLOUR
    margins = [[_margin(lines, flat), _margin(lines[::-1], flat)] for lines in (columns, rows)]
    across, down = _widths(margins[0], len(columns)), _widths(margins[1], len(rows))
    if across is None and down is None:
        return None
    left, right, top, bottom = *(across or (0, 0)), *(down or (0, 0))
    shares = np.array([left, top, right, bottom]) / frame((width, height))
    if shares.max() > (_WIDEST_MAT if across and down else _WIDEST_BAR):
        return None
    if not (across and down) and _floats(margins[0] if down else margins[1]):
        return None
    return np.concatenate([shares[:2], 1 - shares[2:]])


def _levels(pixels: torch.Tensor) -> NDArray[np.float32]:
    return as_floats(pixels).cpu().numpy() * 255


def _margin(lines: NDArray[Any], flat: float) -> _Margin:
    """`lines` holds each pixel's distance from the border's colour, from the edge inwards."""
    means = lines.mean(axis=1)
    count = int((~(means <= flat)).argmax())
    if count < max(2, _LEAST_WIDTH * len(lines)) or count + _RINGING + 3 > len(lines):
        return _Margin(count, None)
    near = np.arange(count, count + _RINGING)
    edge = int(near[(means[near + 1] - means[near - 1]).argmax()]) + 1
    before, after = means[max(edge - 4, 0)], means[edge + 1]
    straight = (lines[edge + 1] > _DIFFERENT).mean() >= _STRAIGHT_SHARE and before < _SPILT_SHARE * after
    return _Margin(count, edge + 1 if straight else None)


def _widths(pair: list[_Margin], length: int) -> tuple[int, int] | None:
    """Of two opposite sides. Where the picture has the border's colour at one, the other tells its width."""
    first, second = pair
    if first.edge and second.edge:
        return first.edge, second.edge
    edge, other = (first.edge, second) if first.edge else (second.edge, first)
    return (edge, edge) if edge and other.flat >= edge - _RINGING - _UNEVEN * length and other.flat > 1 else None


def _floats(margins: list[_Margin]) -> bool:
    """Bars run from side to side. With ground at both ends too, the straight edges are a product's."""
    return min(margin.flat for margin in margins) > _RINGING
