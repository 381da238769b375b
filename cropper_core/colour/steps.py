"""An edit is a sequence of steps, which people read and type as text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ..errors import InputError

MAX_STEPS = 64
NO_STEPS = "none"

# The least amount, the one that changes nothing, and the greatest.
_RANGES = {
    "brightness": (0, 1, 20),
    "contrast": (0, 1, 20),
    "saturation": (0, 1, 20),
    "black": (0, 0, 0.95),
    "white": (0.05, 1, 1),
    "gamma": (0.1, 1, 10),
    "curve": (0.5, 1, 1.5),
    "warmth": (0.5, 1, 2),
    "tint": (0.5, 1, 2),
    "exposure": (0.1, 1, 10),
    "vibrance": (0, 1, 20),
}
_STEP = re.compile(r"([+-])\s*([a-z]+)|([a-z]+)[\s:=]*(\d{0,3}\.?\d{1,20})")
_SEPARATORS = " \t\r\n,;()[]\"'"


class Step(NamedTuple):
    """Brightness, contrast and saturation are factors, as in PIL's ImageEnhance.

    Black and white are the levels, from 0 to 1, that become black and white. A gamma over 1 lightens the mid-tones.
    A curve is the slope of an S-curve at mid-grey: contrast that clips nothing. Exposure and vibrance are brightness
    and saturation that clip nothing. A warmth over 1 goes from blue to amber, and a tint from green to magenta.
    """

    name: str
    amount: float

    def __str__(self) -> str:
        return next((word for word, step in SMALL_STEPS.items() if step == self), f"{self.name} {self.amount:g}")


PAPER_STEPS = {
    "+contrast": Step("contrast", 1.05),
    "-contrast": Step("contrast", 0.95),
    "+saturation": Step("saturation", 1.05),
    "-saturation": Step("saturation", 0.95),
    "+brightness": Step("brightness", 1.03),
    "-brightness": Step("brightness", 0.97),
}
PAPER_LENGTH = 8
SMALL_STEPS = PAPER_STEPS | {
    "+warmth": Step("warmth", 1.05),
    "-warmth": Step("warmth", 0.9524),
    "+tint": Step("tint", 1.05),
    "-tint": Step("tint", 0.9524),
}
"""What a VLM chooses from."""

Edit: TypeAlias = tuple[Step, ...]
EditLike: TypeAlias = str | Iterable[str | Step]


def write_edit(edit: Edit) -> str:
    return ", ".join(map(str, edit)) or NO_STEPS


def parse_edit(given: EditLike) -> Edit:
    """From text like "black 0.04, +contrast", or from a list of steps."""
    text = given if isinstance(given, str) else ", ".join(map(str, given))
    text = (
        unicodedata.normalize("NFKC", text).lower().strip().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    )
    steps: list[Step] = []
    rest = "" if text == NO_STEPS else text
    while rest := rest.lstrip(_SEPARATORS):
        match = _STEP.match(rest)
        step = match and (SMALL_STEPS.get(match[1] + match[2]) if match[1] else Step(match[3], float(match[4])))
        if not match or not step or step.name not in _RANGES:
            raise InputError(
                f"Can't read the steps at {rest[:30]!r}. Write them like '+contrast, gamma 1.2', "
                f"with a decimal point, from: {', '.join(_RANGES)}."
            )
        low, _, high = _RANGES[step.name]
        if not low <= step.amount <= high:
            raise InputError(f"{step.name} must be from {low} to {high}, not {step.amount:g}.")
        if len(steps) == MAX_STEPS:
            raise InputError(f"An edit can have at most {MAX_STEPS} steps.")
        steps.append(step)
        rest = rest[match.end() :]
    return tuple(steps)


def scaled(edit: Edit, strength: float) -> Edit:
    """About `strength` times the change, less the steps that then do nothing. Amounts survive being written."""
    steps = []
    for name, amount in edit:
        low, neutral, high = _RANGES[name]
        amount = 1 - (1 - amount) ** strength if name == "black" else amount**strength
        if (amount := round(min(max(amount, low), high), 4)) != neutral:
            steps.append(Step(name, amount))
    return tuple(steps)
