"""Facts about the sample pictures (model-labelled), and small helpers for checking crops."""

import os
from pathlib import Path

import numpy as np
import torch

from cropper_core import Box
from cropper_core.engines import Engine
from cropper_core.evaluation.baselines import CentredBox
from cropper_core.geometry import iou
from cropper_core.imaging.views import View
from cropper_core.search.protocols import Scorer

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "docs" / "samples"
BENCHMARKS = Path(os.environ.get("CROPPER_DATA", ROOT.parent / "shared" / "data"))

STREET_HEAD = Box(177, 14, 48, 56)
STREET_WOMAN = Box(112, 12, 170, 378)


def mask_of(size, *boxes):
    mask = np.zeros(size[::-1], dtype=bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    return mask


def holds(outer, inner):
    outer, inner = np.array(Box(*outer).edges), np.array(Box(*inner).edges)
    return bool((outer[:2] <= inner[:2]).all() and (outer[2:] >= inner[2:]).all())


def box_iou(first, second):
    return iou(np.array(Box(*first).edges), np.array(Box(*second).edges))


class Blind(Scorer):
    def analyse(self, views):
        return [CentredBox(view.size, 1) for view in views]


def blindly_analysed(size):
    """A picture of that size, for a scorer that prefers the whole frame."""
    return Engine(Blind()).analyse(View(torch.zeros(1, 1, 3), size))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def panned(picture, places, size):
    """A frame for each of `places`, where the picture's left edge then lies. Its edge columns fill the rest."""
    pixels = np.array(picture)[: size[1]]
    return [pixels[:, (np.arange(size[0]) - place).clip(0, picture.width - 1)] for place in places]
