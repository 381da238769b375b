"""The measures of a face, which a shot is framed by."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..geometry import Edges


class Face(NamedTuple):
    """Positions are in the picture's pixels, and lie outside it where its edge cuts the head."""

    left: float
    right: float
    top: float
    """Of the head, with its hair or hat."""
    hairline: float
    eyes: float
    chin: float
    facing: float
    """From -1, towards the picture's left, to 1."""
    person: float
    """The probability that this is the face of a person or a human-like character. If not, the rest means little."""

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.chin - self.hairline

    @property
    def edges(self) -> Edges:
        return np.array([self.left, self.hairline, self.right, self.chin])
