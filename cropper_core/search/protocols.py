"""The parts of the loop. A scorer analyses an image once, and the analysis then scores any number of boxes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from ..constraints.space import CropSpace
from ..geometry import Edges, Size
from ..imaging.views import VIEW_SIDE, View
from ..results import Proposal, Round
from ..subjects.detections import EMPTY_SCENE, SceneDetections
from ..subjects.penalty import CutPenalty
from ..support.batching import in_groups
from .dense import dense_search
from .rounds import Run

Scores = NDArray[np.float32]


class Proposer(Protocol):
    def __call__(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        """The next candidates in pixels, or None to stop. They need not meet the constraints."""


class Analysis(ABC):
    """What a scorer keeps of one image. Boxes are in pixels of the upright original. Only `score` must be written."""

    image_size: Size
    detections: SceneDetections = EMPTY_SCENE
    """Given by a scorer that `detects`, as is `embedding`."""
    content: Edges | None = None
    """What lies inside the picture's border, if it has one. Crops stay within it."""

    def describe_as(self, other: Analysis) -> None:
        """For an analysis that only scores the boxes of `other` differently."""
        self.image_size, self.detections, self.content = other.image_size, other.detections, other.content

    @abstractmethod
    def score(self, boxes: Edges) -> Scores:
        """One number per box, higher for a better crop."""

    @classmethod
    def score_together(cls, analyses: Sequence[Self], boxes: Sequence[Edges]) -> list[Scores]:
        """What `score` gives for each analysis and its boxes. Worth writing where one call is quicker than many."""
        return [analysis.score(own) for analysis, own in zip(analyses, boxes, strict=True)]

    def composition(self, boxes: Edges) -> Scores:
        """The score, without any preference for the picture's own main subject."""
        return self.score(boxes)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        """The candidates when there is no VLM."""
        return dense_search(space, rounds)

    def cues(self, boxes: Edges) -> dict[str, Scores]:
        """The parts of the score that mean something to a user, by name."""
        return {}

    @property
    def embedding(self) -> NDArray[np.float32]:
        """Of length 1, and alike for pictures that are alike."""
        raise NotImplementedError

    @cached_property
    def penalty(self) -> CutPenalty:
        return CutPenalty(self.detections)

    @cached_property
    def searched_ahead(self) -> dict[Hashable, Run[CropSpace, Analysis]]:
        """Searches that were made in step with other pictures', until they are asked for."""
        return {}


def score_each(analyses: Sequence[Analysis], boxes: Sequence[Edges]) -> list[Scores]:
    """Each analysis's scores of its boxes, in as few calls as there are kinds of analysis."""

    def of_kind(pairs: Sequence[tuple[Analysis, Edges]]) -> list[Scores]:
        # Neighbours are often formats of one picture.
        each_picture = [list(own) for _, own in groupby(pairs, lambda pair: id(pair[0]))]
        scores = type(pairs[0][0]).score_together(
            [own[0][0] for own in each_picture], [np.concatenate([edges for _, edges in own]) for own in each_picture]
        )
        return np.split(np.concatenate(scores), np.cumsum([len(edges) for _, edges in pairs[:-1]], dtype=int))

    return in_groups(of_kind, list(zip(analyses, boxes, strict=True)), lambda pair: type(pair[0]))


class Scorer(ABC):
    """Its attributes declare what it can do."""

    view_side: int = VIEW_SIDE
    """How far a picture may be reduced for it."""
    detects: bool = False
    """Whether it finds heads, figures and text. Only then can a library steer it by itself."""
    is_quick: bool = True
    """Whether it can score the thousands of boxes of a dense search."""
    compares_images: bool = False
    """Whether its scores of two images can be compared."""
    identity: str | None = None
    """Changes whenever its analyses would. With one, what it makes of a library is kept between runs."""

    @property
    def batch_size(self) -> int:
        """How many images are worth analysing at once."""
        return 1

    @abstractmethod
    def analyse(self, views: Sequence[View]) -> Sequence[Analysis]: ...

    def rate(self, views: Sequence[View]) -> Scores:
        """A score for each image as a whole."""
        wholes = (each.score(np.array([[0, 0, *each.image_size]])) for each in self.analyse(views))
        return np.concatenate(list(wholes))


def resumed(earlier: Sequence[Proposal], then: Proposer | None = None) -> Proposer:
    """Repeats `earlier`, at no cost, and hands over to `then`."""

    def propose(space: CropSpace, rounds: Sequence[Round]) -> Proposal | Edges | None:
        if len(rounds) < len(earlier):
            return earlier[len(rounds)]
        return then(space, rounds) if then else None

    return propose
