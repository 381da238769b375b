"""The contact sheet of a run. It is a web page, since a picture in the folder would be taken for one of the crops."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from itertools import chain
from pathlib import Path

from PIL import Image

from ..errors import InputError
from ..geometry import Box, frame, to_pixels
from ..imaging.pixels import size_of
from ..imaging.previews import draw_preview
from ..imaging.reading import encoded
from ..imaging.saving import writing
from ..imaging.views import viewed
from ..results import DOUBTFUL
from ..support.storage import draft_for
from ..support.threads import THREADS, in_flight

SHEET = "contact_sheet.html"
TILE = 240
USUAL_TILES = 100
"""A sheet has more only if more are doubtful."""

_STYLE = (
    "body{background:#202020;color:#eee;font:14px sans-serif}"
    f"figure{{display:inline-block;vertical-align:top;margin:6px;width:{TILE}px}}"
    "figcaption{overflow-wrap:anywhere;white-space:pre-line}"
    ".doubtful figcaption{color:#fc6}"
)


@dataclass(frozen=True)
class Tile:
    """It holds no pixels, so a run can keep one for each of its crops."""

    picture: Path
    box: Box
    """In the upright picture's pixels. A padded crop's reaches past them."""
    doubt: float
    caption: str

    @property
    def text(self) -> str:
        return f"{self.doubt:.2f}  {self.caption}"

    def drawn(self) -> Image.Image:
        """Blank if the picture can no longer be read."""
        try:
            view = viewed(self.picture, TILE)
        except InputError:
            return Image.new("RGB", (TILE, TILE // 2), "grey")
        # `Box.rescaled` would pull a padded box into the picture.
        x, y, width, height = to_pixels(frame(size_of(view.pixels)) / frame(view.size) * self.box).tolist()
        return draw_preview(view.pixels, [Box(x, y, max(width, 1), max(height, 1))], side=TILE)


def worst_first(tiles: Iterable[Tile]) -> list[Tile]:
    """All that are doubtful, and the next worst up to `USUAL_TILES`."""
    ranked = sorted(tiles, key=lambda tile: -tile.doubt)
    doubtful = sum(tile.doubt >= DOUBTFUL for tile in ranked)
    return ranked[: max(doubtful, USUAL_TILES)]


def write_sheet(target: Path, summary: str, tiles: Iterable[Tile], problems: Mapping[str, Mapping[str, str]]) -> None:
    """`problems` has, under headings such as "Failed", each picture's name and why it has no crop."""
    lines = chain(_head(summary), _problems(problems), _figures(worst_first(tiles)))
    with writing(target), draft_for(target) as draft:
        with draft.open("w", encoding="utf-8", errors="replace") as page:
            page.writelines(f"{line}\n" for line in lines)
        draft.replace(target)


def _head(summary: str) -> Iterator[str]:
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Contact sheet</title><style>{_STYLE}</style>'
    yield f"<h1>{escape(summary)}</h1>"


def _problems(problems: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    for heading, reasons in problems.items():
        if reasons:
            yield f"<h2>{escape(heading)}</h2>"
        yield from (f"<p><b>{escape(name)}</b> {escape(reason)}</p>" for name, reason in reasons.items())


def _figures(tiles: list[Tile]) -> Iterator[str]:
    if tiles:
        yield f"<h2>Crops</h2><p>The most doubtful come first. Those at {DOUBTFUL} or over are worth a look.</p>"
    yield from in_flight(_figure, tiles, THREADS)


def _figure(tile: Tile) -> str:
    kind = "doubtful" if tile.doubt >= DOUBTFUL else "sure"
    jpeg = b64encode(encoded(tile.drawn(), "JPEG")).decode()
    picture = f'<img alt="" src="data:image/jpeg;base64,{jpeg}">'
    return f'<figure class="{kind}">{picture}<figcaption>{escape(tile.text)}</figcaption></figure>'
