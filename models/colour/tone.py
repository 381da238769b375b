"""Trains the network that restores tone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.colour.editing import adjusted, sample_of
from cropper_core.colour.lab import to_lab
from cropper_core.colour.tone import STEP_NAMES, Restorer, describe, grey_range

from .distortions import distorted
from .fitting import fit

COPIES = 16
"""Distorted copies of each picture."""
FINISH = 0.5
"""How far a distorted copy's target goes from its original towards the full range of greys."""
GENERATED_WEIGHT = 2.0

_DESCRIBED_PIXELS, _LOSS_PIXELS = 8192, 64
_BATCH, _STEPS = 192, 3000
_FLAW_WEIGHT = 3


def examples(pictures: Sequence[Tensor], copies: int = COPIES) -> tuple[Tensor, Tensor]:
    """Per picture, the original and then its copies: their features, and the same few pixels of each."""
    random, features, pixels = np.random.default_rng(0), [], []
    for picture in pictures:
        sample = sample_of([picture])
        original = sample[random.permutation(len(sample))[:_DESCRIBED_PIXELS]]
        versions = [original, *(distorted(original, random) for _ in range(copies))]
        features.append(torch.stack([describe(version) for version in versions]))
        pixels.append(torch.stack([version[:_LOSS_PIXELS] for version in versions]))
    return torch.stack(features), torch.stack(pixels)


def train_restorer(features: Tensor, pixels: Tensor, is_generated: Tensor) -> Restorer:
    # A flawed photo is to be finished as an editor would: many originals are a little flat.
    darkest, lightest = (grey[:, None, None] for grey in grey_range(features[:, 0]))
    stretched = ((pixels[:, 0] - darkest) / (lightest - darkest).clamp_min(0.3)).clamp(0, 1)
    targets = to_lab(pixels[:, 0].lerp(stretched, FINISH))
    weights = torch.where(is_generated, GENERATED_WEIGHT, 1)
    is_flawed = (torch.arange(2 * _BATCH) >= _BATCH).float()
    torch.manual_seed(0)
    network = Restorer()

    def loss() -> Tensor:
        good = torch.multinomial(weights, _BATCH, replacement=True)
        pictures, copies = torch.randint(len(features), (_BATCH,)), torch.randint(1, features.shape[1], (_BATCH,))
        odds, amounts = network(torch.cat([features[good, 0], features[pictures, copies]]))
        colours = pixels[pictures, copies]
        for name, amount in zip(STEP_NAMES, amounts[_BATCH:].T, strict=True):
            colours = adjusted(colours, name, amount[:, None, None])
        error = ((to_lab(colours) - targets[pictures]).square().sum(dim=2) + 0.01).sqrt().mean()
        return error + _FLAW_WEIGHT * functional.binary_cross_entropy_with_logits(odds, is_flawed)

    fit(network, loss, _STEPS, 4e-3)
    return network
