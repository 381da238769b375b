"""Keeps an edit from burning skin, which is known by its colour alone."""

from __future__ import annotations

from torch import Tensor

from .editing import edited_sample
from .lab import to_lab
from .steps import Edit, Step, scaled

# In CIELAB. Dark and light skin differ in lightness, and hardly in hue.
_HUES, _CHROMAS = (15, 80), (6, 60)
# A thumbnail averages a face's brightest spots away, so this is short of white.
_BURNT = 0.965
# A distant face is only a few of a thumbnail's pixels.
_MOST_BURNT = 0.0003
_RETREATS = (1, 0.8, 0.6, 0.4, 0.2, 0)


def is_skin(colours: Tensor) -> Tensor:
    """Sand and wood pass too, and lose nothing by it."""
    _, a, b = to_lab(colours).unbind(dim=-1)
    hue, chroma = b.atan2(a).rad2deg(), a.hypot(b)
    return (hue > _HUES[0]) & (hue < _HUES[1]) & (chroma > _CHROMAS[0]) & (chroma < _CHROMAS[1])


def burnt_share(before: Tensor, after: Tensor) -> float:
    """The share of a sample that is skin whose red has been driven to white."""
    burnt = (after[:, 0] > _BURNT) & (before[:, 0] <= _BURNT)
    return float(is_skin(before[burnt]).sum()) / len(before)


def sparing_skin(sample: Tensor, edit: Edit) -> Edit:
    """`edit`, with only as much of its push towards white as the skin in `sample` can take."""
    for share in _RETREATS:
        gentler = _gentler(edit, share)
        if burnt_share(sample, edited_sample(sample, gentler)[0]) <= _MOST_BURNT:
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
