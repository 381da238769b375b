"""Trains one engine's object finder, calibrates it, and measures it. See README.md beside this file.

python -m models.objects.train WORK best|fast STEPS
"""

from __future__ import annotations

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from cropper_core.scorers.ranker.objects import WEIGHTS, ObjectFinder

from ..ranker.fitting import fit
from .losses import object_loss
from .measure import calibrate, held_out_cases, report
from .rows import Rows, read_rows

_BATCH = 24
_LABELS = ("boxes", "probabilities", "labels", "outlined", "cover", "mask")
# The engines' cells are alike, so each learns from the other's too: `fast`'s show more views, `best`'s are cleaner.
_SHARE_OF_BEST = {"best": 0.75, "fast": 0.1}
_DROPOUT = {"best": 0.15, "fast": 0.05}


def _draw(views: list[tuple[Rows, str, int]], weights: Tensor, dropout: float) -> Rows:
    picks = [views[at] for at in torch.multinomial(weights, _BATCH, replacement=True).tolist()]
    batch = {name: torch.stack([rows[name][at] for rows, _, at in picks]).float() for name in _LABELS}
    cells = torch.stack([rows[engine][at] for rows, engine, at in picks]).float()
    cells *= functional.dropout(torch.ones_like(cells[:, :1]), dropout)
    cells *= functional.dropout(torch.ones_like(cells[..., :1]), dropout / 3)
    return batch | {"cells": cells}


def trained(finder: ObjectFinder, name: str, work: Path, steps: int) -> ObjectFinder:
    pictures = read_rows(work, held_out=False).values()
    views = [(rows, engine, at) for rows in pictures for engine in WEIGHTS for at in range(len(rows[engine]))]
    is_best = torch.tensor([engine == "best" for _, engine, _ in views])
    share = _SHARE_OF_BEST[name]
    weights = torch.where(is_best, share / is_best.sum(), (1 - share) / (~is_best).sum())

    def loss(net: ObjectFinder) -> Tensor:
        batch = _draw(views, weights, _DROPOUT[name])
        # The fused attention kernel's backward pass is slow on a CPU.
        with torch.autocast("cpu", torch.bfloat16), sdpa_kernel(SDPBackend.MATH):
            votes = net(batch["cells"])
        return object_loss(votes, batch)

    return fit(finder.train(), loss, steps, name, decay=0.1)


def main(work: Path, name: str, steps: int) -> None:
    torch.manual_seed(0)
    finder = trained(ObjectFinder(name), name, work, steps)
    cases = held_out_cases(finder, name, work)
    finder.calibration = calibrate(cases)
    save_file({key: tensor.half().contiguous() for key, tensor in finder.state_dict().items()}, WEIGHTS[name])
    report(cases, finder.calibration)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
