"""The ways in which a good picture's colour goes wrong. None makes it more vivid, so vivid pictures are left alone."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from cropper_core.colour.editing import adjusted, edited_sample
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
