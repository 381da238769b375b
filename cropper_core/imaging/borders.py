"""Finds the picture inside bars, a border or a mat. A night sky or a plain backdrop has no straight edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Edges, frame
from ..support.batching import in_stacks
from .pixels import as_floats, size_of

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


def contents_of(pictures: Sequence[torch.Tensor]) -> list[Edges | None]:
    """For each picture, in shares, what lies inside its border. None if it has no border."""
    large = {at: pixels for at, pixels in enumerate(pictures) if min(size_of(pixels)) >= _LEAST_SIDE}
    corners = _levels([pixels[:: pixels.shape[0] - 1, :: pixels.shape[1] - 1] for pixels in large.values()])
    colours = {at: colour for at, own in zip(large, corners, strict=True) if (colour := _colour_of(own)) is not None}
    rows = _levels([large[at][:, :: max(1, large[at].shape[1] // _SAMPLES)] for at in colours])
    columns = _levels([large[at][:: max(1, large[at].shape[0] // _SAMPLES)] for at in colours])
    contents = dict(zip(colours, map(_content, colours.values(), rows, columns), strict=True))
    return [contents.get(at) for at in range(len(pictures))]


def _colour_of(corners: NDArray[Any]) -> NDArray[Any] | None:
    """The colour that a border would have. None if the corners differ, or are clear."""
    colour = corners.mean(axis=(0, 1))
    is_clear = len(colour) in (2, 4) and colour[-1] < _WHITE
    return colour if np.ptp(corners, axis=(0, 1)).max() <= _DIFFERENT and not is_clear else None


def _content(colour: NDArray[Any], every_row: NDArray[Any], every_column: NDArray[Any]) -> Edges | None:
    rows, columns = np.abs(every_row - colour).max(axis=2), np.abs(every_column - colour).max(axis=2).T
    plain = colour[:3].max() <= _BLACK or colour[:3].min() >= _WHITE
    flat = _FLAT if plain else _FLAT_COLOUR
    margins = [[_margin(lines, flat), _margin(lines[::-1], flat)] for lines in (columns, rows)]
    across, down = _widths(margins[0], len(columns)), _widths(margins[1], len(rows))
    if across is None and down is None:
        return None
    left, right, top, bottom = *(across or (0, 0)), *(down or (0, 0))
    shares = np.array([left, top, right, bottom]) / frame((len(columns), len(rows)))
    if shares.max() > (_WIDEST_MAT if across and down else _WIDEST_BAR):
        return None
    if not (across and down) and _floats(margins[0] if down else margins[1]):
        return None
    return np.concatenate([shares[:2], 1 - shares[2:]])


def _levels(samples: Sequence[torch.Tensor]) -> list[NDArray[np.float32]]:
    return [each.numpy() * 255 for each in in_stacks(lambda stack: as_floats(stack).cpu(), samples)]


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
