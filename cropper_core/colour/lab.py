"""CIELAB, in which distances are about as people see them."""

from __future__ import annotations

import torch
from torch import Tensor

# sRGB to XYZ, each row divided by the D65 white.
_TO_XYZ = ((0.433953, 0.376219, 0.189828), (0.212671, 0.715160, 0.072169), (0.017758, 0.109477, 0.872765))
_TO_LAB = ((0.0, 116.0, 0.0), (500.0, -500.0, 0.0), (0.0, 200.0, -200.0))
_KNEE = 0.008856


def to_lab(colours: Tensor) -> Tensor:
    """From sRGB as [..., 3] floats from 0 to 1."""
    linear = torch.where(colours > 0.04045, ((colours + 0.055) / 1.055) ** 2.4, colours / 12.92)
    xyz = linear @ colours.new_tensor(_TO_XYZ).T
    bent = torch.where(xyz > _KNEE, xyz.clamp_min(_KNEE) ** (1 / 3), 7.787 * xyz + 16 / 116)
    return bent @ colours.new_tensor(_TO_LAB).T - colours.new_tensor([16, 0, 0])


def distance(first: Tensor, second: Tensor) -> float:
    """The mean CIE76 distance between two sRGB pictures. About 2 is just noticeable."""
    return float((to_lab(first) - to_lab(second)).norm(dim=-1).mean())
