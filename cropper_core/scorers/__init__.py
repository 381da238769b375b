"""The scorers by name. Each is imported when it is first used, so that this table costs the command's help nothing."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from ..support.options import Options, option

if TYPE_CHECKING:
    from ..search.protocols import Scorer
    from ..support.models import Models

SCORERS = {
    "ranker": ("ranker.scorer", "load_best"),
    "laion": ("blend", "load_laion"),
    "blend": ("blend", "load_blend"),
    "fang": ("fang.scorer", "load_fang"),
    "fast": ("ranker.scorer", "load_fast"),
}
"""A module of this package, and its function from `Models` and `Scoring` to a `Scorer`."""


@dataclass(frozen=True)
class Scoring(Options):
    scorer: str = option("ranker", "What scores the crops.", choices=SCORERS)
    laion_weight: float = option(0.5, "LAION's share of a blend.", limits=(0, 1))

    def load(self, models: Models) -> Scorer:
        module, function = SCORERS[self.scorer]
        return getattr(import_module(f".{module}", __package__), function)(models, self)
