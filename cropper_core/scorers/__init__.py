"""A scorer looks at an image once, then scores any number of boxes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..geometry import Edges, Size

if TYPE_CHECKING:
    import torch


class Look(Protocol):
    """What a scorer remembers of one image. All boxes are in that image's pixels."""

    @property
    def image_size(self) -> Size: ...

    @property
    def heads(self) -> Edges:
        """The heads in the image, surest first. A scorer that finds none gives shape [0, 4]."""

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        """One number per box, higher for a better crop."""


@runtime_checkable
class Explains(Protocol):
    """A look whose score has parts that mean something to a user."""

    def cues(self, boxes: Edges) -> dict[str, NDArray[np.float32]]: ...


class Scorer(Protocol):
    def look(self, pixels: torch.Tensor) -> Look: ...
