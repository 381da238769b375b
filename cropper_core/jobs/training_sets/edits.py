"""Changes the files of a set without losing what the user has edited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from ...imaging.finding import FORMATS
from ...imaging.saving import save_bytes, writing
from ...support.storage import remove, write_whole
from .manifest import Record, digest_of

SET_ASIDE = ".set-aside"
"""Hidden, so that trainers don't search it."""


def is_edited(path: Path, ours: Container[str]) -> bool:
    """`ours` are the digests of what was written."""
    with writing(path):
        return path.is_file() and digest_of(path.read_bytes()) not in ours


def offer(path: Path, content: bytes, ours: Container[str]) -> bool:
    """Writes `content` unless the file has been edited, and says whether the file now holds it."""
    with writing(path):
        if path.is_file() and path.read_bytes() == content:
            return True
        if is_edited(path, ours):
            return False
        write_whole(path, content)
        return True


def set_aside(out: Path, name: str) -> str:
    """Moves a file out of trainers' sight, and returns its new name."""
    with writing(out / name):
        kept = save_bytes((out / name).read_bytes(), out / SET_ASIDE / name)
        remove(out / name)
    return kept.relative_to(out).as_posix()


def remove_if_empty(out: Path, name: str) -> None:
    """The folder that held the file `name`."""
    with suppress(OSError):
        (out / name).parent.rmdir()


def withdraw(
    out: Path, earlier: Iterable[Record], current: Iterable[Record], sources: Container[str]
) -> dict[str, str]:
    """Takes out the files of `earlier` that `current` have no use for, and returns where any were set aside.

    Only what `sources` can give again is deleted. An edited caption stays, since without a picture it does no harm.
    """
    used = {name for record in current if record.is_in_set for name in record.names}
    owners = defaultdict(list)
    for record in earlier:
        for name in set(record.names) - used:
            owners[name].append(record)
    moved = {}
    for name, records in sorted(owners.items()):
        path = out / name
        edited = is_edited(path, [record.written.get(name, "") for record in records])
        if not path.is_file() or (edited and path.suffix.lower() not in FORMATS):
            continue
        if edited or records[-1].source not in sources:
            moved[name] = set_aside(out, name)
        with writing(path):
            remove(path)
        remove_if_empty(out, name)
    return moved
