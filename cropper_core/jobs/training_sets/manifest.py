"""The record of a training set: a JSON line per crop, which also lets a rerun resume."""

from __future__ import annotations

import json
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from ...imaging.saving import writing
from ...support.storage import write_whole

MANIFEST = "manifest.jsonl"
DELETED, DROPPED, MISSING = "deleted", "dropped", "missing"


@dataclass(frozen=True)
class Record:
    source: str
    """Relative to the source folder, as `output` is to the output folder."""
    stamp: str
    """Changes when the picture, or one of its captions or masks, does."""
    error: str | None = None
    """With an `output` too, that is from an earlier run, when the source could be read."""
    output: str | None = None
    bucket: list[int] | None = None
    box: list[int] | None = None
    doubt: float = 0.0
    notes: list[str] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)
    """The digest of each file that was written."""
    left_alone: list[str] = field(default_factory=list)
    """Files that differ from what the source gives, since someone has edited them in the set."""
    shot: str | None = None
    shots: list[str] = field(default_factory=list)
    """All that its source gave, each of which has a line."""
    flags: list[str] = field(default_factory=list)
    duplicate_of: str | None = None
    left_out: str | None = None
    """Why it isn't in the set: "deleted" from it, "dropped" for a flag, or its subject is "missing"."""
    source_size: list[int] | None = None
    source_bytes: int = 0
    source_digest: str | None = None
    fingerprint: str | None = None
    """Alike for copies of one picture. Version 0.4.0 wrote none."""

    def to_line(self) -> str:
        return json.dumps(vars(self)) + "\n"

    @property
    def is_in_set(self) -> bool:
        return self.output is not None and self.left_out is None

    @property
    def names(self) -> list[str]:
        return [*self.written, *filter(None, [self.output]), *self.left_alone]


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


class Manifest:
    """Until it is compacted it only grows, so after a kill it still names every file that was ours."""

    def __init__(self, out: Path) -> None:
        self._path = out / MANIFEST
        self.history = _read(self._path)
        self.current: dict[str, list[Record]] = {}
        """The latest records of each source."""
        for record in self.history:
            others = self.current.get(record.source, [])
            siblings = [other for other in others if other.shot != record.shot and other.shot in record.shots]
            self.current[record.source] = [*siblings, record]
        # A line that was cut short must not run into the next.
        self._write(self.history)

    @property
    def records(self) -> list[Record]:
        return [record for _, records in sorted(self.current.items()) for record in records]

    def update(self, records: list[Record]) -> None:
        """`records` are all those of one source."""
        if self.current.get(records[0].source) == records:
            return
        with writing(self._path), self._path.open("a") as file:
            file.write("".join(record.to_line() for record in records))
        self.history += records
        self.current[records[0].source] = records

    def forget(self, sources: Set[str]) -> None:
        self.current = {name: records for name, records in self.current.items() if name not in sources}
        self.history = [record for record in self.history if record.source not in sources]
        self._write(self.history)

    def compact(self) -> None:
        self.history = self.records
        self._write(self.history)

    def _write(self, records: Iterable[Record]) -> None:
        with writing(self._path):
            write_whole(self._path, "".join(record.to_line() for record in records).encode())


def _read(path: Path) -> list[Record]:
    """A line that a kill cut short is passed over, and its picture is done again."""
    records, out = [], path.parent.resolve()
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError, AttributeError):
                record = Record(**json.loads(line))
                if all((out / name).resolve().is_relative_to(out) for name in record.names):
                    records.append(record)
    return records
