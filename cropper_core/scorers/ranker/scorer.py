"""The learned crop ranker: one look at the image, then any number of boxes as a batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from math import log, pi
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ...errors import ModelError
from ...imaging.thumbnails import MODEL_ROWS, thumbnail
from ...imaging.views import View
from ...search.protocols import Scorer
from ...subjects.detections import Detections, SceneDetections
from ...support.batching import in_groups, in_stacks, on_cpu, stacked
from ...support.memory import in_batches
from ...support.models import Models
from .. import Scoring
from .analysis import RankerAnalysis
from .backbone import STOCK_WEIGHTS, Backbone
from .detector import Detector, DetectorOutput, detections_in
from .finish import WEIGHTS as FINISH_WEIGHTS
from .finish import Finish
from .network import CompositionNet, FeatureMaps, Reduction
from .objects import WEIGHTS as OBJECT_WEIGHTS
from .objects import ObjectFinder, objects_in
from .small_backbone import SmallBackbone

WEIGHTS = {
    name: Path(__file__).parents[2] / "weights" / f"{file}.safetensors"
    for name, file in (("best", "ranker"), ("fast", "fast"))
}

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


class Ranker(nn.Module, Scorer):
    detects = True

    def __init__(self, name: str, backbone: Backbone | SmallBackbone, layers: TrainedLayers) -> None:
        super().__init__()
        self.backbone, self.layers, self.objects = backbone, layers, ObjectFinder.load(name)
        self._calibration, self._finish = self.objects.calibration.numpy(), Finish.load(name)
        self.thorough = name == "best"
        """Whether it looks at both the image and its mirror image, and searches for longer."""

    @classmethod
    def load(
        cls,
        name: str,
        device: torch.device,
        folders: Iterable[str] = (),
        precision: torch.dtype = torch.float32,
        weights: Path | None = None,
    ) -> Ranker:
        layers = TrainedLayers(name)
        layers.load_state_dict(load_file(weights or WEIGHTS[name]))
        small, layers.backbone = layers.backbone, None
        backbone = small.in_precision(precision) if small else _stock_backbone(folders, precision)
        ranker = cls(name, backbone, layers).eval().requires_grad_(False)
        files = (weights or WEIGHTS[name], OBJECT_WEIGHTS[name], FINISH_WEIGHTS)
        ranker.identity = f"{sha256(b''.join(map(Path.read_bytes, files))).hexdigest()} {precision}"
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
        shown, ways = self._looks_at(views)
        cells, net, looks = self._cells(shown), self.layers.composition, len(ways[0])
        aspects = [log(view.size[0] / view.size[1]) for view in views for _ in range(looks)]
        maps = net.feature_maps(cells, cells.new_tensor(aspects))
        outputs = on_cpu([cells.mean(dim=1), *self.layers.detector(cells), *self.objects(cells)])
        mean_cells, *arrays = (each.numpy() for each in outputs)
        analyses = []
        for at, (view, mirrored) in enumerate(zip(views, ways, strict=True)):
            rows = slice(at * looks, (at + 1) * looks)
            own_maps = FeatureMaps(*(each[rows] for each in maps))
            mean_cell = mean_cells[rows].mean(axis=0)
            detections = self._detections([each[rows] for each in arrays], mirrored, mean_cell)
            analyses.append(
                RankerAnalysis(net, own_maps, mirrored, mean_cell, view.size, not self.thorough, detections)
            )
        return analyses

    def _looks_at(self, views: Sequence[View]) -> tuple[Tensor, list[tuple[bool, ...]]]:
        """The thumbnails to show, and for each picture whether each of its own is mirrored."""
        shrink = partial(thumbnail, size=self.backbone.input_size, rows=MODEL_ROWS)
        small = in_stacks(shrink, [view.pixels for view in views])
        small = in_groups(lambda alike: stacked(alike).to(self._device), small, lambda each: each.device)
        shown = torch.stack(small)
        if self.thorough:
            return torch.stack([shown, shown.flip(2)], dim=1).flatten(0, 1), [(False, True)] * len(views)
        mirrored = _leans_left(shown)
        shown[mirrored] = shown[mirrored].flip(2)
        return shown, [(each,) for each in mirrored.tolist()]

    def _cells(self, thumbnails: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.float16) if self._device.type == "cuda" else nullcontext():
            features = self.backbone(thumbnails)
        return self.layers.reduction(features.float())

    def _detections(
        self, arrays: Sequence[NDArray[Any]], mirrored: Sequence[bool], mean_cell: NDArray[Any]
    ) -> SceneDetections:
        """From the detector's outputs and then the object finder's, for each look at one picture."""
        count = len(DetectorOutput._fields)
        objects = objects_in(arrays[count:], mirrored, self._calibration)
        found = detections_in(arrays[:count], mirrored)
        finish = self._finish.probability(mean_cell)
        return replace(found, objects=Detections(*objects[:2]), labels=objects.labels, finish=finish)


def load_ranker(models: Models, name: str = "best") -> Ranker:
    ranker = _cached(name, models.loading_device, models.folders, models.precision)
    models.make_ready(ranker)
    return ranker


def load_best(models: Models, scoring: Scoring) -> Ranker:
    return load_ranker(models, "best")


def load_fast(models: Models, scoring: Scoring) -> Ranker:
    return load_ranker(models, "fast")


_cached = cache(Ranker.load)


def _leans_left(pictures: Tensor) -> Tensor:
    """True of either a picture or its mirror image, so that both can be shown the same way round.

    It weighs ripples, not halves, or the brighter of two people would always be shown on one side.
    """
    columns = pictures[:, ::8].sum(dim=1)[..., 1]
    return columns @ torch.linspace(-_RIPPLES * pi, _RIPPLES * pi, columns.shape[1], device=columns.device).sin() > 0


def _stock_backbone(folders: Iterable[str], precision: torch.dtype) -> Backbone:
    path = STOCK_WEIGHTS.locate(folders)
    try:
        return Backbone(load_file(path), precision)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or is another model. Delete it and run again.") from error
