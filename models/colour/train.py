"""Trains the colour scorer: python -m models.colour.train DATA"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import tqdm

from cropper_core.colour.editing import adjusted, sample_of
from cropper_core.colour.lab import to_lab
from cropper_core.colour.scorer import STEP_NAMES, WEIGHTS, Restorer, describe, grey_range
from cropper_core.imaging.pixels import as_pixels
from cropper_core.library.folder import STARTER

from ..photos import training_samples
from .distortions import distorted

COPIES = 16
"""Distorted copies of each photo."""
UNTOUCHED_SHARE = 0.15
FINISH = 0.5
"""How far a distorted copy's target goes from its original towards the full range of greys."""
STARTER_REPEATS = 3
"""The starter's pictures are the only generated ones, so they count more."""

_LOSS_PIXELS = 96
_BATCH, _STEPS = 256, 3000


def examples(data: Path, copies: int = COPIES) -> dict[str, Tensor]:
    """Per picture, the original and then its copies: their features, and the same few pixels of each."""
    paths = [sample.path for sample in training_samples(data)[0]]
    paths += sorted(STARTER.glob("thumbnails/*.jpg")) * STARTER_REPEATS
    random, features, pixels = np.random.default_rng(0), [], []
    for path in tqdm(paths, desc="distorting", mininterval=10):
        original = sample_of([as_pixels(path)])
        versions = [original, *(distorted(original, random) for _ in range(copies))]
        picks = random.choice(len(original), _LOSS_PIXELS)
        features.append(torch.stack([describe(version) for version in versions]))
        pixels.append(torch.stack([version[picks] for version in versions]))
    return {"features": torch.stack(features), "pixels": torch.stack(pixels)}


def fit(network: nn.Module, features: Tensor, loss: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
    """`loss` takes the network's outputs, and the numbers of their pictures and copies."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=_STEPS)
    for _ in range(_STEPS):
        pictures = torch.randint(len(features), (_BATCH,))
        copies = torch.randint(1, features.shape[1], (_BATCH,)) * (torch.rand(_BATCH) > UNTOUCHED_SHARE)
        optimiser.zero_grad()
        loss(network(features[pictures, copies]), pictures, copies).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    network.eval()


def train(features: Tensor, pixels: Tensor) -> Restorer:
    # A good photo is to be left alone, but a flawed one finished as an editor would: many originals are a little flat.
    darkest, lightest = (grey[:, None, None] for grey in grey_range(features[:, 0]))
    stretched = ((pixels[:, 0] - darkest) / (lightest - darkest).clamp_min(0.3)).clamp(0, 1)
    targets = to_lab(torch.stack([pixels[:, 0], pixels[:, 0].lerp(stretched, FINISH)], dim=1))

    def loss(amounts: Tensor, pictures: Tensor, copies: Tensor) -> Tensor:
        colours = pixels[pictures, copies]
        for name, amount in zip(STEP_NAMES, amounts.T, strict=True):
            colours = adjusted(colours, name, amount[:, None, None])
        return ((to_lab(colours) - targets[pictures, copies.sign()]).square().sum(dim=2) + 0.01).sqrt().mean()

    torch.manual_seed(0)
    network = Restorer()
    fit(network, features, loss)
    return network


if __name__ == "__main__":
    save_file(train(**examples(Path(sys.argv[1]))).state_dict(), WEIGHTS)
