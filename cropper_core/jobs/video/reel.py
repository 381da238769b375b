"""Keeps small copies of frames on disk, so that a clip which can be read only once can be gone through again."""

from __future__ import annotations

import io
from typing import IO

from PIL import Image

from ...imaging.reading import encoded
from ...imaging.thumbnails import MODEL_ROWS, thumbnail
from .frames import Frame


class Reel:
    def __init__(self, file: IO[bytes], side: int) -> None:
        """`side` is the copies' short side."""
        self._file, self._side = file, side
        self._places: dict[int, tuple[int, int]] = {}

    def keep(self, at: int, frame: Frame) -> None:
        view = frame.view(self._side)
        longer = self._side * max(view.size) // min(view.size)
        levels = thumbnail(view.pixels, longer, MODEL_ROWS).mul(255).round().byte().cpu()
        data = encoded(Image.fromarray(levels.numpy()), "JPEG", quality=90)
        self._places[at] = self._file.seek(0, io.SEEK_END), len(data)
        self._file.write(data)

    def __contains__(self, at: int) -> bool:
        return at in self._places

    def __getitem__(self, at: int) -> Image.Image:
        start, length = self._places[at]
        self._file.seek(start)
        return Image.open(io.BytesIO(self._file.read(length)))
