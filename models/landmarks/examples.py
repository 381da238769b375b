"""The labelled heads: MediaPipe's measures, corrected and added to by the model-labelled `readings.json`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cropper_core.geometry import Edges, iou
from cropper_core.subjects.faces import Face

_SAME_HEAD = 0.85
# In face heights above the hairline. Outside this range the teacher's outline has missed the head, or run on past it.
_LIKELY_HAIR = (0.03, 0.8)
_NO_FACE = Face._make([*[np.nan] * 7, 0])


class Example(NamedTuple):
    path: Path
    head: Edges
    face: Face
    """NaN where unknown."""
    drawn: bool
    taught: bool
    """By MediaPipe, and not read by eye."""


def read_examples(work: Path) -> list[Example]:
    taught = json.loads((work / "taught.json").read_bytes())
    readings = json.loads(Path(__file__).with_name("readings.json").read_bytes())
    paths = {Path(entry["path"]).name: Path(entry["path"]) for entry in taught}
    read = [(name, head, Face._make([*measures, 1])) for name, head, measures in readings["faces"]]
    read += [(name, head, _NO_FACE) for name, head in readings["not_people"]]
    overruled = [row[:2] for row in read + readings["misread"]]
    examples = [
        Example(paths[name], np.array(head, float), face, name in readings["drawn"], taught=False)
        for name, head, face in read
        if name in paths
    ]
    for entry in taught:
        path, head = Path(entry["path"]), np.array(entry["head"])
        others = np.reshape([box for name, box in overruled if name == path.name], (-1, 4))
        if entry["face"] and not (iou(head, others) > _SAME_HEAD).any():
            examples.append(Example(path, head, _face(entry["face"]), path.name in readings["drawn"], taught=True))
    return [example for example in examples if not example.face.height <= 0]


def _face(measures: dict[str, Any]) -> Face:
    face = Face(**measures, person=1)
    hair = (face.hairline - face.top) / face.height
    # A top within the picture's first rows is only where the picture ends.
    known = _LIKELY_HAIR[0] < hair < _LIKELY_HAIR[1] and face.top > 0.05 * face.height
    return face if known else face._replace(top=np.nan)
