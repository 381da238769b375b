"""Keeps an edit from burning highlights, and above all skin, which is known by its colour alone."""

from __future__ import annotations

from torch import Tensor

from .editing import edited_sample, highest
from .lab import to_lab
from .steps import Edit, Step, scaled

# In CIELAB. Dark and light skin differ in lightness, and hardly in hue.
_HUES, _CHROMAS = (15, 80), (6, 60)
# A thumbnail averages a face's brightest spots away, so these are short of white.
_BURNT_SKIN, _BURNT_HIGHLIGHT = 0.965, 0.98
# Shares of the picture. A distant face is only a few of a thumbnail's pixels.
_MOST_SKIN, _MOST_HIGHLIGHTS = 0.0003, 0.005
_RETREATS = (1, 0.9, 0.8, 0.6, 0.4, 0.2, 0)


def is_skin(colours: Tensor) -> Tensor:
    """Sand and wood pass too, and lose nothing by it."""
    _, a, b = to_lab(colours).unbind(dim=-1)
    hue, chroma = b.atan2(a).rad2deg(), a.hypot(b)
    return (hue > _HUES[0]) & (hue < _HUES[1]) & (chroma > _CHROMAS[0]) & (chroma < _CHROMAS[1])


def burnt_skin(before: Tensor, after: Tensor) -> float:
    """The share of a sample that is skin whose red has been driven to white."""
    burnt = (after[:, 0] > _BURNT_SKIN) & (before[:, 0] <= _BURNT_SKIN)
    return float(is_skin(before[burnt]).sum()) / len(before)


def _burnt_highlights(before: Tensor, after: Tensor) -> float:
    burnt = (highest(after) > _BURNT_HIGHLIGHT) & (highest(before) <= _BURNT_HIGHLIGHT)
    return float(burnt.float().mean())


def without_burning(sample: Tensor, edit: Edit) -> Edit:
    """`edit`, with only as much of its push towards white as `sample` can take."""
    for share in _RETREATS:
        gentler = _gentler(edit, share)
        result = edited_sample(sample, gentler)[0]
        if burnt_skin(sample, result) <= _MOST_SKIN and _burnt_highlights(sample, result) <= _MOST_HIGHLIGHTS:
            break
    return gentler


def _gentler(edit: Edit, share: float) -> Edit:
    """The light that `white` gives up goes to `exposure`, which clips nothing."""
    amounts = {"black": 0.0, "white": 1.0, "exposure": 1.0} | dict(edit)
    amounts["exposure"] /= amounts["white"] ** (1 - share)
    amounts["white"] **= share
    if amounts.get("curve", 1) > 1:
        amounts["curve"] **= (1 + share) / 2
    return scaled(tuple(map(Step._make, amounts.items())), 1)
