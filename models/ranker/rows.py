"""Runs the frozen back bone over every training view once, and keeps what the nets need, a row each."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from cropper_core.evaluation.datasets import read_dataset, read_heads
from cropper_core.geometry import frame
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.thumbnails import thumbnail
from cropper_core.scorers.ranker.backbone import FEATURES, INPUT_SIZE, STOCK_WEIGHTS, Backbone
from cropper_core.scorers.ranker.network import REDUCED, Reduction
from cropper_core.scorers.ranker.small_backbone import SmallBackbone

from .extras import Extra, extras
from .labels import crop_labels, read_votes
from .losses import Batch
from .marks import read_marks
from .titles import fonts_in
from .views import View, views_of

KINDS = ("photo", "loose", "square", "finished", "portrait", "generated", "part", "titled", "other", "pair")
"""The views of labelled photos come first, and only they have crop labels."""


@dataclass(frozen=True)
class Rows:
    columns: Batch

    def weights(self, held_out: bool, **by_kind: float) -> Tensor:
        """How often to draw each row."""
        weights = torch.tensor([by_kind.get(kind, 0.0) for kind in KINDS])[self.columns["kind"].long()]
        return weights * (1 - self.columns["held_out"] * held_out)

    def draw(self, weights: Tensor, count: int, names: Iterable[str], dropout: float = 0.0) -> Batch:
        picks = torch.multinomial(weights, count, replacement=True).tolist()
        batch = {
            name: torch.stack([self.columns[name][at] for at in picks]).float() for name in ("cells", "aspect", *names)
        }
        if dropout:
            cells = batch["cells"]
            cells *= torch.nn.functional.dropout(torch.ones_like(cells[:, :1]), dropout)
            cells *= torch.nn.functional.dropout(torch.ones_like(cells[..., :1]), 0.1)
        return batch


def is_held_out(name: str) -> bool:
    return zlib.crc32(name.encode()) % 4 == 0


def load_rows(data: Path, work: Path, fonts: Path) -> tuple[Rows, Reduction]:
    """Delete `work`'s rows.safetensors after changing what goes into it."""
    path, reduction = work / "rows.safetensors", Reduction()
    if not path.exists():
        views, backbone = labelled_views(data), Backbone(load_file(STOCK_WEIGHTS.locate()))
        reduction = fit_reduction(torch.cat(list(features_of(backbone, (view.picture() for view in views[::11])))))
        with torch.no_grad():
            pictures = (extra.picture for extra in all_views(views, data, work, fonts))
            cells = torch.cat([reduction(each).half() for each in features_of(backbone, pictures)])
        save_file(labels_of(views, data, work, fonts) | {"cells": cells} | reduction.state_dict(), path)
    columns = load_file(path)
    reduction.load_state_dict({name: columns.pop(name) for name in reduction.state_dict()})
    return Rows(columns), reduction


def labelled_views(data: Path) -> list[View]:
    random, heads = np.random.default_rng(0), read_heads(data / "heads.json")
    samples = [sample for name in ("gaicd", "fcdb") for sample in read_dataset(name, data / name, "train")]
    return [view for sample in samples for view in views_of(sample, heads.get(sample.path), random)]


def all_views(views: Sequence[View], data: Path, work: Path, fonts: Path) -> Iterator[Extra]:
    marks = read_marks(work)
    for view in views:
        name, window = view.sample.path.name, np.array(view.window.edges) / frame(view.sample.size)
        yield Extra(view.kind, name, view.picture(), marks[name].seen_in(window, view.mirrored))
    photos = list(dict.fromkeys(view.sample.path for view in views))
    yield from extras(photos, sorted(work.glob("generated/*.png")), marks, fonts_in(fonts, held_out=False))


def labels_of(views: Sequence[View], data: Path, work: Path, fonts: Path) -> Batch:
    columns, votes, pixels = defaultdict(list), read_votes(data / "fcdb"), list[Tensor]()
    for extra in tqdm(all_views(views, data, work, fonts), desc="labels", mininterval=30):
        row: dict[str, Any] = extra.marks.columns() | {"aspect": np.log(extra.picture.width / extra.picture.height)}
        row |= {"kind": KINDS.index(extra.kind), "held_out": is_held_out(extra.name)}
        if len(pixels) < len(views):
            view = views[len(pixels)]
            row |= crop_labels(view, votes.get(view.sample.path)) | {"is_gaicd": view.sample.ratings is not None}
        for name, value in row.items():
            columns[name].append(value)
        pixels.append((thumbnail(as_pixels(extra.picture), SmallBackbone.input_size) * 255).round().byte())
    return {name: torch.tensor(np.array(rows)).float() for name, rows in columns.items()} | {
        "pixels": torch.stack(pixels)
    }


@torch.no_grad()
def features_of(backbone: Backbone, pictures: Iterable[Image.Image]) -> Iterator[Tensor]:
    waiting = iter(tqdm(pictures, desc="features", mininterval=30))
    while batch := [thumbnail(as_pixels(picture), INPUT_SIZE) for picture in islice(waiting, 8)]:
        yield backbone(torch.stack(batch))


@torch.no_grad()
def fit_reduction(features: Tensor) -> Reduction:
    """Principal components, half whitened: weak ones are heard, but not as loudly as strong ones."""
    cells = features[..., :FEATURES].flatten(0, 1).float()
    mean, deviation = cells.mean(dim=0), cells.std(dim=0)
    cells = (cells - mean) / deviation
    variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))
    axes = axes[:, -REDUCED:] / variances[-REDUCED:] ** 0.25
    axes /= (cells @ axes).std()
    reduction = Reduction()
    reduction.project.load_state_dict({"weight": (axes.T / deviation).contiguous(), "bias": -(mean / deviation) @ axes})
    return reduction
