"""The contact sheet. It is a web page, since a trainer would take a picture in the folder for part of the set."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from PIL import Image

from ...errors import InputError
from ...geometry import Box
from ...imaging.pixels import size_of
from ...imaging.previews import draw_preview
from ...imaging.reading import encoded
from ...imaging.views import viewed
from .manifest import Record

SHEET = "contact_sheet.html"
TILE = 240
MOST_TILES = 100

_STYLE = (
    "body{background:#202020;color:#eee;font:14px sans-serif}"
    f"figure{{display:inline-block;vertical-align:top;margin:6px;width:{TILE}px;overflow-wrap:anywhere}}"
)

Tile = tuple[Image.Image, str]


def doubtful_tiles(source: Path, records: Sequence[Record]) -> Iterator[Tile]:
    for record in sorted(records, key=lambda record: -record.doubt)[:MOST_TILES]:
        with suppress(InputError):
            if record.box and record.bucket:
                view = viewed(source / record.source, TILE)
                box = Box(*record.box).rescaled(view.size, size_of(view.pixels))
                caption = "{:.2f}  {}x{}  {}".format(record.doubt, *record.bucket, record.source)
                yield draw_preview(view.pixels, [box], side=TILE), caption


def page(summary: str, tiles: Sequence[Tile], skipped: Sequence[Record]) -> bytes:
    figures = (
        f'<figure><img alt="" src="data:image/jpeg;base64,{b64encode(encoded(picture, "JPEG")).decode()}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
        for picture, caption in tiles
    )
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Contact sheet</title><style>{_STYLE}</style>',
        f"<h1>{escape(summary)}</h1><p>The most doubtful crops come first: those that lose or slice the most.</p>",
        *figures,
        "<h2>Skipped</h2>" if skipped else "",
        *(f"<p><b>{escape(record.source)}</b> {escape(record.error or '')}</p>" for record in skipped),
    ]
    return "\n".join(lines).encode(errors="replace")
