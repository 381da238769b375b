"""Reads the text files that users write: lists and settings."""

from __future__ import annotations

from pathlib import Path

from .errors import InputError

MAX_BYTES = 64 * 2**20


def read_text(path: Path) -> str:
    """In any of the encodings that editors, shells and spreadsheets use for Western text."""
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB.")
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Bytes that are valid UTF-8 are hardly ever meant as anything else, however short the file.
    match = next((each for each in matches if "utf_8" in each.could_be_from_charset), matches.best())
    if match is None:
        raise InputError(f"{path} isn't text. Save it as CSV or plain text, in UTF-8.")
    return str(match)
