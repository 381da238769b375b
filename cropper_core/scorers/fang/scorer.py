"""Steps 2, 4 and 5: the windows, the floor on content, and ranks in place of raw scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from ...constraints.space import CropSpace
from ...geometry import Edges, Size, frame, largest_sides, placed
from ...imaging.views import View
from ...results import Proposal, Round
from ...search.protocols import Analysis, Scorer
from ...support.models import Models
from .. import Scoring
from . import maps
from .cues import Composition, Sums, load_composition, pyramid, simplicity

WINDOWS = 10_000

_RATIOS = (1, 4 / 3, 3 / 2, 16 / 9, 3 / 4, 2 / 3, 9 / 16)
_SCALES = np.linspace(1, 0.6, 9)
# Where nothing reaches the floor, windows must keep this share of the most that any keeps.
_RELAXED_SHARE = 0.9


@lru_cache(maxsize=16)
def windows(image_size: Size, ratio: float | None = None) -> Edges:
    """About `WINDOWS` boxes in shares of the image, on one grid: at `ratio`, or at its own and the common ratios."""
    shapes = [largest_sides(image_size, each) for each in ([ratio] if ratio else [None, *_RATIOS])]
    sides = np.unique((np.array(shapes)[:, None] / image_size * _SCALES[:, None]).reshape(-1, 2).round(6), axis=0)
    strides = np.geomspace(0.005, 0.5, 200)
    counts = np.ceil((1 - sides) / strides[:, None, None]).astype(int) + 1
    boxes = []
    for own, (columns, rows) in zip(sides, counts[np.abs(counts.prod(2).sum(1) - WINDOWS).argmin()], strict=True):
        places = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1).reshape(-1, 2)
        boxes.append(placed(places * (1 - own), own))
    return np.concatenate(boxes)


@dataclass(frozen=True)
class Fang(Scorer):
    """The defaults are the paper's. A 0 leaves that cue out."""

    composition_weight: float = 5
    boundary_weight: float = 1
    floor: float = 0.4
    svr: Composition = field(default_factory=load_composition, repr=False)

    def analyse(self, views: Sequence[View]) -> list[FangAnalysis]:
        return list(map(self._analysed, views))

    def _analysed(self, view: View) -> FangAnalysis:
        lab = maps.lab_planes(view.pixels)
        return FangAnalysis(self, Sums(maps.saliency(lab)), Sums(maps.gradient(lab)), view.size)


def load_fang(models: Models, scoring: Scoring) -> Fang:
    return Fang()


class FangAnalysis(Analysis):
    """Ranks are among the image's own fixed windows, so a box's score doesn't depend on what it is scored with."""

    def __init__(self, fang: Fang, saliency: Sums, gradient: Sums, image_size: Size) -> None:
        self._fang = fang
        self._saliency = saliency
        self._gradient = gradient
        self.image_size = image_size
        composition, boundary, content = self._raw(windows(image_size) * frame(image_size))
        self._references = [np.sort(cue[content >= fang.floor]) for cue in (composition, boundary)]

    def cues(self, boxes: Edges) -> dict[str, NDArray[np.float32]]:
        """From 0 to 1: the share of windows that a box matches or beats in two cues, and the saliency that it keeps."""
        *raw, content = self._raw(boxes)
        composition, boundary = (
            # Between its neighbours' ranks, so that near boxes don't tie.
            np.interp(cue, reference, np.linspace(0, 1, len(reference))).astype(np.float32)
            for cue, reference in zip(raw, self._references, strict=True)
        )
        return {"composition": composition, "boundary": boundary, "content": np.minimum(content, 1)}

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        """From 0 to 1, and 1 less below the floor."""
        cues = self.cues(boxes)
        composition = self._fang.composition_weight * cues["composition"]
        boundary = self._fang.boundary_weight * cues["boundary"]
        ranks = (composition + boundary) / (self._fang.composition_weight + self._fang.boundary_weight)
        return (ranks - (cues["content"] < self._fang.floor)).astype(np.float32)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | None:
        if rounds:
            return None
        boxes = space.project(windows(self.image_size, space.ratio) * frame(self.image_size))
        sides, floor = self._shares(boxes), self._fang.floor
        content = self._saliency.cells(sides[:, ::2], sides[:, 1::2]).flatten().numpy() / self._saliency.total
        if (most := float(content.max())) >= floor:
            return Proposal(boxes[content >= floor])
        relaxed = min(most, _RELAXED_SHARE * most)
        note = f"No allowed crop keeps {floor:.0%} of the saliency, so that floor was lowered to {relaxed:.0%}."
        return Proposal(boxes[content >= relaxed], note=note)

    def _shares(self, boxes: Edges) -> torch.Tensor:
        return torch.from_numpy(boxes / frame(self.image_size)).float()

    def _raw(self, boxes: Edges) -> tuple[NDArray[np.float32], ...]:
        shares = self._shares(boxes)
        features, content = pyramid(self._saliency, shares)
        return self._fang.svr(features).numpy(), simplicity(self._gradient, shares).numpy(), content.numpy()
