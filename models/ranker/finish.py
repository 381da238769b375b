"""Fits each engine's judgement of whether a picture is finished. See README.md beside this file.

python -m models.ranker.finish DATA WORK
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import expit

from cropper_core.evaluation.datasets import read_dataset
from cropper_core.geometry import Box, areas_of
from cropper_core.imaging.views import viewed
from cropper_core.scorers.ranker.finish import WEIGHTS, Finish
from cropper_core.scorers.ranker.scorer import Ranker

from .rows import is_held_out

# A photo is loose if a person kept under the first of these shares of it, and finished if over the second.
_LOOSE, _FINISHED = 0.62, 0.85
_CROP_EVERY = 4
_DECAY = 0.02


class Example(NamedTuple):
    name: str
    picture: Image.Image
    is_finished: bool


def examples(data: Path, work: Path) -> Iterator[Example]:
    """Generated pictures that were chosen for show count as finished, though nobody has labelled them."""
    for path in sorted(work.glob("generated/*.png")):
        yield Example(path.name, Image.open(path).convert("RGB"), True)
    for at, sample in enumerate(read_dataset("fcdb", data / "fcdb", "train")):
        photo, chosen = Image.open(sample.path).convert("RGB"), sample.references[0]
        kept = areas_of(chosen) / np.prod(sample.size)
        if not _LOOSE <= kept <= _FINISHED:
            yield Example(sample.path.name, photo, kept > _FINISHED)
        # So that it learns more than to tell photos from generated pictures.
        if kept < _LOOSE and at % _CROP_EVERY == 0:
            yield Example(sample.path.name, photo.crop(Box.from_edges(chosen).edges), True)


def fitted(cells: NDArray[Any], finished: NDArray[Any]) -> Finish:
    mean = cells.mean(axis=0)
    spread = (cells - mean).std()
    inputs = np.column_stack([(cells - mean) / spread, np.ones(len(cells))])

    def loss(weights: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        logits, decayed = inputs @ weights, np.append(weights[:-1], 0)
        value = np.mean(np.logaddexp(0, logits) - finished * logits) + _DECAY * decayed @ decayed
        return value, (expit(logits) - finished) @ inputs / len(inputs) + 2 * _DECAY * decayed

    weights = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    slopes = weights[:-1] / spread
    return Finish(np.append(slopes, weights[-1] - mean @ slopes).astype(np.float32))


def main(data: Path, work: Path) -> None:
    weights = {}
    for engine in ("best", "fast"):
        ranker = Ranker.load(engine, torch.device("cpu"))
        rows = [
            (ranker.analyse([viewed(each.picture)])[0].mean_cell, each.is_finished, is_held_out(each.name))
            for each in examples(data, work)
        ]
        cells, finished, held_out = map(np.array, zip(*rows, strict=True))
        trial = fitted(cells[~held_out], finished[~held_out])
        right = (np.array(list(map(trial.probability, cells))) > 0.5) == finished
        print(f"{engine}, {len(rows)} pictures. Of those held out, it is right about", end=" ")
        print(f"{right[held_out & finished].mean():.0%} finished and {right[held_out & ~finished].mean():.0%} loose.")
        weights[engine] = fitted(cells, finished).weights
    save_file(weights, WEIGHTS)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
