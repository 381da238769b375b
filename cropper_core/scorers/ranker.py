"""The learned crop ranker: one look at the image, then any number of boxes as a batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from math import log
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ..errors import ModelError
from ..geometry import Edges, Size, frame
from ..images import size_of, thumbnail
from ..memory import in_batches
from ..proposers.dense import dense_search
from ..results import Round
from ..space import CropSpace
from ..things import Things
from . import Proposes
from .backbone import STOCK_WEIGHTS, Backbone
from .finder import Finder, Sightings, mirrored_boxes, things_in
from .network import CompositionNet, Reduction, Scene, score_of
from .small_backbone import SmallBackbone

WEIGHTS = {
    name: Path(__file__).parents[1] / "weights" / f"{file}.safetensors"
    for name, file in (("best", "ranker"), ("fast", "fast"))
}

_BOXES_AT_ONCE = 4096
_IMAGES_AT_ONCE = {"cpu": 4, "cuda": 128}


class TrainedLayers(nn.Module):
    """Everything in a shipped weights file. The engines differ only in what makes the cells, and in width."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.reduction: nn.Module = Reduction() if name == "best" else nn.Identity()
        self.backbone = None if name == "best" else SmallBackbone()
        self.composition = CompositionNet(*((128, 20, 160) if name == "best" else (64, 10, 64)))
        self.finder = Finder(192 if name == "best" else 48)


@dataclass(frozen=True, eq=False)
class RankerLook(Proposes):
    net: CompositionNet
    scene: Scene
    """Of the image and, in the engine best, of its mirror image."""
    cells: Tensor
    things: Things
    image_size: Size

    @cached_property
    def summary(self) -> NDArray[np.float32]:
        """Of length 1, and alike for pictures that are alike."""
        return functional.normalize(self.cells.mean(dim=0), dim=0).cpu().numpy()

    @property
    def both_ways(self) -> bool:
        return len(self.scene.maps) == 2

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return dense_search(space, rounds, brief=not self.both_ways)

    @torch.inference_mode()
    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares: Any = (boxes / frame(self.image_size)).astype(np.float32)
        return np.concatenate(in_batches(self._score, shares, _BOXES_AT_ONCE) or [np.empty(0, np.float32)])

    def _score(self, shares: Any) -> NDArray[np.float32]:
        boxes = torch.from_numpy(shares).to(self.scene.maps.device)[None]
        if self.both_ways:
            boxes = torch.cat([boxes, mirrored_boxes(boxes)])
        return score_of(self.net(self.scene, boxes)).mean(dim=0).cpu().numpy() - self.things.harm(shares)


class Ranker(nn.Module):
    def __init__(self, backbone: Backbone | SmallBackbone, layers: TrainedLayers, both_ways: bool) -> None:
        """`both_ways` also looks at the mirror image, which ranks better, and makes left and right count alike."""
        super().__init__()
        self.backbone, self.layers, self.both_ways = backbone, layers, both_ways

    @classmethod
    def load(cls, name: str, device: torch.device, folders: Iterable[str] = (), weights: Path | None = None) -> Ranker:
        layers = TrainedLayers(name)
        layers.load_state_dict(load_file(weights or WEIGHTS[name]))
        backbone, layers.backbone = layers.backbone or _stock_backbone(folders), None
        ranker = cls(backbone, layers, name == "best").eval().requires_grad_(False)
        return ranker.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def _device(self) -> torch.device:
        return next(self.backbone.parameters()).device

    @property
    def at_once(self) -> int:
        return _IMAGES_AT_ONCE.get(self._device.type, 16)

    def look(self, pixels: Tensor, size: Size | None = None) -> RankerLook:
        return self.looks([(pixels, size or size_of(pixels))])[0]

    def looks(self, images: Sequence[tuple[Tensor, Size]]) -> list[RankerLook]:
        """As `look` for each, in batches."""
        return [look for looks in in_batches(self._looks, images, self.at_once) for look in looks]

    @torch.inference_mode()
    def _looks(self, images: Sequence[tuple[Tensor, Size]]) -> list[RankerLook]:
        device, count = self._device, len(images)
        small = torch.stack([thumbnail(pixels, self.backbone.input_size).to(device) for pixels, _ in images])
        with torch.autocast("cuda", torch.float16) if device.type == "cuda" else nullcontext():
            features = self.backbone(torch.cat([small, small.flip(2)]) if self.both_ways else small)
        # A host moves only the back bone, so the small layers may be elsewhere.
        cells = self.layers.reduction(features.to(self.layers.finder.centres))
        aspects = cells.new_tensor([log(width / height) for _, (width, height) in images] * (len(cells) // count))
        scenes, sightings = self.layers.composition.scene(cells, aspects), self.layers.finder(cells)
        if self.both_ways:
            plain, flipped = (Sightings(*(each[at : at + count] for each in sightings)) for at in (0, count))
            sightings = Sightings(*((own + other) / 2 for own, other in zip(plain, flipped.mirrored(), strict=True)))
        return [
            RankerLook(self.layers.composition, Scene(*(each[at::count] for each in scenes)), cells[at], things, size)
            for at, (things, (_, size)) in enumerate(zip(things_in(sightings, cells), images, strict=True))
        ]


def _stock_backbone(folders: Iterable[str]) -> Backbone:
    path = STOCK_WEIGHTS.locate(folders)
    try:
        return Backbone(load_file(path))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or is another model. Delete it and run again.") from error
