"""Pairs the lists that ComfyUI gives a node: each has one entry for all images, or one for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from ...cropper_core.errors import InputError, naming_image
from ...cropper_core.support.threads import Item

Record = TypeVar("Record")


@dataclass(frozen=True)
class Place:
    """Where a picture is in its batch. Several jobs may share one."""

    index: int = 0
    batch_size: int = 1

    def naming_errors(self) -> AbstractContextManager[None]:
        return naming_image(self.index, self.batch_size)


def places_in(batch: Sized) -> list[Place]:
    return [Place(index, len(batch)) for index in range(len(batch))]


def paired(**inputs: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Zips the inputs, repeating any that has one entry."""
    counts = {name: len(values) for name, values in inputs.items() if len(values) != 1}
    if 0 in counts.values() or len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} for {name}" for name, count in counts.items())
        raise InputError(f"The counts don't match: {listed}. Give one for all images, or one for each.")
    count = max(counts.values(), default=1)
    return list(zip(*(list(values) * (count // len(values)) for values in inputs.values()), strict=True))


def paired_as(record: Callable[..., Record], /, **inputs: Sequence[Any]) -> list[Record]:
    """As `paired`, with each row as a record whose fields are the inputs."""
    return [record(**dict(zip(inputs, row, strict=True))) for row in paired(**inputs)]


def only(name: str, given: Sequence[Item]) -> Item:
    if len(set(given)) != 1:
        raise InputError(f"{name} takes one value for all the images, not a list of {len(given)}. Connect just one.")
    return given[0]


def joined(tuples: Sequence[Sequence[Item]]) -> list[Item]:
    """A node that ran on a list gives a tuple for each entry."""
    return [item for items in tuples for item in items]
