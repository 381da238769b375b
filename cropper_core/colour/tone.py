"""Tone: a small network that has learnt from histograms what dull, dark and hazy photos looked like before."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from .editing import luma
from .steps import Edit, Step

STEP_NAMES = ("black", "white", "exposure", "gamma", "curve", "vibrance")

_SHARES = np.array([0.001, 0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.995, 0.999])
FEATURES = 6 * len(_SHARES)
_HIDDEN = 128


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
        self.layers = layers(1 + len(STEP_NAMES))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The log odds that each picture is flawed and, if it is, the amounts of `STEP_NAMES` that restore it."""
        odds, black, white, exposure, gamma, curve, vibrance = self.layers(features).unbind(dim=1)
        # The black and white points stay outside the picture's own, so that little is clipped.
        black = grey_range(features)[0].clamp_max(0.6) * black.sigmoid()
        least_white = ((_brightest_channel(features) - black) / (1 - black)).clamp(0.2, 1)
        white = 1 - (1 - least_white) * white.sigmoid()
        logarithms = 0.9 * (exposure - 1).sigmoid(), 0.6 * gamma.tanh(), 0.6 * vibrance.tanh()
        exposure, gamma, vibrance = (each.exp() for each in logarithms)
        return odds, torch.stack([black, white, exposure, gamma, 1 + 0.5 * curve.tanh(), vibrance], dim=1)

    def correction(self, sample: Tensor) -> tuple[Edit, float]:
        """The edit that restores `sample`, and the chance that it needs one."""
        odds, amounts = self(describe(sample)[None])
        return tuple(map(Step, STEP_NAMES, amounts[0].tolist())), float(odds.sigmoid())


def _brightest_channel(features: Tensor) -> Tensor:
    """But for half a percent. Skin's red reaches white long before its grey does."""
    return features[..., 2 * len(_SHARES) - 2]
