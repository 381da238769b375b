"""Trains the colour scorer: python -m models.colour.train DATA WORK

WORK holds the template pictures that `python -m models.objects.pictures DATA WORK` gathers.
"""

from __future__ import annotations

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from cropper_core.colour.editing import photos_in
from cropper_core.colour.scorer import WEIGHTS, ColourModel
from cropper_core.imaging.pixels import as_pixels

from ..photos import training_samples
from .balance import train_balancer
from .tone import examples, train_restorer

_LEAST_SIDE = 64


def generated_pictures(work: Path) -> tuple[list[Path], list[Path]]:
    """Five in six to train on, and the rest held out. Neighbours are often of one template, so they go in runs."""
    paths = sorted(work.glob("generated/*.png"))
    held_out = [path for at, path in enumerate(paths) if at // 5 % 6 == 0]
    return [path for path in paths if path not in held_out], held_out


def photos_at(paths: list[Path]) -> list[Tensor]:
    photos = (photo for path in paths for photo in photos_in([as_pixels(path)]))
    return [photo for photo in photos if min(photo.shape[:2]) >= _LEAST_SIDE]


def training_pictures(data: Path, work: Path) -> tuple[list[Tensor], Tensor]:
    """The pictures, and which of them are generated."""
    photos = photos_at([sample.path for sample in training_samples(data)[0]])
    pictures = photos + photos_at(generated_pictures(work)[0])
    return pictures, torch.arange(len(pictures)) >= len(photos)


def main(data: Path, work: Path) -> None:
    pictures, is_generated = training_pictures(data, work)
    model = ColourModel()
    model.balancer = train_balancer(pictures, is_generated)
    model.restorer = train_restorer(*examples(pictures), is_generated)
    save_file(model.state_dict(), WEIGHTS)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
