"""Lists a library's examples, forgets some and restores them. Nothing is deleted, so every step can be undone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import ceil, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError, LibraryError
from ..geometry import Box, frame
from ..imaging.pixels import as_pixels
from ..imaging.previews import draw_preview, tiled
from ..imaging.reading import FilePath
from ..support.storage import remove, write_whole
from .examples import Example
from .folder import FORGOTTEN, STARTER, Library, open_library, thumbnail_name
from .writing import writing_to

SHORT_ID = 8
MOST_ON_SHEET = 400

_ID = re.compile(rf"[0-9a-f]{{{SHORT_ID},16}}")
_TILE_SIDE, _LEAST_COLUMNS = 192, 4


class Listed(NamedTuple):
    """An example, as the user sees it."""

    id: str
    source: str
    """The picture's file name, or "chosen" for one that came as pixels."""
    crop: tuple[float, ...]
    """Left, top, right and bottom, in shares of the picture."""
    ratio: float | None
    picture: Path
    """The library's small copy."""

    @classmethod
    def of(cls, example: Example, library: Library) -> Listed:
        label = example.best_label
        return cls(example.id, example.source, label[:4], label.ratio, library.folder / thumbnail_name(example.id))


def list_examples(library: FilePath | Library | None = None, *, forgotten: bool = False) -> list[Listed]:
    """The examples that count or, with `forgotten`, those that `restore` can bring back."""
    opened = open_library(library)
    return [Listed.of(example, opened) for example in examples_in(opened, forgotten)]


def forget(library: FilePath | Library, *ids: str) -> list[Listed]:
    """Stops these examples from counting, and gives those that did until now. Eight digits of an id are enough."""
    opened = open_library(library)
    named = [example for example in _named(opened, ids) if example not in opened.forgotten]
    with writing_to(opened.folder):
        for example in named:
            write_whole(_mark(opened, example), b"")
    return [Listed.of(example, opened) for example in named]


def restore(library: FilePath | Library, *ids: str) -> list[Listed]:
    """Undoes `forget`, and gives the examples that came back."""
    opened = open_library(library)
    named = [example for example in _named(opened, ids) if example in opened.forgotten]
    with writing_to(opened.folder):
        for example in named:
            remove(_mark(opened, example))
    return [Listed.of(example, opened) for example in named]


def examples_in(library: Library, forgotten: bool) -> list[Example]:
    return sorted(library.forgotten if forgotten else library, key=lambda example: (example.source, example.id))


def sheet_of(library: Library, examples: Sequence[Example]) -> Image.Image:
    """The first `MOST_ON_SHEET` with their crops, each under its short id."""
    tiles = []
    for example in examples[:MOST_ON_SHEET]:
        picture = library.thumbnail(example)
        box = Box.from_edges(np.array(example.best_label[:4]) * frame(picture.size))
        state = "forgotten" if example in library.forgotten else example.source
        tiles.append((draw_preview(as_pixels(picture), [box], side=_TILE_SIDE), f"{example.id[:SHORT_ID]}  {state}"))
    return tiled(tiles, (_TILE_SIDE, _TILE_SIDE), max(_LEAST_COLUMNS, ceil(sqrt(len(tiles)))))


def _named(library: Library, ids: Iterable[str]) -> list[Example]:
    """All are checked before any is acted on, so a slip changes nothing."""
    examples = [*library, *library.forgotten]
    named: dict[str, Example] = {}
    for given in ids:
        start = str(given).strip().lower()
        if not _ID.fullmatch(start):
            raise InputError(f"{given!r} isn't an example's id. Give at least its first {SHORT_ID} digits, as listed.")
        matches = {example.id: example for example in examples if example.id.startswith(start)}
        if not matches:
            raise InputError(f"The library {library.folder.name} has no example {start}. List them to see their ids.")
        if len(matches) > 1:
            raise InputError(f"Several ids start with {start}. Give one in full: {', '.join(matches)}.")
        named |= matches
    return list(named.values())


def _mark(library: Library, example: Example) -> Path:
    if library.folder == STARTER.resolve():
        raise LibraryError("The starter library can't be changed. Copy its folder, and change the copy.")
    marks = library.folder / FORGOTTEN
    if marks.resolve() != marks:
        raise LibraryError(f"{marks} is a link, and a library may not refer outside itself. Remove the link.")
    return marks / example.id
