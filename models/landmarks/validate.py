"""Measures the model on the held-out heads, beside fixed proportions of the finder's box.

python -m models.landmarks.validate WORK [WEIGHTS]
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.ranker.landmarks import (
    ACROSS,
    CHIN,
    DOWN,
    FACING,
    HAIRLINE,
    LEFT,
    PERSON,
    RIGHT,
    WEIGHTS,
    LandmarkNet,
    measure_faces,
)

from .examples import Example, read_examples
from .heads import is_held_out

Faces = NDArray[Any]
"""[N, 8], each row a `Face`."""

_COLUMNS = ("Faces", "Of", "By", "Top", "Hairline", "Eyes", "Chin", "Centre", "Width", "Height", "Facing")
_AXES = [0, 0, 1, 1, 1, 1]


def fixed_proportions(known: list[Example], asked: list[Example]) -> Faces:
    """Each measure at its median place in the box, and facing ahead."""

    def corners_and_sides(examples: list[Example]) -> tuple[NDArray[Any], NDArray[Any]]:
        heads = np.array([each.head for each in examples])
        return heads[:, :2][:, _AXES], (heads[:, 2:] - heads[:, :2])[:, _AXES]

    corners, sides = corners_and_sides(known)
    shares = np.nanmedian((np.array([each.face[:FACING] for each in known]) - corners) / sides, axis=0)
    corners, sides = corners_and_sides(asked)
    return np.pad(corners + shares * sides, ((0, 0), (0, 2)))


def errors_of(found: Faces, wanted: Faces) -> NDArray[Any]:
    """In face heights, but for facing."""
    miss = found - wanted
    centre, width = miss[:, ACROSS].mean(axis=1), miss[:, RIGHT] - miss[:, LEFT]
    lengths = np.column_stack([miss[:, DOWN], centre, width, miss[:, CHIN] - miss[:, HAIRLINE]])
    return np.abs(np.column_stack([lengths / (wanted[:, [CHIN]] - wanted[:, [HAIRLINE]]), miss[:, FACING]]))


def lightness(example: Example) -> float:
    """Of the cheeks, which mixes skin tone with lighting."""
    face = example.face
    if not face.person:
        return np.nan
    cheeks = face.centre - face.width / 4, face.eyes, face.centre + face.width / 4, (face.eyes + face.chin) / 2
    return float(np.median(np.asarray(Image.open(example.path).convert("L").crop(cheeks))))


def groups_of(examples: list[Example]) -> dict[str, NDArray[np.bool_]]:
    people = np.array([each.face.person for each in examples]) == 1
    drawn = people & [each.drawn for each in examples]
    real, light = people & ~drawn, np.array(list(map(lightness, examples)))
    darker, lighter = np.percentile(light[real], (33, 67))
    return {
        "Photographic": real,
        "Drawn": drawn,
        "Darkest third": real & (light <= darker),
        "Lightest third": real & (light >= lighter),
        "Profiles": people & [abs(each.face.facing) > 0.7 for each in examples],
        "Close-ups": people & [each.face.height > 0.4 * Image.open(each.path).height for each in examples],
    }


def main(work: Path, weights: Path = WEIGHTS) -> None:
    net, examples = LandmarkNet.load(torch.device("cpu"), weights), read_examples(work)
    held_out = [each for each in examples if is_held_out(each.path)]
    wanted = np.array([each.face for each in held_out])
    found = np.array([measure_faces(net, as_pixels(each.path), each.head[None])[0] for each in held_out])
    fixed = fixed_proportions([each for each in examples if not is_held_out(each.path)], held_out)
    groups = groups_of(held_out)
    print("|", " | ".join(_COLUMNS), "|\n" + "|---" * len(_COLUMNS) + "|")
    for name, rows in groups.items():
        for method, faces in (("Model", found), ("Box", fixed)):
            means = np.nanmean(errors_of(faces[rows], wanted[rows]), axis=0)
            print(f"| {name} | {rows.sum()} | {method} |", " | ".join(f"{mean:.3f}" for mean in means), "|")
    for name, rows in (groups | {"Animals and other things": wanted[:, PERSON] == 0}).items():
        print(f"{name}: {(found[rows, PERSON] >= 0.5).sum()} of {rows.sum()} are taken for people")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
