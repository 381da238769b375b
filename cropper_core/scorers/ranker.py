"""The learned crop ranker: one look at the image, then any number of boxes as a batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from math import log, pi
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
from ..images import glance, size_of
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
_RIPPLES = 4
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
    mirrored: tuple[bool, ...]
    """For each entry of `scene`, whether it is of the mirror image."""
    cells: Tensor
    things: Things
    image_size: Size
    brief: bool

    @cached_property
    def summary(self) -> NDArray[np.float32]:
        """Of length 1, and alike for pictures that are alike."""
        return functional.normalize(self.cells.mean(dim=0), dim=0).cpu().numpy()

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return dense_search(space, rounds, self.brief)

    @torch.inference_mode()
    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares: Any = (boxes / frame(self.image_size)).astype(np.float32)
        return np.concatenate(in_batches(self._score, shares, _BOXES_AT_ONCE) or [np.empty(0, np.float32)])

    def _score(self, shares: Any) -> NDArray[np.float32]:
        given = torch.from_numpy(shares).to(self.scene.maps.device)
        boxes = torch.stack([mirrored_boxes(given) if mirrored else given for mirrored in self.mirrored])
        return score_of(self.net(self.scene, boxes)).mean(dim=0).cpu().numpy() - self.things.harm(shares)


class Ranker(nn.Module):
    def __init__(self, backbone: Backbone | SmallBackbone, layers: TrainedLayers, thorough: bool) -> None:
        """A `thorough` ranker looks at both the image and its mirror image, and searches for longer."""
        super().__init__()
        self.backbone, self.layers, self.thorough = backbone, layers, thorough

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
        device = self._device
        small = [glance(pixels, self.backbone.input_size).to(device) for pixels, _ in images]
        ways = [(False, True) if self.thorough else (_leans_left(each),) for each in small]
        shown = [each.flip(1) if mirrored else each for each, own in zip(small, ways, strict=True) for mirrored in own]
        with torch.autocast("cuda", torch.float16) if device.type == "cuda" else nullcontext():
            features = self.backbone(torch.stack(shown))
        # A host moves only the back bone, so the small layers may be elsewhere.
        cells, net = self.layers.reduction(features.to(self.layers.finder.centres)), self.layers.composition
        aspects = cells.new_tensor([log(width / height) for _, (width, height) in images])
        scenes = net.scene(cells, aspects.repeat_interleave(len(ways[0])))
        sightings = Sightings(*(each.cpu() for each in self.layers.finder(cells)))
        looks = []
        for at, (own, (_, size)) in enumerate(zip(ways, images, strict=True)):
            rows = slice(at * len(own), (at + 1) * len(own))
            things = things_in(Sightings(*(each[rows] for each in sightings)), cells[rows.start], own)
            scene = Scene(*(each[rows] for each in scenes))
            looks.append(RankerLook(net, scene, own, cells[rows.start], things, size, not self.thorough))
        return looks


def _leans_left(pixels: Tensor) -> bool:
    """True of either a picture or its mirror image, so that both can be shown the same way round.

    It weighs ripples, not halves, or the brighter of two people would always be shown on one side.
    """
    columns = pixels[::8].sum(dim=0)[:, 1]
    return bool(columns @ torch.linspace(-_RIPPLES * pi, _RIPPLES * pi, len(columns)).sin().to(columns) > 0)


def _stock_backbone(folders: Iterable[str]) -> Backbone:
    path = STOCK_WEIGHTS.locate(folders)
    try:
        return Backbone(load_file(path))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or is another model. Delete it and run again.") from error
