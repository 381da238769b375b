"""Writes the tallies for people and for programs, and shows the worst crops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from ...geometry import Box, around
from ...imaging.pixels import as_pixels
from ...imaging.previews import draw_preview, tiled
from ..report import cell, grid
from ..run import PRODUCT
from .tally import Figure, Judged

Figures = Mapping[str, Mapping[str, Figure]]
"""By method, then by measure."""

_TILE, _COLUMNS, _WORST = 256, 6, 30


def blunders_as_markdown(figures: Figures) -> str:
    rows = [["Blunders", "n", *figures]]
    for name, ours in figures[PRODUCT].items():
        cells = [cell(name, own[name].estimate) if name in own else "" for own in figures.values()]
        rows.append([name, str(ours.crops), *cells])
    return grid(rows)


def blunders_as_records(figures: Figures) -> list[dict[str, Any]]:
    return [
        {"table": "Blunders", "method": method, "count": figure.crops, "measures": {name: figure.estimate._asdict()}}
        for method, own in figures.items()
        for name, figure in own.items()
    ]


def worst_sheet(crops: Sequence[Judged]) -> Image.Image:
    """Ours is yellow, the label blue. A caption says whether the crop counts in the measure, and gives its doubt."""
    tiles = []
    for each in sorted(crops, key=lambda each: -each.verdict.severity)[:_WORST]:
        label = Box.from_edges(around(each.check.label.reshape(-1, 4)))
        picture = draw_preview(as_pixels(each.recipe().picture), [Box.from_edges(each.outcome.box)], label, _TILE)
        counts = "yes" if each.verdict.counts else "no"
        tiles.append((picture, f"{counts}, doubt {each.outcome.doubt:.2f}  {each.source.stem}"))
    return tiled(tiles, (_TILE, _TILE), _COLUMNS)
