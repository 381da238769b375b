"""LAION's aesthetic predictor: a linear head on CLIP that rates a whole picture from 1 to 10."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from ..geometry import Edges, frame
from ..imaging.pixels import size_of, under
from ..imaging.views import WHOLE, View
from ..search.protocols import Analysis, Scorer, Scores
from ..support.downloads import GitHubFile
from ..support.models import Models
from .encoders import Encoder, load_encoder

HEAD_WEIGHTS = GitHubFile(
    repository="LAION-AI/aesthetic-predictor",
    revision="6d122adad522ab246644d9dc1c6d7a3810ee255f",
    name="sa_0_4_vit_b_32_linear.pth",
    local_name="sa_0_4_vit_b_32_linear.pth",
    digest="c7b14cead230694acc7b9447974d3cad78003c72da032e402a303b6c2429e85f",
)


class Aesthetic(Scorer):
    view_side = WHOLE
    is_quick = False
    compares_images = True

    def __init__(self, head_file: bytes, encoder: Encoder) -> None:
        head = torch.load(io.BytesIO(head_file), map_location="cpu", weights_only=True)
        self._weight, self._bias, self._encoder = head["weight"][0].numpy(), float(head["bias"]), encoder

    def predict(self, images: Iterable[torch.Tensor]) -> Scores:
        return self._encoder.embed(images) @ self._weight + self._bias

    def rate(self, views: Sequence[View]) -> Scores:
        return self.predict(view.pixels for view in views)

    def analyse(self, views: Sequence[View]) -> list[AestheticAnalysis]:
        return [AestheticAnalysis(self, view) for view in views]


class AestheticAnalysis(Analysis):
    """Each new box costs a pass through CLIP, so this suits a few candidates, not a dense search."""

    def __init__(self, scorer: Aesthetic, view: View) -> None:
        self._scorer, self._pixels, self.image_size = scorer, view.pixels, view.size
        self._known: dict[tuple[float, ...], float] = {}

    def score(self, boxes: Edges) -> Scores:
        in_view = boxes * frame(size_of(self._pixels)) / frame(self.image_size)
        keys = list(map(tuple, in_view.tolist()))
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            ratings = self._scorer.predict(under(self._pixels, np.array(key)) for key in new)
            self._known.update(zip(new, ratings, strict=True))
        return np.array([self._known[key] for key in keys], dtype=np.float32)


def load_aesthetic(models: Models) -> Aesthetic:
    return Aesthetic(HEAD_WEIGHTS.read(models.folders), load_encoder(models))
