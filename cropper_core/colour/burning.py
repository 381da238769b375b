"""Keeps an edit from burning highlights, and above all skin, which is known by its colour alone."""

from __future__ import annotations

from bisect import bisect

from torch import Tensor

from .editing import edited_sample, highest
from .lab import to_lab
from .steps import Edit, Step, scaled

# In CIELAB. Dark and light skin differ in lightness, and hardly in hue.
_HUES, _CHROMAS = (15, 80), (6, 60)
# A thumbnail averages a face's brightest spots away, so these are short of white.
_BURNT_SKIN, _BURNT_HIGHLIGHT = 0.96, 0.97
# Shares of the picture. A distant face is only a few of a thumbnail's pixels.
_MOST_SKIN, _MOST_HIGHLIGHTS = 0.0003, 0.005
_NOTCHES = 64


def is_skin(colours: Tensor) -> Tensor:
    """Sand and wood pass too, and lose nothing by it."""
    _, a, b = to_lab(colours).unbind(dim=-1)
    hue, chroma = b.atan2(a).rad2deg(), a.hypot(b)
    return (hue > _HUES[0]) & (hue < _HUES[1]) & (chroma > _CHROMAS[0]) & (chroma < _CHROMAS[1])


def burnt_skin(before: Tensor, after: Tensor) -> int:
    """How many of a sample's colours are skin whose red has been driven to white."""
    burnt = (after[:, 0] > _BURNT_SKIN) & (before[:, 0] <= _BURNT_SKIN)
    return int(is_skin(before[burnt]).sum())


def without_burning(sample: Tensor, edit: Edit) -> Edit:
    """`edit`, with only as much of its push towards white as `sample` can take."""
    at_risk = sample[highest(edited_sample(sample, edit)[0])[:, 0] > _BURNT_SKIN]

    def burns(share: float) -> bool:
        result = edited_sample(at_risk, _gentler(edit, share))[0]
        skin, highlights = burnt_skin(at_risk, result), _burnt_highlights(at_risk, result)
        return skin > _MOST_SKIN * len(sample) or highlights > _MOST_HIGHLIGHTS * len(sample)

    if not len(at_risk) or not burns(1):
        return edit
    safe_notches = bisect(range(1, _NOTCHES), False, key=lambda notch: burns(notch / _NOTCHES))
    return _gentler(edit, safe_notches / _NOTCHES)


def _burnt_highlights(before: Tensor, after: Tensor) -> int:
    return int(((highest(after) > _BURNT_HIGHLIGHT) & (highest(before) <= _BURNT_HIGHLIGHT)).sum())


def _gentler(edit: Edit, share: float) -> Edit:
    """The light that `white` gives up goes to `exposure`, which clips nothing."""
    amounts = {"black": 0.0, "white": 1.0, "exposure": 1.0} | dict(edit)
    amounts["exposure"] /= amounts["white"] ** (1 - share)
    amounts["white"] **= share
    if amounts.get("curve", 1) > 1:
        amounts["curve"] **= (1 + share) / 2
    return scaled(tuple(map(Step._make, amounts.items())), 1)
