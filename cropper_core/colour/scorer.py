"""The colour scorer: a small network that has learnt what distorted photos looked like before."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from .editing import edited_sample, luma
from .lab import distance
from .steps import PAPER_LENGTH, PAPER_STEPS, Edit, Step, scaled

WEIGHTS = Path(__file__).parents[1] / "weights" / "colour.safetensors"
STEP_NAMES = ("black", "white", "gamma", "curve", "saturation")
RANDOM_SEQUENCES = 30

_SHARES = np.array([0.001, 0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.995, 0.999])
FEATURES = 6 * len(_SHARES)
_HIDDEN = 128
_SCORED_PIXELS = 2048
_UNNOTICEABLE = 1.5
# A picture with a narrower range of greys is a flat colour, which is no dulled photo.
_LEAST_RANGE = 0.06


def describe(sample: Tensor) -> Tensor:
    """Quantiles of the sample's grey, brightest and darkest channel, chroma, and two colour differences."""
    red, green, blue = sample.T
    high = torch.maximum(torch.maximum(red, green), blue)
    low = torch.minimum(torch.minimum(red, green), blue)
    planes = torch.stack([luma(sample)[:, 0], high, low, high - low, (red - green + 1) / 2, (blue - green + 1) / 2])
    levels = (planes * 255).round().to(torch.uint8).numpy()
    found = [np.searchsorted(np.bincount(plane).cumsum(), _SHARES * len(plane)) for plane in levels]
    return torch.from_numpy(np.concatenate(found)) / 255


def grey_range(features: Tensor) -> tuple[Tensor, Tensor]:
    """The darkest and the lightest grey, but for half a percent at each end."""
    return features[..., 1], features[..., len(_SHARES) - 2]


def layers(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm1d(FEATURES),
        nn.Linear(FEATURES, _HIDDEN),
        nn.SiLU(),
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.SiLU(),
        nn.Linear(_HIDDEN, outputs),
    )


class Restorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = layers(len(STEP_NAMES))

    def forward(self, features: Tensor) -> Tensor:
        """The amounts of `STEP_NAMES` that bring each picture nearest to its original."""
        black, white, gamma, curve, saturation = self.layers(features).unbind(dim=1)
        # The black and white points stay outside these, so that little is clipped.
        darkest, lightest = grey_range(features)
        black = darkest.clamp_max(0.6) * black.sigmoid()
        least_white = ((lightest - black) / (1 - black)).clamp(0.2, 1)
        white = 1 - (1 - least_white) * white.sigmoid()
        factors = (0.6 * gamma.tanh()).exp(), 1 + 0.5 * curve.tanh(), (0.5 * saturation.tanh()).exp()
        return torch.stack([black, white, *factors], dim=1)


@cache
def _restorer(weights: Path) -> Restorer:
    network = Restorer()
    network.load_state_dict(load_file(weights))
    return network.eval().requires_grad_(False)


class ColourAnalysis:
    """Scores edits of one sample: minus their CIE76 distance from the best, so 0 is the highest."""

    def __init__(self, sample: Tensor, weights: Path = WEIGHTS) -> None:
        features = describe(sample)
        picks = torch.randperm(len(sample), generator=torch.Generator().manual_seed(0))[:_SCORED_PIXELS]
        self._sample = sample[picks]
        spread = float(features[len(_SHARES) - 1] - features[0])
        found = tuple(map(Step, STEP_NAMES, _restorer(weights)(features[None])[0].tolist()))
        found = scaled(found, float(np.clip(spread / _LEAST_RANGE - 1, 0, 1)))
        noticeable = distance(edited_sample(self._sample, found)[0], self._sample) >= _UNNOTICEABLE
        self.best: Edit = found if noticeable else ()
        self._ideal = edited_sample(self._sample, self.best)[0]

    def score(self, edits: Iterable[Edit]) -> list[float]:
        return [-distance(edited_sample(self._sample, edit)[0], self._ideal) for edit in edits]


def best_random_sequence(analysis: ColourAnalysis, random: np.random.Generator) -> Edit:
    """How the paper labels its examples. Each sequence favours some steps, since even draws mostly cancel out."""
    steps = list(PAPER_STEPS.values())
    counts = random.multinomial(PAPER_LENGTH, random.dirichlet([0.5] * len(steps), RANDOM_SEQUENCES))
    edits = [tuple(steps[at] for at in np.repeat(range(len(steps)), row)) for row in counts]
    return edits[int(np.argmax(analysis.score(edits)))]
