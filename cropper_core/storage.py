"""Where Cropper keeps its own files, and how it writes them."""

from __future__ import annotations

import filecmp
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import Lock
from uuid import uuid4

HOME_VARIABLE = "CROPPER_HOME"

# A draft that nothing has written to for this long was left by a killed process.
_STALE_SECONDS = 3600

_naming = Lock()


def home() -> Path:
    """Outside ComfyUI's folders, which its server lets any client read."""
    return Path(os.environ.get(HOME_VARIABLE) or "~/.cropper").expanduser()


@contextmanager
def draft_for(path: Path) -> Iterator[Path]:
    """A hidden file to write first and rename, so that a kill leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent)
    draft = path.with_name(f".cropper-{uuid4().hex}.part")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with draft_for(path) as draft:
        draft.write_bytes(content)
        draft.replace(path)


def keep_as_new(draft: Path, target: Path) -> Path:
    """Gives `draft` the first free name like `target`. A rerun finds its own earlier output and adds nothing."""
    path, numbers = target, count(2)
    with _naming:
        while os.path.lexists(path):
            if path.is_file() and filecmp.cmp(draft, path, shallow=False):
                return path
            path = target.with_stem(f"{target.stem} ({next(numbers)})")
        return draft.replace(path)


@lru_cache(maxsize=1024)
def _sweep(folder: Path) -> None:
    for draft in folder.glob(".cropper-*.part"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _STALE_SECONDS:
                draft.unlink()
