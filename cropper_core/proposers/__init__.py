"""A proposer gives candidate boxes, and may read the scores of earlier rounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..geometry import Edges
from ..results import Round
from ..space import CropSpace


class Proposer(Protocol):
    def __call__(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        """The next candidates in pixels, or None to stop. They need not meet the constraints."""
