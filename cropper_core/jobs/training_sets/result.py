"""What a run made of a training set, for Python, the command, the node and the contact sheet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PIL import Image

from ...geometry import Box
from ..review import Tile, worst_first
from .captions import GUESSED
from .choosing import WITHOUT_SUBJECT
from .manifest import DELETED, DROPPED, MISSING, Record
from .options import FLAGS

_LEFT_OUT = {
    DROPPED: "It is dropped for its flags.",
    DELETED: "You deleted it from the set. restore makes it again.",
    MISSING: "It lacks the subject or the shots.",
}


@dataclass(frozen=True)
class TrainingSet:
    records: Sequence[Record] = field(repr=False)
    """One for each crop, and for each source that gave none, as in the manifest."""
    resumed: int
    """How many sources an earlier run had done."""
    source: Path = field(repr=False)
    set_aside: Mapping[str, str] = field(repr=False)
    """Where this run moved the files that no longer belong in the set."""
    outdated: Sequence[str] = field(repr=False)
    """Files such as dataset.toml that should change, but that the user has edited."""

    @property
    def pictures(self) -> list[Record]:
        """Those that are in the set."""
        return [record for record in self.records if record.is_in_set]

    @property
    def skipped(self) -> list[Record]:
        return list({record.source: record for record in self.records if record.error}.values())

    @cached_property
    def worst(self) -> list[Tile]:
        """The crops on the contact sheet."""
        return worst_first(
            Tile(self.source / record.source, Box(*record.box), record.doubt, _caption(record))
            for record in self.pictures
            if record.box and record.bucket
        )

    @property
    def tiles(self) -> list[tuple[Image.Image, str]]:
        """The contact sheet's pictures and captions."""
        return [(tile.drawn(), tile.text) for tile in self.worst]

    @property
    def lists(self) -> dict[str, dict[str, str]]:
        """The contact sheet's lists, by heading."""
        left_out = {_title(each): _LEFT_OUT.get(each.left_out, "") for each in self.records if each.left_out}
        return {
            "Skipped": {record.source: _failure(record) for record in self.skipped},
            "Flagged": {_title(record): _flags(record) for record in self.records if record.flags},
            "Left out": left_out,
        }

    @property
    def warnings(self) -> list[str]:
        lines = [f"Skipped {record.source}. {_failure(record)}" for record in self.skipped]
        differs = "differs from what its source gives, and was left alone."
        for record in self.pictures:
            for name in record.left_alone:
                remedy = "Delete it and use restore" if name == record.output else "Delete it"
                lines.append(f"{name} {differs} {remedy} to have it made again.")
        lines += [f"{name} is edited, and wasn't updated. Delete it to have it made again." for name in self.outdated]
        lines += [f"{name} no longer matches the source, and is now {place}." for name, place in self.set_aside.items()]
        lines += [f"Check {record.output}. {GUESSED}" for record in self.pictures if GUESSED in record.notes]
        if ordinary := sum(any(WITHOUT_SUBJECT in note for note in record.notes) for record in self.pictures):
            lines.append(f"Ordinary crops, for want of the subject or the shots: {ordinary}. if_missing can skip them.")
        return lines

    def __str__(self) -> str:
        pictures = self.pictures
        buckets = {tuple(record.bucket or ()) for record in pictures}
        counts = Counter(flag for record in pictures for flag in record.flags)
        counts.update(record.left_out for record in self.records if record.left_out)
        others = "".join(f", {name}: {counts[name]}" for name in (*FLAGS, *_LEFT_OUT) if counts[name])
        return f"Pictures: {len(pictures)}, buckets: {len(buckets)}, skipped: {len(self.skipped)}{others}"


def _title(record: Record) -> str:
    return f"{record.source} ({record.shot})" if record.shot else record.source


def _flags(record: Record) -> str:
    return ", ".join(record.flags) + (f" (a copy of {record.duplicate_of})" if record.duplicate_of else "")


def _failure(record: Record) -> str:
    return f"{record.error}{' Its earlier crop stays in the set.' * record.is_in_set}"


def _caption(record: Record) -> str:
    heading = "{}x{}  {}".format(*record.bucket or (), _title(record))
    return "\n".join(filter(None, [heading, _flags(record), *record.notes]))
