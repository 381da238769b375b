"""The learned crop ranker: one look at the image, then any number of boxes as a batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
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

from ...constraints.space import CropSpace
from ...errors import ModelError
from ...geometry import Edges, Size, frame
from ...imaging.thumbnails import MODEL_ROWS, thumbnail
from ...imaging.views import View
from ...results import Round
from ...search.dense import dense_search
from ...search.protocols import Analysis, Scorer
from ...subjects.detections import SceneDetections
from ...support.memory import in_batches
from ...support.models import Models
from .. import Scoring
from .backbone import STOCK_WEIGHTS, Backbone
from .detector import Detector, DetectorOutput, detections_in, mirrored_boxes
from .network import CompositionNet, FeatureMaps, Reduction, score_of
from .small_backbone import SmallBackbone

WEIGHTS = {
    name: Path(__file__).parents[2] / "weights" / f"{file}.safetensors"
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
        self.detector = Detector(192 if name == "best" else 48)


@dataclass(eq=False)
class RankerAnalysis(Analysis):
    net: CompositionNet
    maps: FeatureMaps
    mirrored: tuple[bool, ...]
    """For each entry of `maps`, whether it is of the mirror image."""
    cells: Tensor
    image_size: Size
    brief: bool
    detections: SceneDetections

    @cached_property
    def embedding(self) -> NDArray[np.float32]:
        return functional.normalize(self.cells.mean(dim=0), dim=0).cpu().numpy()

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return dense_search(space, rounds, self.brief)

    @torch.inference_mode()
    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares: Any = (boxes / frame(self.image_size)).astype(np.float32)
        return np.concatenate(in_batches(self._score, shares, _BOXES_AT_ONCE) or [np.empty(0, np.float32)])

    def _score(self, shares: Any) -> NDArray[np.float32]:
        given = torch.from_numpy(shares).to(self.cells.device)
        boxes = torch.stack([mirrored_boxes(given) if mirrored else given for mirrored in self.mirrored])
        composition = score_of(self.net(self.maps, boxes)).mean(dim=0)
        return composition.cpu().numpy() - self.penalty(shares)


class Ranker(nn.Module, Scorer):
    detects = True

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
    def batch_size(self) -> int:
        # On a CPU a batch saves `best` little, and its rounding would make scores depend on the other pictures.
        if self.thorough and self._device.type == "cpu":
            return 1
        return _IMAGES_AT_ONCE.get(self._device.type, 16)

    def analyse(self, views: Sequence[View]) -> list[RankerAnalysis]:
        return [analysis for batch in in_batches(self._analysed, views, self.batch_size) for analysis in batch]

    @torch.inference_mode()
    def _analysed(self, views: Sequence[View]) -> list[RankerAnalysis]:
        small = [thumbnail(view.pixels, self.backbone.input_size, MODEL_ROWS).to(self._device) for view in views]
        ways = [(False, True) if self.thorough else (_leans_left(each),) for each in small]
        shown = [each.flip(1) if mirrored else each for each, own in zip(small, ways, strict=True) for mirrored in own]
        cells, net, passes = self._cells(torch.stack(shown)), self.layers.composition, len(ways[0])
        aspects = cells.new_tensor([log(view.size[0] / view.size[1]) for view in views])
        maps = net.feature_maps(cells, aspects.repeat_interleave(passes))
        outputs = DetectorOutput(*(each.cpu() for each in self.layers.detector(cells)))
        analyses = []
        for at, (view, mirrored) in enumerate(zip(views, ways, strict=True)):
            rows, own_cells = slice(at * passes, (at + 1) * passes), cells[at * passes]
            detections = detections_in(DetectorOutput(*(each[rows] for each in outputs)), own_cells, mirrored)
            own_maps = FeatureMaps(*(each[rows] for each in maps))
            analyses.append(
                RankerAnalysis(net, own_maps, mirrored, own_cells, view.size, not self.thorough, detections)
            )
        return analyses

    def _cells(self, thumbnails: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.float16) if self._device.type == "cuda" else nullcontext():
            features = self.backbone(thumbnails)
        # A host moves only the back bone, so the small layers may be elsewhere.
        return self.layers.reduction(features.to(self.layers.detector.centres))


def load_ranker(models: Models, name: str = "best") -> Ranker:
    ranker = _cached(name, models.loading_device, models.folders)
    models.make_ready(ranker.backbone)
    return ranker


def load_best(models: Models, scoring: Scoring) -> Ranker:
    return load_ranker(models, "best")


def load_fast(models: Models, scoring: Scoring) -> Ranker:
    return load_ranker(models, "fast")


_cached = cache(Ranker.load)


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
