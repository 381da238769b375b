"""A picture's caption files, and the one that trainers read."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from ...imaging.reading import reading

CAPTION_SUFFIXES = (".txt", ".caption", ".tags", ".json")
TRAINED_SUFFIX = ".txt"
GUESSED = "Its caption isn't UTF-8, so it was read as Windows-1252."

_TRAINED = "{0.stem}" + TRAINED_SUFFIX


class Captions(NamedTuple):
    contents: dict[str, bytes]
    """By the pattern of the file's name."""
    notes: list[str]


def captions_of(picture: Path) -> dict[Path, str]:
    """Each caption file, and its name as a pattern: a.txt and a.jpg.txt both go with a.jpg."""
    endings = [case for suffix in CAPTION_SUFFIXES for case in (suffix, suffix.upper())]
    found: dict[str, tuple[Path, str]] = {}
    for pattern in (start + ending for start in ("{0.stem}", "{0.name}") for ending in endings):
        path = picture.with_name(pattern.format(picture))
        if os.path.isfile(path):
            found.setdefault(pattern.lower(), (path, pattern))
    return dict(found.values())


def read_captions(picture: Path) -> Captions:
    """As they are, but for a.txt. Trainers read only that, so it is made from another if need be."""
    contents = {}
    for path, pattern in captions_of(picture).items():
        with reading(path.name):
            contents[_TRAINED if pattern.lower() == _TRAINED else pattern] = path.read_bytes()
    texts = [content for pattern, content in contents.items() if not pattern.lower().endswith(".json")]
    if not texts:
        return Captions(contents, [])
    text, notes = decoded(texts[0])
    # kohya stops at an empty file.
    return Captions(contents | {_TRAINED: (text or "\n").encode(errors="replace")}, notes)


def decoded(caption: bytes) -> tuple[str, list[str]]:
    """Its text, and a note if the encoding is a guess."""
    try:
        return caption.decode(json.detect_encoding(caption)), []
    except UnicodeDecodeError:
        return caption.decode("cp1252", "replace"), [GUESSED]
