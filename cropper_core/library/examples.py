"""What a library says about one picture."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from math import isfinite
from typing import NamedTuple

MAX_SUBJECTS = 256

_ID = re.compile(r"[0-9a-f]{16}")


class Label(NamedTuple):
    """A good crop. Edges are shares of the picture."""

    left: float
    top: float
    right: float
    bottom: float
    rating: float | None = None
    """From 1 to 5."""
    ratio: float | None = None
    """The ratio that was asked for, if any."""
    subject: int | None = None
    """The number of the mask that it was made around, if any."""


@dataclass(frozen=True)
class Example:
    id: str
    source: str
    licence: str
    labels: tuple[Label, ...]
    """Among equals, the better comes first."""

    def __post_init__(self) -> None:
        # A shared library is a stranger's file, and the id and the subject become parts of paths.
        if not (_ID.fullmatch(self.id) and isinstance(self.source + self.licence, str) and self.labels):
            raise ValueError("an example needs an id of 16 hexadecimal digits, a source, a licence and a crop")
        for label in self.labels:
            inside = 0 <= label.left < label.right <= 1 and 0 <= label.top < label.bottom <= 1
            numbers = all(number is None or isfinite(number) for number in label)
            known = label.subject is None or (type(label.subject) is int and 0 <= label.subject < MAX_SUBJECTS)
            if not (inside and numbers and known):
                raise ValueError(f"{list(label)} isn't a crop")

    @classmethod
    def from_line(cls, line: bytes) -> Example:
        record = json.loads(line)
        return cls(record["id"], record["source"], record["licence"], tuple(Label(*row) for row in record["labels"]))

    def to_line(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode() + b"\n"
