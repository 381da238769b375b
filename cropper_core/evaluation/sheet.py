"""Contact sheets: the numbers say how good the crops are, and these say why."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..geometry import Box, iou
from ..imaging.previews import draw_preview, tiled
from .run import Answer, stored_pixels

_TILE, _COLUMNS, _MOST = 196, 10, 60


def contact_sheet(answers: Sequence[Answer]) -> Image.Image:
    """The worst answers by the first measure, then an even spread of the rest. Ours is yellow, the label blue."""
    measure = next(iter(answers[0].measures))
    ordered = sorted(answers, key=lambda answer: answer.measures[measure], reverse=measure.startswith("Heads cut"))
    if len(ordered) > _MOST:
        worst = 2 * _COLUMNS
        ordered = ordered[:worst] + [
            ordered[at] for at in np.linspace(worst, len(ordered) - 1, _MOST - worst, dtype=int)
        ]
    tiles = []
    for answer in ordered:
        labels = answer.case.references
        nearest = None if labels is None else Box.from_edges(labels[iou(np.array(answer.box.edges), labels).argmax()])
        picture = draw_preview(stored_pixels(answer.case.path), [answer.box], nearest, _TILE)
        tiles.append((picture, f"{answer.measures[measure]:.2f}  {answer.case.path.stem}"))
    return tiled(tiles, (_TILE, _TILE), _COLUMNS)
