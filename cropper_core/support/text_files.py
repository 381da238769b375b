"""Reads the text files that users write: lists and settings."""

from __future__ import annotations

import json
from pathlib import Path

from ..errors import InputError

MAX_BYTES = 64 * 2**20


class NotUnicode(InputError):
    """A file in one of the older code pages, or no text at all."""


def read_text(path: Path) -> str:
    """In Unicode. An older code page can't be told from the others, so such a file is refused."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB.")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise NotUnicode(f"{path} isn't UTF-8 text. Save it as UTF-8; a spreadsheet calls that CSV UTF-8.") from error
