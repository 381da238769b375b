"""The colour scorer: finds a picture's best edit, and scores any other by its distance from that."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from .balance import Balancer
from .burning import burnt_skin, without_burning
from .editing import edited_sample, luma, photos_in, sample_of
from .lab import distance
from .steps import PAPER_LENGTH, PAPER_STEPS, Edit, scaled
from .tone import Restorer

WEIGHTS = Path(__file__).parents[1] / "weights" / "colour.safetensors"
RANDOM_SEQUENCES = 30

# Between these chances that a picture needs it, a correction goes from none to all.
_CAST_CHANCES = (0.65, 0.88)
_FLAW_CHANCES = (0.35, 0.7)
_SCORED_PIXELS = 2048
_UNNOTICEABLE = 1.5
# A picture with a narrower range of greys is a flat colour, which is no dulled photo.
_LEAST_RANGE = 0.06
# Burning skin over a twentieth of the picture costs as much as missing its colour by 1.
_BURN_COST = 20


class ColourModel(nn.Module):
    """Everything in the weights file."""

    def __init__(self) -> None:
        super().__init__()
        self.balancer, self.restorer = Balancer(), Restorer()


@cache
def _model(weights: Path) -> ColourModel:
    model = ColourModel()
    model.load_state_dict(load_file(weights))
    return model.eval().requires_grad_(False)


class ColourAnalysis:
    """Scores edits of `images` together: minus their CIE76 distance from the best, less a cost for burnt skin."""

    def __init__(self, images: Sequence[Tensor], weights: Path = WEIGHTS) -> None:
        photos = photos_in(images)
        sample = sample_of(photos)
        picks = torch.randperm(len(sample), generator=torch.Generator().manual_seed(0))[:_SCORED_PIXELS]
        self._sample = sample[picks]
        found = _restoring_edit(_model(weights), photos, sample)
        noticeable = distance(edited_sample(self._sample, found)[0], self._sample) >= _UNNOTICEABLE
        self.best: Edit = found if noticeable else ()
        self._ideal = edited_sample(self._sample, self.best)[0]

    def score(self, edits: Iterable[Edit]) -> list[float]:
        return [-self._cost(edited_sample(self._sample, edit)[0]) for edit in edits]

    def _cost(self, result: Tensor) -> float:
        return distance(result, self._ideal) + _BURN_COST * burnt_skin(self._ideal, result) / len(result)


def _restoring_edit(model: ColourModel, photos: Sequence[Tensor], sample: Tensor) -> Edit:
    darkest, lightest = np.quantile(luma(sample).numpy(), (0.001, 0.999))
    variety = _ramp(lightest - darkest, (_LEAST_RANGE, 2 * _LEAST_RANGE))
    balance, chance = model.balancer.correction(photos)
    balance = scaled(balance, variety * _ramp(chance, _CAST_CHANCES))
    balanced = edited_sample(sample, balance)[0]
    tone, chance = model.restorer.correction(balanced)
    tone = scaled(tone, variety * _ramp(chance, _FLAW_CHANCES))
    return balance + without_burning(balanced, tone)


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))


def best_random_sequence(analysis: ColourAnalysis, random: np.random.Generator) -> Edit:
    """How the paper labels its examples. Each sequence favours some steps, since even draws mostly cancel out."""
    steps = list(PAPER_STEPS.values())
    counts = random.multinomial(PAPER_LENGTH, random.dirichlet([0.5] * len(steps), RANDOM_SEQUENCES))
    edits = [tuple(steps[at] for at in np.repeat(range(len(steps)), row)) for row in counts]
    return edits[int(np.argmax(analysis.score(edits)))]
