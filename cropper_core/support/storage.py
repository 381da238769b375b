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
from uuid import uuid4

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

HOME_VARIABLE = "CROPPER_HOME"

# A draft that nothing has written to for this long was left by a killed process.
_STALE_SECONDS = 3600

# Windows won't replace or delete a file while a viewer, an indexer or a virus scanner has it open.
_retried_while_open = retry(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_exponential(multiplier=0.02, max=0.5),
    stop=stop_after_delay(3),
    reraise=True,
)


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
        with suppress(PermissionError):
            remove(draft)


@_retried_while_open
def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


@_retried_while_open
def _replace(draft: Path, path: Path) -> None:
    draft.replace(path)


def write_whole(path: Path, content: bytes) -> None:
    with draft_for(path) as draft:
        draft.write_bytes(content)
        _replace(draft, path)


def keep_as_new(draft: Path, target: Path) -> Path:
    """Gives `draft` the first free name like `target`. A rerun finds its own earlier output and adds nothing."""
    path, numbers = target, count(2)
    while not _named(draft, path):
        if path.is_file() and filecmp.cmp(draft, path, shallow=False):
            break
        path = target.with_stem(f"{target.stem} ({next(numbers)})")
    return path


def _named(draft: Path, path: Path) -> bool:
    """False if the name is taken. The file system decides in one step, so of two processes only one gets it."""
    with suppress(OSError):
        os.link(draft, path)
        return True
    # FAT and some network drives have no links. There the file is empty for an instant.
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    _replace(draft, path)
    return True


@lru_cache(maxsize=1024)
def _sweep(folder: Path) -> None:
    for draft in folder.glob(".cropper-*.part"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _STALE_SECONDS:
                draft.unlink()
