"""Teaches the finder which heads show a person's face, and which are turned away or an animal's."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from cropper_core.geometry import centres_of, iou
from cropper_core.scorers.ranker.backbone import GRID

from .fitting import fit
from .marks import SURE, read_faces
from .rows import Rows
from .views import View


def fit_faces(layer: nn.Linear, rows: Rows, views: list[View], work: Path, validating: bool) -> None:
    """On the cell at the middle of each head. `views` are the first rows."""
    faces, cells, labels = read_faces(work), [], []
    for row, view in enumerate(views):
        if view.kind != "portrait" and not (validating and rows.columns["held_out"][row]):
            heads = rows.columns["things"][row, 0].numpy()
            own = view.shares(faces[view.sample.path.name] * np.tile(view.sample.size, 2))
            for head in heads[heads[:, 4] == SURE, :4]:
                column, line = (centres_of(head) * GRID).astype(int)
                cells.append(rows.columns["cells"][row, line * GRID + column])
                labels.append(float((iou(head, own) > 0.4).any()))
    inputs, wanted = torch.stack(cells).float(), torch.tensor(labels)

    def loss(net: nn.Linear) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(net(inputs)[:, 0], wanted) + 0.01 * net.weight.square().sum()

    fit(layer, loss, 300, "faces", decay=0, rate=0.03)
