"""Loads each model once per device, and names the scorers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from .constraints import require_choice, require_range
from .encoders import DEFAULT_ENCODER, Encoder
from .errors import InputError
from .geometry import frame
from .images import size_of
from .scorers import Scorer
from .scorers.aesthetic import HEAD_WEIGHTS, Aesthetic
from .scorers.blend import Blend
from .scorers.fang.scorer import Fang
from .scorers.ranker import Ranker
from .versions import ALWAYS_NEEDED, require_recent

Device = str | torch.device
Manager = Callable[[torch.nn.Module], None]

SCORERS = ("ranker", "laion", "blend", "fang", "fast")

# Among the crops of one photo, the ranker's scores spread about this many times as widely as LAION's.
_LAION_GAIN = 2.3
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Scoring:
    """Which scorer to use."""

    scorer: str = "ranker"
    laion_weight: float = 0.5
    """LAION's share of a blend."""

    def __post_init__(self) -> None:
        require_choice("scorer", self.scorer, SCORERS)
        require_range("laion_weight", self.laion_weight, 0, 1)


@dataclass(frozen=True)
class Models:
    device: torch.device
    folders: tuple[str, ...] = ()
    """Searched for stock weights before anything is downloaded."""
    manage: Manager | None = None
    """A host's way to put a large model on `device`. The host may take it off again, and then it runs on the CPU."""

    @classmethod
    def on(cls, device: Device | None = None, folders: Iterable[str] = (), manage: Manager | None = None) -> Models:
        """`device` defaults to CUDA, then MPS, then the CPU."""
        for package in ALWAYS_NEEDED:
            require_recent(package)
        if device is None:
            device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            return cls(torch.empty(0, device=device).device, tuple(folders), manage)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"Can't use the device {device!r}: {str(error).splitlines()[0]}") from error

    def ranker(self, name: str = "best") -> Ranker:
        if self.manage is None:
            return _ranker(name, self.device, self.folders)
        ranker = _ranker(name, _CPU, self.folders)
        self.manage(ranker.backbone)
        return ranker

    def encoder(self, name: str = DEFAULT_ENCODER) -> Encoder:
        if self.manage is None:
            return _encoder(name, self.device, self.folders)
        encoder = _encoder(name, _CPU, self.folders)
        self.manage(encoder.tower)
        return encoder

    def aesthetic(self) -> Aesthetic:
        return Aesthetic(HEAD_WEIGHTS.read(self.folders), self.encoder())

    def scorer(self, scoring: Scoring) -> Scorer:
        if scoring.scorer in ("ranker", "fast"):
            return self.ranker("fast" if scoring.scorer == "fast" else "best")
        if scoring.scorer == "fang":
            return Fang()
        share = scoring.laion_weight
        # The ranker comes along at no weight, since it finds the heads that the constraints protect.
        weights = (0.0, 1.0) if scoring.scorer == "laion" else (1 - share, share * _LAION_GAIN)
        return Blend((self.ranker(), self.aesthetic()), weights)

    def rate(self, images: Sequence[torch.Tensor], scoring: Scoring) -> NDArray[np.float32]:
        """A score for each image as a whole."""
        if scoring.scorer == "laion":
            return self.aesthetic().rate(images)
        scorer = self.scorer(scoring)
        return np.concatenate(
            [scorer.look(pixels).score(frame(size_of(pixels))[None] * [0, 0, 1, 1]) for pixels in images]
        )


_ranker = cache(Ranker.load)
_encoder = lru_cache(maxsize=2)(Encoder.load)
