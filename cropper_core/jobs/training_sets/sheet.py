"""A training set's records, as a contact sheet shows them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...geometry import Box
from ..review import SHEET, TILE, Tile
from .manifest import Record

__all__ = ["SHEET", "TILE", "tiles_of"]


def tiles_of(source: Path, records: Iterable[Record]) -> Iterator[Tile]:
    for record in records:
        if record.box and record.bucket:
            caption = "{}x{}  {}".format(*record.bucket, record.source)
            yield Tile(source / record.source, Box(*record.box), record.doubt, caption)
