"""What goes into a training set, beside its buckets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from ...constraints.value import IF_MISSING, SHOTS, Constraints
from ...errors import InputError
from ...support.options import Options, option, require_choice

DUPLICATE, BLURRED, SMALL = FLAGS = ("duplicate", "blurred", "small")
ALL = "all"


def _some_of(kind: str, choices: Sequence[str], given: object) -> tuple[str, ...] | None:
    """From "a,b", a list or True. The order is that of `choices`, so that two spellings are one setting."""
    if isinstance(given, bool):
        given = [ALL] * given
    if isinstance(given, str):
        given = given.replace(",", " ").lower().split()
    if not isinstance(given, Iterable):
        raise InputError(f"Give each {kind} by name, like {','.join(choices[:2])}, not {given!r}.")
    names = list(given)
    for name in names:
        require_choice(kind, name, (*choices, ALL))
    return tuple(name for name in choices if name in names or ALL in names) or None


@dataclass(frozen=True)
class ContentOptions(Options):
    """What each picture is cropped to. A set keeps these for life."""

    subject: str | None = option(
        None, "Crops each picture around this, like: the dog.", read=Constraints.options()["subject"].read
    )
    shots: tuple[str, ...] | None = option(
        None,
        "A crop for each of these that a picture has the pixels for, like: head,half,full.",
        read=partial(_some_of, "shot", SHOTS),
    )
    if_missing: str = option(
        "crop", "What becomes of a picture without the subject, or with none of the shots.", choices=IF_MISSING
    )


@dataclass(frozen=True)
class CurationOptions(Options):
    """Which crops are left out. These may change from run to run."""

    drop: tuple[str, ...] | None = option(
        None,
        "Leaves out crops with these flags: duplicate, blurred, small, or all.",
        read=partial(_some_of, "flag", FLAGS),
    )
    restore: bool = option(False, "Makes the pictures that you deleted from the set again.")
