"""What each training picture is about. All of it is model-labelled. Boxes are shares of the picture."""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from PIL import Image
from safetensors.numpy import load_file

from cropper_core.geometry import Edges, frame, iou, sides_of

from .candidates import DRIFT, detections_path
from .vocabulary import IS_WHOLE, NAMES

CHOICES = Path(__file__).with_name("subjects.json")
"""The candidates that a language model chose, by the picture's name: a box and a probability, all in percent.
An empty list says that the picture has no subject. A picture whose subject was not on offer is left out.
"""

_LEAST_PIECE, _SLACK = 0.03, 0.1
_LEAST_AGREEMENT = 0.35


class Subject(NamedTuple):
    mask: Image.Image
    """At the picture's size."""
    probability: float
    name: str
    score: float
    """The detector's."""
    outlined: bool
    """If not, the mask is only the detector's box."""


def is_held_out(name: str) -> bool:
    """By the first part of the name, so that the pictures of one template stay together."""
    return zlib.crc32(name.rsplit("-", 1)[0].encode()) % 7 == 0


def masks_path(work: Path, picture: Path) -> Path:
    return work / "masks" / f"{picture.name}.npy"


def read_choices() -> dict[str, Edges]:
    return {name: np.reshape(rows, (-1, 5)) / 100 for name, rows in json.loads(CHOICES.read_bytes()).items()}


def box_of(mask: Image.Image) -> Edges:
    return np.array(mask.point(lambda level: 255 * (level > 100)).getbbox() or (0, 0, 0, 0)) / frame(mask.size)


def read_subjects(work: Path, picture: Path, choices: Edges) -> list[Subject]:
    if not len(choices):
        return []
    found, size = load_file(detections_path(work, picture)), Image.open(picture).size
    subjects = []
    for choice, logits in zip(choices, np.load(masks_path(work, picture)), strict=True):
        box = choice[:4]
        scores = (found["scores"] * IS_WHOLE * iou(found["boxes"] - DRIFT, box)[:, None] ** 2).max(axis=0)
        mask = _outline(Image.fromarray(logits.astype(np.float32)).resize(size, Image.Resampling.BILINEAR), box)
        outlined = bool(iou(box_of(mask), box) >= _LEAST_AGREEMENT)
        mask = mask if outlined else _filled(box, size)
        subjects.append(Subject(mask, choice[4], NAMES[scores.argmax()], float(scores.max()), outlined))
    return subjects


def _filled(box: Edges, size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", size)
    mask.paste(255, tuple((box * frame(size)).round().astype(int).tolist()))
    return mask


def _outline(logits: Image.Image, box: Edges) -> Image.Image:
    """Less specks, and whatever strays far from the detector's box."""
    near = _filled(box + _SLACK * np.tile(sides_of(box), 2) * [-1, -1, 1, 1], logits.size)
    pieces = scipy.ndimage.label((np.asarray(logits) > 0) & (np.asarray(near) > 0))[0]
    areas = np.bincount(pieces.ravel(), pieces.ravel() > 0)
    return Image.fromarray(np.uint8(255) * (areas > _LEAST_PIECE * areas.max())[pieces])
