"""The record of a training set: a JSON line per picture, which also lets a rerun resume."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...imaging.finding import is_system_folder
from ...imaging.saving import writing
from ...support.storage import remove, write_whole

MANIFEST = "manifest.jsonl"
SETTINGS = ".cropper-settings"


@dataclass(frozen=True)
class Record:
    source: str
    """Relative to the source folder, as `output` is to the output folder."""
    stamp: str
    """Changes when the picture or one of its captions does."""
    error: str | None = None
    output: str | None = None
    bucket: list[int] | None = None
    box: list[int] | None = None
    doubt: float = 0.0
    notes: list[str] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)
    """The digest of each file that was written."""
    left_alone: list[str] = field(default_factory=list)
    """Files that differ from what the source gives, since someone has edited them in the set."""

    def to_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    @property
    def names(self) -> list[str]:
        return [*self.written, *filter(None, [self.output]), *self.left_alone]

    def is_in(self, out: Path) -> bool:
        return self.output is not None and all((out / name).is_file() for name in self.names)


def digest_of(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:16]


def claim(out: Path, settings: dict[str, Any]) -> None:
    """Marks `out` as a training set with these settings. Two kinds of bucket must not mix in one."""
    path, text = out / SETTINGS, json.dumps(settings)
    with writing(out):
        if not path.exists():
            if not all(map(is_system_folder, out.glob("[!.]*"))):
                raise InputError(f"{out} holds other files. Give a new or empty folder.")
            write_whole(path, text.encode())
        elif (earlier := path.read_text(errors="replace")) != text:
            raise InputError(
                f"{out} was made from another source folder, or with other settings: {earlier}. Give a new folder."
            )


def read_records(out: Path) -> dict[str, Record]:
    """The latest for each source. A line that a kill cut short is passed over, and its picture is done again."""
    records = {}
    with suppress(FileNotFoundError), (out / MANIFEST).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError, AttributeError):
                record = Record(**json.loads(line))
                if all((out / name).resolve().is_relative_to(out.resolve()) for name in record.names):
                    records[record.source] = record
    return records


def write_records(out: Path, records: Iterable[Record]) -> None:
    with writing(out / MANIFEST):
        write_whole(out / MANIFEST, "".join(record.to_line() for record in records).encode())


def appending(out: Path, records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        with writing(out / MANIFEST), (out / MANIFEST).open("a") as file:
            file.write(record.to_line())
        yield record


def withdraw(out: Path, record: Record) -> None:
    """Removes what was made from an earlier state of a source, unless someone has edited it since."""
    for name, digest in record.written.items():
        with writing(out / name), suppress(FileNotFoundError):
            if digest_of(out / name) == digest:
                remove(out / name)
