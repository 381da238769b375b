"""Trains the network that finds colour casts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.colour.balance import SIDE, Balancer, patch_features
from cropper_core.colour.lab import to_lab
from cropper_core.imaging.thumbnails import thumbnail

from .distortions import graded, random_casts, under_light, varied_in_tone
from .fitting import fit

VIEWS = 4
"""Of each picture: the whole, and parts that stand for close-ups."""
GENERATED_WEIGHT = 2.0
"""A generated picture's colour was asked for, so it is shown more often as it is, and less often with a cast."""
MOODY_WEIGHT = 3.0
"""As is a picture with a strong colour of its own, such as a sunset."""

_MOODY_CHROMAS = (6, 20)
_BATCH, _STEPS, _PATCHES = 24, 7000, 110
_CAST_WEIGHT = 15


def views_of(pixels: Tensor, random: np.random.Generator) -> Tensor:
    views = [pixels]
    for _ in range(VIEWS - 1):
        height, width = (pixels.shape[:2] * random.uniform(0.5, 0.9, 2)).astype(int)
        top, left = random.integers(len(pixels) - height), random.integers(pixels.shape[1] - width)
        views.append(pixels[top : top + height, left : left + width])
    return torch.stack([(255 * thumbnail(view, (SIDE, SIDE))).round().byte() for view in views])


def train_balancer(pictures: Sequence[Tensor], is_generated: Tensor) -> Balancer:
    random = np.random.default_rng(0)
    views = torch.stack([views_of(pixels, random) for pixels in pictures])
    chromas = to_lab(views[:, 0] / 255)[..., 1:].mean(dim=(1, 2)).norm(dim=1)
    moodiness = torch.from_numpy(np.interp(chromas, _MOODY_CHROMAS, (1, MOODY_WEIGHT)))
    meant = moodiness * torch.where(is_generated, GENERATED_WEIGHT, 1)
    has_cast = (torch.arange(2 * _BATCH) >= _BATCH).float()
    torch.manual_seed(0)
    network = Balancer()

    def drawn(weights: Tensor) -> Tensor:
        return views[torch.multinomial(weights, _BATCH, replacement=True), torch.randint(VIEWS, (_BATCH,))] / 255

    def loss() -> Tensor:
        casts = random_casts(_BATCH)
        as_meant = varied_in_tone(graded(drawn(meant)))
        good = drawn(meant.rsqrt())
        # Haze takes the light's colour, but dulling afterwards leaves the blacks grey.
        is_hazy = random.random() < 0.6
        spoilt = under_light(varied_in_tone(good), casts) if is_hazy else varied_in_tone(under_light(good, casts))
        patches = patch_features(torch.cat([as_meant, spoilt]))
        odds, amounts = network(patches[:, torch.randperm(patches.shape[1])[:_PATCHES]])
        error = (amounts[_BATCH:] + casts).norm(dim=1).mean()
        return functional.binary_cross_entropy_with_logits(odds, has_cast) + _CAST_WEIGHT * error

    fit(network, loss, _STEPS, 8e-3)
    return network
