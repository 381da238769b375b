"""Replies on disk, so that a repeated question is free."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path

from ..support.storage import home, write_whole

MOST_BYTES = 32 * 2**20

_BLOCK = 4096

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    return home() / "replies"


def recall(key: str) -> str | None:
    path = cache_folder() / f"{key}.txt"
    try:
        return path.read_bytes().decode()
    except (OSError, UnicodeError):
        return None


def remember(key: str, text: str) -> None:
    """The oldest replies make room."""
    try:
        write_whole(cache_folder() / f"{key}.txt", text.encode(errors="replace"))
    except OSError as error:
        logger.warning("Cropper: can't cache the reply in %s: %s", cache_folder(), error.strerror)
        return
    # Another process may be trimming too, and then its pass will do.
    with suppress(OSError):
        files = {path: path.stat() for path in cache_folder().glob("*.txt")}
        used = 0
        for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
            used += -(-files[path].st_size // _BLOCK) * _BLOCK
            if used > MOST_BYTES:
                path.unlink()
