"""The ways in which a good picture's colour goes wrong. None makes it more vivid, so vivid pictures are left alone."""

from __future__ import annotations

from math import pi

import numpy as np
import torch
from torch import Tensor

from cropper_core.colour.editing import adjusted, edited_sample, keeping_grey_level, luma
from cropper_core.colour.steps import Step


def dulled(sample: Tensor, random: np.random.Generator, low: float = 0.65, high: float = 1.0) -> Tensor:
    names = random.permutation(["contrast", "saturation", "brightness"]).tolist()
    return edited_sample(sample, tuple(Step(name, random.uniform(low, high)) for name in names))[0]


def undeveloped(sample: Tensor, random: np.random.Generator) -> Tensor:
    """As from a raw file with no tone curve: flat, dark, pale, and a little off in its white balance."""
    without_curve = 0.5 - torch.sin(torch.asin(1 - 2 * sample) / 3)
    sample = sample.lerp(without_curve, random.uniform(0.2, 1))
    sample = adjusted(sample, "gamma", random.uniform(0.6, 1.1))
    sample = adjusted(sample, "saturation", random.uniform(0.7, 1))
    gains = random.uniform(0.55, 1.1) * random.normal(1, 0.03, 3)
    return (sample * torch.from_numpy(gains).float()).clamp(0, 1)


def hazy(sample: Tensor, random: np.random.Generator) -> Tensor:
    veil = torch.full_like(sample, random.uniform(0.6, 1))
    return adjusted(sample.lerp(veil, random.uniform(0.05, 0.4)), "saturation", random.uniform(0.8, 1))


def underexposed(sample: Tensor, random: np.random.Generator) -> Tensor:
    return sample * random.uniform(0.35, 0.95)


def distorted(sample: Tensor, random: np.random.Generator) -> Tensor:
    kind = random.choice(4, p=[0.35, 0.4, 0.13, 0.12])
    return (dulled, undeveloped, hazy, underexposed)[kind](sample, random)


def random_casts(count: int) -> Tensor:
    """[count, 2]: logarithms of warmth and tint. Most are about warm, cool or green, and a few magenta."""
    kinds = torch.multinomial(torch.tensor([0.36, 0.32, 0.26, 0.06]), count, replacement=True)
    angles = torch.tensor([0, pi, -pi / 2, pi / 2])[kinds] + 0.45 * torch.randn(count)
    return torch.stack([angles.cos(), angles.sin()], dim=1) * _between(0.08, 0.28, count, 1)


def under_light(pictures: Tensor, casts: Tensor) -> Tensor:
    """[B, H, W, 3] with `casts`. Some clip and some don't, or the network would learn only to look for clipping."""
    warmth, tint = casts.T
    gains = keeping_grey_level(torch.stack([warmth, -tint, -warmth], dim=1).exp())[:, None, None]
    gains = gains / gains.amax(dim=3, keepdim=True) ** _each(-0.5, 1.3, pictures).clamp_max(1)
    # Gains on linear light, seen through sRGB's curve, turn about a point a little below black.
    toe = 0.055 * _each(-0.5, 1.5, pictures).clamp(0, 1)
    return ((pictures + toe) * gains - toe).clamp(0, 1)


def varied_in_tone(pictures: Tensor) -> Tensor:
    """A cast must be found in a dull, hazy or dark picture too, and not be found only because it is one."""
    varied = adjusted(pictures, "saturation", _each(0.7, 1.2, pictures))
    varied = adjusted(varied, "contrast", _each(0.6, 1, pictures), _each(0.3, 0.8, pictures))
    return _some(0.3, varied * _each(0.5, 1, pictures), pictures)


def graded(pictures: Tensor) -> Tensor:
    """Some get colour that was meant: a toned monochrome such as sepia, or cool shadows with warm lights."""
    grey = luma(pictures)
    amber = torch.tensor([1.0, 0.0, -1.2]) + 0.25 * torch.randn(len(pictures), 1, 1, 3)
    toned = grey + amber * grey * (1 - grey).sqrt() * _each(-0.15, 0.45, pictures)
    split = pictures + amber * (grey - _each(0.3, 0.6, pictures)) * grey * (1 - grey) * _each(0.5, 2, pictures)
    return _some(0.04, toned, _some(0.1, split, pictures)).clamp(0, 1)


def _between(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def _each(low: float, high: float, pictures: Tensor) -> Tensor:
    return _between(low, high, len(pictures), 1, 1, 1)


def _some(share: float, changed: Tensor, pictures: Tensor) -> Tensor:
    return torch.where(_each(0, 1, pictures) < share, changed, pictures)
