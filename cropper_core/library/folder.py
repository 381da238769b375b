"""Reads a library's folder. docs/libraries.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ..errors import LibraryError
from ..imaging.reading import FilePath
from .examples import Example
from .index import Index

FORMAT = 1
MANIFEST = "library.json"
FORGOTTEN = "forgotten"
STARTER = Path(__file__).parents[1] / "starter"
THUMBNAIL_SIDE = 512


def thumbnail_name(example_id: str) -> str:
    return f"thumbnails/{example_id}.jpg"


def mask_name(example_id: str, subject: int) -> str:
    return f"masks/{example_id}-{subject}.png"


def parts_in(folder: Path) -> tuple[str, ...]:
    """The embeddings are written last, so a part counts once they are there. Parts never change."""
    return tuple(sorted(path.stem for path in folder.glob("parts/[!.]*.safetensors")))


def forgotten_in(folder: Path) -> tuple[str, ...]:
    """An empty file, named by its id, marks a forgotten example."""
    return tuple(sorted(path.name for path in folder.glob(f"{FORGOTTEN}/[!.]*")))


def edition_of(folder: Path) -> tuple[tuple[str, ...], tuple[str, ...], int] | None:
    """Changes when the library grows, forgets, is deleted or is made again."""
    manifest = folder / MANIFEST
    return (parts_in(folder), forgotten_in(folder), manifest.stat().st_mtime_ns) if manifest.is_file() else None


def open_library(folder: FilePath | Library | None = None) -> Library:
    """The library in `folder`, or the starter library. It is read again only when it has changed."""
    if isinstance(folder, Library):
        return folder
    path = STARTER if folder is None else Path(folder).expanduser().resolve()
    if (edition := edition_of(path)) is None:
        raise LibraryError(f"{folder} isn't a library: it has no {MANIFEST}. Make one with `cropper library add`.")
    return _opened(path, *edition)


@lru_cache(maxsize=2)
def _opened(folder: Path, parts: tuple[str, ...], forgotten: tuple[str, ...], made: int) -> Library:
    return Library(folder, parts, forgotten)


class Library:
    def __init__(self, folder: Path, parts: tuple[str, ...], forgotten: Collection[str] = ()) -> None:
        self.folder = folder.resolve()
        with self._reading(MANIFEST) as path:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] != FORMAT:
                raise LibraryError(
                    f"The library {folder} has format {manifest['format']!r}, and this Cropper reads format {FORMAT}. "
                    "Update Cropper."
                )
            self.encoder = str(manifest["encoder"])
        self._lines: list[bytes] = []
        blocks: list[NDArray[np.float16]] = []
        for part in parts:
            with self._reading(f"parts/{part}.jsonl") as path:
                lines = path.read_bytes().splitlines()
            with self._reading(f"parts/{part}.safetensors") as path:
                blocks.append(load_file(path)["embeddings"])
                if blocks[-1].shape != (len(lines), blocks[0].shape[-1]):
                    raise ValueError(f"it doesn't hold one embedding for each of its {len(lines)} examples")
            self._lines += lines
        self.embeddings = np.concatenate(blocks or [np.empty((0, 0), np.float16)], dtype=np.float32)
        # In this order, or forgetting a choice would bring back the one that it replaced.
        self._drop_replaced()
        rows = {row for row, example in enumerate(self) if example.id in forgotten} if forgotten else set()
        self.forgotten = frozenset(map(self.example, rows))
        self._drop(rows)

    def _drop_replaced(self) -> None:
        own = {row: self.example(row) for row in self.own_rows}
        latest = {own[row].slot: row for row in sorted(own, key=lambda row: (own[row].version, own[row].id))}
        self._drop(own.keys() - latest.values())

    def _drop(self, rows: set[int]) -> None:
        if rows:
            self._lines = [line for row, line in enumerate(self._lines) if row not in rows]
            self.embeddings = np.delete(self.embeddings, list(rows), axis=0)

    @property
    def own_rows(self) -> list[int]:
        """The examples that came from the user, not from a benchmark."""
        return [row for row, line in enumerate(self._lines) if b'"slot"' in line and self.example(row).slot]

    def __repr__(self) -> str:
        return f"Library({self.folder.name!r}, {len(self)} examples)"

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Example]:
        return map(self.example, range(len(self)))

    @cached_property
    def index(self) -> Index:
        return Index(self.embeddings)

    def example(self, row: int) -> Example:
        with self._reading("parts"):
            return Example.from_line(self._lines[row])

    def thumbnail(self, example: Example) -> Image.Image:
        return self._picture(thumbnail_name(example.id), "JPEG", "RGB")

    def mask(self, example: Example, subject: int) -> Image.Image:
        return self._picture(mask_name(example.id, subject), "PNG", "L")

    def _picture(self, name: str, kind: str, mode: str) -> Image.Image:
        with self._reading(name) as path, Image.open(path, formats=[kind]) as picture:
            if max(picture.size) > THUMBNAIL_SIDE:
                raise ValueError(f"it is over {THUMBNAIL_SIDE} pixels long")
            return picture.convert(mode)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            path = (self.folder / name).resolve()
            # A link could otherwise send any picture on this machine to a VLM.
            if not path.is_relative_to(self.folder):
                raise ValueError("it links to a file outside the library")
            yield path
        except (
            OSError,
            ValueError,
            KeyError,
            IndexError,
            TypeError,
            OverflowError,
            RuntimeError,
            SyntaxError,
            SafetensorError,
            Image.DecompressionBombError,
        ) as error:
            raise LibraryError(
                f"The library {self.folder} is damaged at {name} ({error}). Copy it again, or build it anew."
            ) from error
