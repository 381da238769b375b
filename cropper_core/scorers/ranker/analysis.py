"""What the ranker keeps of a picture, and the scoring of boxes on many pictures at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import Self

from ...constraints.space import CropSpace
from ...geometry import Edges, Size, frame, mirrored_shares
from ...results import Round
from ...search.dense import dense_search
from ...search.protocols import Analysis, Scores
from ...subjects.detections import SceneDetections
from ...support.batching import in_groups
from ...support.memory import in_batches
from .network import CompositionNet, FeatureMaps, score_of

# Over all looks at all pictures. A box takes about 13 kB while it is scored.
_BOXES_ON_A_CPU, _BOXES_ON_A_GPU = 8192, 65536
_WHOLE = (0, 0, 1, 1)


@dataclass(eq=False)
class RankerAnalysis(Analysis):
    net: CompositionNet
    maps: FeatureMaps
    mirrored: tuple[bool, ...]
    """For each entry of `maps`, whether it is of the mirror image."""
    mean_cell: NDArray[np.float32]
    image_size: Size
    brief: bool
    detections: SceneDetections

    @property
    def embedding(self) -> NDArray[np.float32]:
        return self.mean_cell / np.linalg.norm(self.mean_cell)

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return dense_search(space, rounds, self.brief)

    def score(self, boxes: Edges) -> Scores:
        return self.score_together([self], [boxes])[0]

    @classmethod
    def score_together(cls, analyses: Sequence[Self], boxes: Sequence[Edges]) -> list[Scores]:
        pairs = [(analysis, analysis._shares(own)) for analysis, own in zip(analyses, boxes, strict=True)]
        compositions = in_groups(_compositions, pairs, lambda pair: (pair[0].net, pair[0].maps.planes.device))
        return [own - analysis.penalty(shares) for own, (analysis, shares) in zip(compositions, pairs, strict=True)]

    def composition(self, boxes: Edges) -> Scores:
        return _compositions([(self, self._shares(boxes))])[0]

    def _shares(self, boxes: Edges) -> Edges:
        return (boxes / frame(self.image_size)).astype(np.float32)


@torch.inference_mode()
def _compositions(pairs: Sequence[tuple[RankerAnalysis, Edges]]) -> list[Scores]:
    """Of analyses by one net, and boxes in shares."""
    net, looks = pairs[0][0].net, len(pairs[0][0].mirrored)
    # A host may have moved the net since the pictures were analysed.
    device = net.positions.device
    maps = FeatureMaps(*(torch.cat(parts).to(device) for parts in zip(*(each.maps for each, _ in pairs), strict=True)))
    table = _as_each_look_sees(pairs)

    def scored(columns: Any) -> NDArray[np.float32]:
        boxes = torch.from_numpy(table[:, columns.start : columns.stop]).to(device)
        return score_of(net(maps, boxes)).cpu().numpy()

    at_once = max(1, (_BOXES_ON_A_CPU if device.type == "cpu" else _BOXES_ON_A_GPU) // len(table))
    scores = np.hstack(in_batches(scored, range(table.shape[1]), at_once)).reshape(len(pairs), looks, -1).mean(axis=1)
    return [own[: len(shares)] for own, (_, shares) in zip(scores, pairs, strict=True)]


def _as_each_look_sees(pairs: Sequence[tuple[RankerAnalysis, Edges]]) -> Edges:
    """[looks, boxes, 4]. Shorter rows are filled up with the whole frame."""
    looks = [(shares, mirrored) for analysis, shares in pairs for mirrored in analysis.mirrored]
    table = np.full((len(looks), max(1, *(len(shares) for shares, _ in looks)), 4), _WHOLE, np.float32)
    for row, (shares, mirrored) in zip(table, looks, strict=True):
        row[: len(shares)] = mirrored_shares(shares) if mirrored else shares
    return table
