"""What a library says about one picture."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from math import isfinite
from typing import NamedTuple

from ..colour.steps import parse_edit
from ..constraints.parsing import MAX_RATIO

MAX_SUBJECTS = 256

_OPTIONAL_FIELDS = ("edit", "spoilt_by", "slot", "version")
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
    edit: str = ""
    """Steps that improve its colour."""
    spoilt_by: str = ""
    """Steps that are applied before it is shown with `edit`, so that a good picture has something to teach."""
    slot: str = ""
    """Names the picture and the ratio, in an example of the user's own."""
    version: int = 0
    """Of the examples in one slot only the highest counts, so that the user can change their mind."""

    def __post_init__(self) -> None:
        # A shared library is a stranger's file, and the id and the subject become parts of paths.
        if not (_ID.fullmatch(self.id) and isinstance(self.source + self.licence, str) and self.labels):
            raise ValueError("an example needs an id of 16 hexadecimal digits, a source, a licence and a crop")
        if not (isinstance(self.slot, str) and type(self.version) is int):
            raise ValueError("a slot is text, and a version a whole number")
        for steps in (self.edit, self.spoilt_by):
            parse_edit(steps)
        for label in self.labels:
            inside = 0 <= label.left < label.right <= 1 and 0 <= label.top < label.bottom <= 1
            numbers = all(number is None or isfinite(number) for number in label)
            known = label.subject is None or (type(label.subject) is int and 0 <= label.subject < MAX_SUBJECTS)
            shaped = label.ratio is None or 1 / MAX_RATIO <= label.ratio <= MAX_RATIO
            if not (inside and numbers and known and shaped):
                raise ValueError(f"{list(label)} isn't a crop")

    @property
    def best_label(self) -> Label:
        return max(self.labels, key=lambda label: label.rating or 0)

    @classmethod
    def from_line(cls, line: bytes) -> Example:
        record = json.loads(line)
        optional = {name: record[name] for name in _OPTIONAL_FIELDS if name in record}
        labels = tuple(Label(*row) for row in record["labels"])
        return cls(record["id"], record["source"], record["licence"], labels, **optional)

    def to_line(self) -> bytes:
        record = {name: value for name, value in asdict(self).items() if value or name not in _OPTIONAL_FIELDS}
        return json.dumps(record, separators=(",", ":")).encode() + b"\n"
