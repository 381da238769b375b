"""The learned crop ranker: one look at the image, then any number of boxes as a batch."""

from __future__ import annotations

from collections.abc import Iterable
from math import log
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import ModelError
from ..geometry import Edges, Size, frame
from ..images import size_of, thumbnail
from .backbone import INPUT_SIZE, STOCK_WEIGHTS, Backbone
from .heads import FoundHeads, HeadFinder
from .network import CompositionNet, Reduction

WEIGHTS = Path(__file__).parents[1] / "weights" / "ranker.safetensors"

_BATCH = 4096


class TrainedLayers(nn.Module):
    """Everything in the shipped weights file."""

    def __init__(self) -> None:
        super().__init__()
        self.reduction = Reduction()
        self.composition = CompositionNet()
        self.head_finder = HeadFinder()


class RankerLook:
    @torch.inference_mode()
    def __init__(self, layers: TrainedLayers, cells: Tensor, image_size: Size) -> None:
        self.image_size = image_size
        self._net = layers.composition
        self._scene = self._net.scene(cells, cells.new_tensor([log(image_size[0] / image_size[1])]))
        self._found = FoundHeads.among(*(output[0].cpu().numpy() for output in layers.head_finder(cells)))
        self.heads = self._found.sure_boxes(image_size)

    @torch.inference_mode()
    def score(self, boxes: Edges) -> NDArray[np.float32]:
        shares = (boxes / frame(self.image_size)).astype(np.float32)
        scores = np.empty(len(shares), dtype=np.float32)
        for start in range(0, len(shares), _BATCH):
            batch = shares[start : start + _BATCH]
            outputs = self._net(self._scene, torch.from_numpy(batch).to(self._scene.maps.device)[None])
            scores[start : start + _BATCH] = outputs[0].mean(dim=1).cpu().numpy() - self._found.penalty(batch)
        return scores


class Ranker(nn.Module):
    def __init__(self, backbone: Backbone, layers: TrainedLayers) -> None:
        super().__init__()
        self.backbone, self.layers = backbone, layers

    @classmethod
    def load(cls, device: torch.device, folders: Iterable[str] = (), weights: Path = WEIGHTS) -> Ranker:
        path = STOCK_WEIGHTS.locate(folders)
        try:
            backbone = Backbone(load_file(path))
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise ModelError(f"{path} is damaged, or is another model. Delete it and run again.") from error
        layers = TrainedLayers()
        layers.load_state_dict(load_file(weights))
        return cls(backbone, layers).eval().requires_grad_(False).to(device)

    @torch.inference_mode()
    def look(self, pixels: Tensor) -> RankerLook:
        small = thumbnail(pixels, INPUT_SIZE).to(self.backbone.mean.device)
        # A host moves only the back bone, so the small layers may be elsewhere.
        home = next(self.layers.parameters()).device
        cells = self.layers.reduction(*(output.to(home) for output in self.backbone(small[None])))
        return RankerLook(self.layers, cells, size_of(pixels))
