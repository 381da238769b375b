"""A scorer looks at an image once, then scores any number of boxes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from ..geometry import Edges, Size
from ..things import Things

if TYPE_CHECKING:
    import torch

    from ..results import Proposal, Round
    from ..space import CropSpace


class Look(Protocol):
    """What a scorer remembers of one image. All boxes are in that image's pixels."""

    @property
    def image_size(self) -> Size: ...

    @property
    def things(self) -> Things:
        """The heads, figures and text in the image, if the scorer finds such things."""

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        """One number per box, higher for a better crop."""


class Explains(ABC):
    """A look whose score has parts that mean something to a user."""

    @abstractmethod
    def cues(self, boxes: Edges) -> dict[str, NDArray[np.float32]]: ...


class Proposes(ABC):
    """A look that has candidates of its own, in place of the plain dense search's."""

    @abstractmethod
    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None: ...


class Scorer(Protocol):
    def look(self, pixels: torch.Tensor, size: Size | None = None) -> Look:
        """`size` is the original's, where `pixels` are a reduced copy."""
