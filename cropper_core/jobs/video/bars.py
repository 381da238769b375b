"""Decides once for each shot where its bars are, so that no single frame can change it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry import Edges, Size, frame
from ...imaging.pixels import as_floats
from ...imaging.views import View

# An outermost line whose levels spread by more than this is picture.
_FLAT = 2 / 255
# Bars must be seen in the first share of the key frames. Picture at an edge in the second share rules them out there.
_SEEN, _CONTRADICTED = 0.25, 0.2


class Bars(NamedTuple):
    """What one frame shows. Both are in the order of edges."""

    widths: NDArray[Any] | None
    reached: NDArray[np.bool_]
    """Whether the picture reaches each edge. That of a dark frame reaches none, bars or not."""

    @classmethod
    def of(cls, view: View, content: Edges | None) -> Bars:
        pixels = view.pixels
        lines = (pixels[:, :1], pixels[:1], pixels[:, -1:], pixels[-1:])
        reached = np.array([as_floats(line).cpu().numpy().std(axis=(0, 1)).max() > _FLAT for line in lines])
        return cls(None if content is None else np.abs(content - _whole(view.size)), reached)


def contents(shots: Sequence[Sequence[Bars]], size: Size) -> list[Edges]:
    """What lies inside each shot's bars. A shot that is too dark to tell has those of the clip."""
    of_clip = _widths([bars for shot in shots for bars in shot], np.zeros(4))
    return [(_whole(size) + _widths(shot, of_clip) * [1, 1, -1, -1]).astype(np.int64) for shot in shots]


def _widths(seen: Sequence[Bars], otherwise: NDArray[Any]) -> NDArray[Any]:
    found = [bars.widths for bars in seen if bars.widths is not None]
    telling = [bars for bars in seen if bars.widths is not None or bars.reached.any()]
    # A dark part of the picture can only make a bar look wider.
    widths = np.quantile(found, 0.25, axis=0, method="lower") if len(found) > _SEEN * len(telling) else otherwise
    reached = [bars.reached & (bars.widths is None) for bars in seen]
    return widths * (np.mean(reached, axis=0) <= _CONTRADICTED)


def _whole(size: Size) -> Edges:
    return frame(size) * [0, 0, 1, 1]
