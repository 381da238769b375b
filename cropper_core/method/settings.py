"""All the method's settings as one value, and its presets."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..constraints import require_choice, require_range
from ..loading import Scoring
from .prompts import Wording
from .proposers import Schedule
from .retrieval import MAX_EXAMPLES, RETRIEVALS


@dataclass(frozen=True)
class Method:
    examples: int = 10
    retrieval: str = "similar"
    wording: Wording = field(default_factory=Wording)
    schedule: Schedule = field(default_factory=Schedule)
    scoring: Scoring = field(default_factory=Scoring)
    first_wins: bool = False
    """The first box proposed is the crop, whatever its score, as in the paper's ablations without refinement."""
    unseen: bool = False
    """Copies of the query are left out of the examples, as a benchmark needs."""

    def __post_init__(self) -> None:
        require_range("examples", self.examples, 0, MAX_EXAMPLES, whole=True)
        require_choice("retrieval", self.retrieval, RETRIEVALS)

    def with_settings(self, **settings: Any) -> Method:
        """Takes the settings of the parts too, by their own names."""
        parts = {}
        for name in ("wording", "schedule", "scoring"):
            part = getattr(self, name)
            parts[name] = replace(part, **{x.name: settings.pop(x.name) for x in fields(part) if x.name in settings})
        return replace(self, **parts, **settings)


PRESETS = {"default": Method(), "paper": Method().with_settings(notation="tuples", rounds=10, patience=0)}
