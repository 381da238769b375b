"""Trains the ranker on the training splits of GAICD and FCDB. See README.md beside this file."""

from __future__ import annotations

import zlib
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange

from cropper_core.evaluation.cases import Case, head_cases, labelled_cases
from cropper_core.evaluation.datasets import Sample, read_dataset, read_heads
from cropper_core.evaluation.report import as_markdown
from cropper_core.evaluation.run import evaluate, stored_pixels
from cropper_core.geometry import Edges, areas_of
from cropper_core.scorers.heads import HeadFinder
from cropper_core.scorers.network import REDUCED, CompositionNet, Reduction
from cropper_core.scorers.ranker import WEIGHTS, Ranker, TrainedLayers

from .labels import label, read_votes
from .losses import Batch, choice_loss, head_loss, imitation_loss, rating_loss
from .views import View, encode, views_of

SEED = 0
TEACHERS = 4
TEACHER_STEPS, STUDENT_STEPS, FINDER_STEPS = 1500, 3000, 700
VIEW_WEIGHTS = {"photo": 1.5, "loose": 1.0, "square": 0.5, "finished": 0.35, "portrait": 0.0}
"""How often each kind of view is drawn. More of `finished` leaves more pictures whole."""

Net = TypeVar("Net", bound=nn.Module)


@dataclass(frozen=True)
class Rows:
    """The training views, a row each."""

    columns: Batch

    def draw(self, weights: Tensor, count: int, dropout: float = 0.2) -> Batch:
        picks = torch.multinomial(weights, count, replacement=True)
        batch = {name: column[picks].float() for name, column in self.columns.items()}
        cells = batch["cells"]
        cells *= nn.functional.dropout(torch.ones_like(cells[:, :1]), dropout)
        cells *= nn.functional.dropout(torch.ones_like(cells[..., :1]), dropout / 2)
        return batch


def fit(net: Net, loss_of: Callable[[Net], Tensor], steps: int, name: str, decay: float = 0.5) -> Net:
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.1)
    for _ in trange(steps, desc=name, mininterval=10):
        optimiser.zero_grad()
        loss_of(net).backward()
        optimiser.step()
        schedule.step()
    return net.eval()


@torch.no_grad()
def fit_reduction(features: Tensor) -> Reduction:
    """Principal components, half whitened: weak ones are heard, but not as loudly as strong ones."""
    cells = features.flatten(0, 1).float()
    mean, deviation = cells.mean(dim=0), cells.std(dim=0)
    cells = (cells - mean) / deviation
    variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))
    axes = axes[:, -REDUCED:] / variances[-REDUCED:] ** 0.25
    axes /= (cells @ axes).std()
    reduction = Reduction()
    reduction.project.load_state_dict({"weight": axes.T / deviation, "bias": -(mean / deviation) @ axes})
    return reduction


def fit_composition(rows: Rows, views: list[View], usable: Tensor) -> CompositionNet:
    """One small net learns to stand in for several, which together rank better than any of them."""
    weights = usable * torch.tensor([VIEW_WEIGHTS[view.kind] for view in views])
    rated = torch.tensor([view.sample.ratings is not None for view in views])

    def labelled_loss(net: CompositionNet) -> Tensor:
        return rating_loss(net, rows.draw(weights * rated, 16)) + choice_loss(net, rows.draw(weights * ~rated, 16))

    teachers = [fit(CompositionNet(), labelled_loss, TEACHER_STEPS, f"teacher {n + 1}") for n in range(TEACHERS)]
    # It starts from a teacher, and in evaluation mode: the labels are no longer noisy, so it needs no dropout.
    student = CompositionNet().eval()
    student.load_state_dict(teachers[0].state_dict())
    return fit(
        student, lambda net: imitation_loss(net, teachers, rows.draw(usable, 24)), STUDENT_STEPS, "student", 0.05
    )


def fit_head_finder(rows: Rows, usable: Tensor) -> HeadFinder:
    heads = rows.columns["head"].numpy()
    in_view = torch.from_numpy(areas_of(heads.clip(0, 1)) > 0.7 * areas_of(heads))
    weights = usable * rows.columns["has_head"] * in_view
    return fit(HeadFinder(), lambda finder: head_loss(finder, rows.draw(weights, 32, 0.5)), FINDER_STEPS, "heads")


def is_held_out(sample: Sample) -> bool:
    return zlib.crc32(sample.path.name.encode()) % 4 == 0


def validate(weights: Path, sets: dict[str, list[Sample]], heads: dict[Path, Edges]) -> None:
    ranker = Ranker.load(torch.device("cpu"), weights=weights)
    cases: list[Case] = []
    for name, samples in sets.items():
        for sample in filter(is_held_out, samples):
            cases += labelled_cases(name, sample)
            cases += head_cases(sample.path, heads[sample.path]) if sample.path in heads else []
    for title, table in evaluate(cases, lambda path: ranker.look(stored_pixels(path))).items():
        print(as_markdown(title, table))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds gaicd/, fcdb/ and heads.json")
    parser.add_argument("--work", type=Path, required=True, help="a folder for 7 GB of cached features")
    parser.add_argument("--validate", action="store_true", help="hold a quarter out, measure on it, ship nothing")
    options = parser.parse_args()

    random = np.random.default_rng(SEED)
    sets = {name: read_dataset(name, options.data / name, "train") for name in ("gaicd", "fcdb")}
    heads = read_heads(options.data / "heads.json")
    views = [
        view for each in sets.values() for sample in each for view in views_of(sample, heads.get(sample.path), random)
    ]
    usable = torch.tensor([float(not (options.validate and is_held_out(view.sample))) for view in views])
    options.work.mkdir(parents=True, exist_ok=True)
    encoded = encode(views, options.work / "features.safetensors")

    torch.manual_seed(SEED)
    layers = TrainedLayers()
    layers.reduction = fit_reduction(encoded["features"][usable.nonzero()[::11, 0]])
    with torch.no_grad():
        chunks = zip(encoded["features"].split(256), encoded["attention"].split(256), strict=True)
        cells = torch.cat(
            [layers.reduction(features.float(), attention.float()).half() for features, attention in chunks]
        )
    rows = Rows(label(views, heads, read_votes(options.data / "fcdb")) | {"cells": cells})
    layers.head_finder = fit_head_finder(rows, usable)
    layers.composition = fit_composition(rows, views, usable)

    state = {name: tensor.half().contiguous() for name, tensor in layers.state_dict().items()}
    weights = options.work / "held-out.safetensors" if options.validate else WEIGHTS
    save_file(state, weights)
    if options.validate:
        validate(weights, sets, heads)


if __name__ == "__main__":
    main()
