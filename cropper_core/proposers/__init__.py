"""A proposer gives candidate boxes, and may read the scores of earlier rounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..geometry import Edges
from ..results import Proposal, Round
from ..space import CropSpace


class Proposer(Protocol):
    def __call__(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        """The next candidates in pixels, or None to stop. They need not meet the constraints."""


def resumed(earlier: Sequence[Proposal], then: Proposer | None = None) -> Proposer:
    """Repeats `earlier`, at no cost, and hands over to `then`."""

    def propose(space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        if len(rounds) < len(earlier):
            return earlier[len(rounds)]
        return then(space, rounds) if then else None

    return propose
