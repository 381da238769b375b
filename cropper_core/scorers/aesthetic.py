"""LAION's aesthetic predictor: a linear head on CLIP that rates a whole picture from 1 to 10."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from ..downloads import GitHubFile
from ..encoders import Encoder
from ..geometry import Edges, Size, frame
from ..images import size_of, under
from ..things import NO_THINGS, Things

HEAD_WEIGHTS = GitHubFile(
    repository="LAION-AI/aesthetic-predictor",
    revision="6d122adad522ab246644d9dc1c6d7a3810ee255f",
    name="sa_0_4_vit_b_32_linear.pth",
    local_name="sa_0_4_vit_b_32_linear.pth",
    digest="c7b14cead230694acc7b9447974d3cad78003c72da032e402a303b6c2429e85f",
)


class Aesthetic:
    def __init__(self, head_file: bytes, encoder: Encoder) -> None:
        head = torch.load(io.BytesIO(head_file), map_location="cpu", weights_only=True)
        self._weight, self._bias, self._encoder = head["weight"][0].numpy(), float(head["bias"]), encoder

    def rate(self, images: Iterable[torch.Tensor]) -> NDArray[np.float32]:
        return self._encoder.embed(images) @ self._weight + self._bias

    def look(self, pixels: torch.Tensor, size: Size | None = None) -> AestheticLook:
        return AestheticLook(self, pixels, size or size_of(pixels))


@dataclass(frozen=True, eq=False)
class AestheticLook:
    """Each new box costs a pass through CLIP, so this suits a few candidates, not a dense search."""

    scorer: Aesthetic
    pixels: torch.Tensor
    image_size: Size
    things: Things = NO_THINGS
    _known: dict[tuple[float, ...], float] = field(default_factory=dict)

    def score(self, boxes: Edges) -> NDArray[np.float32]:
        keys = list(map(tuple, (boxes * frame(size_of(self.pixels)) / frame(self.image_size)).tolist()))
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            self._known.update(
                zip(new, self.scorer.rate(under(self.pixels, np.array(key)) for key in new), strict=True)
            )
        return np.array([self._known[key] for key in keys], dtype=np.float32)
