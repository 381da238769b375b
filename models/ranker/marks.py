"""Where the heads, figures and text are in a training picture. All of it is model-labelled. Boxes are shares."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cropper_core.geometry import Edges, areas_of, distinct_best, mirrored_shares, overlap, sides_of
from cropper_core.scorers.ranker.detector import TEXT_GRID

from .detect import DETECTIONS, QUERIES

OTHER_HEADS = Path(__file__).with_name("other_heads.json")
"""The heads of animals and drawn characters, which the detector misses. In percent, by the picture's name.
An empty list says that the picture has no creature in it.
"""
MOST_MARKS = 12

SURE, UNSURE = 1, 0
_FACE, _HEAD, _PERSON = (4 + QUERIES.index(name) for name in ("human face", "human head", "person"))
_CLEAR_FACE = 0.2
_LEAST_SIDES = (0.03, 0.1)
_FACE_TO_HEAD = np.array([-0.04, -0.2, 0.02, -0.03])
# At our reduced input, OWL-ViT's boxes lie this much too far right and down.
_DRIFT = 0.009


@dataclass(frozen=True)
class Marks:
    """Rows of a box and `SURE` or `UNSURE`. Within an unsure box, nothing is taught."""

    heads: Edges
    figures: Edges
    texts: Edges = field(default_factory=lambda: np.empty((0, 5)))
    may_hold_text: bool = False

    def seen_in(self, window: Edges, mirrored: bool = False) -> Marks:
        def moved(rows: Edges, least_share: float) -> Edges:
            boxes = (rows[:, :4] - np.tile(window[:2], 2)) / np.tile(sides_of(window), 2)
            boxes = mirrored_shares(boxes) if mirrored else boxes
            shown = areas_of(boxes.clip(0, 1)) / np.maximum(areas_of(boxes), 1e-9)
            return np.column_stack([boxes.clip(0, 1), rows[:, 4] * (shown >= least_share)])[shown > 0]

        return replace(self, heads=moved(self.heads, 0.6), figures=moved(self.figures, 0.3), texts=moved(self.texts, 0))

    def placed_in(self, part: Edges) -> Marks:
        """The marks of a picture that has become `part` of a larger one."""
        return self.seen_in((np.array([0, 0, 1, 1]) - np.tile(part[:2], 2)) / np.tile(sides_of(part), 2))

    def __add__(self, other: Marks) -> Marks:
        heads, figures = np.vstack([self.heads, other.heads]), np.vstack([self.figures, other.figures])
        return Marks(heads, figures, np.vstack([self.texts, other.texts]), self.may_hold_text or other.may_hold_text)

    def columns(self) -> dict[str, object]:
        things = np.tile([0.0, 0, 1e-3, 1e-3, UNSURE], (2, MOST_MARKS, 1))
        for own, rows, least in zip(things, (self.heads, self.figures), _LEAST_SIDES, strict=True):
            rows = rows[np.argsort(-areas_of(rows[:, :4]))][:MOST_MARKS]
            own[: len(rows)] = rows
            own[:, 4] *= sides_of(own[:, :4]).max(axis=1) >= least
        steps = np.arange(TEXT_GRID) / TEXT_GRID
        corners = np.stack(np.meshgrid(steps, steps), axis=-1)
        cells = np.concatenate([corners, corners + 1 / TEXT_GRID], axis=-1)
        text = overlap(cells[:, :, None], self.texts[:, :4]).sum(axis=2) * TEXT_GRID**2
        return {"things": things, "text": text.clip(0, 1), "may_hold_text": self.may_hold_text}


def read_marks(work: Path) -> dict[str, Marks]:
    """By the picture's name."""
    others = json.loads(OTHER_HEADS.read_bytes())
    generated = {path.name for path in work.glob("generated/*.png")}
    return {
        name: _marks(np.reshape(rows, (-1, 4 + len(QUERIES))), others.get(name), name in generated)
        for name, rows in json.loads((work / DETECTIONS).read_bytes()).items()
    }


def read_faces(work: Path) -> dict[str, Edges]:
    """Those heads that show a person's face."""
    found = {}
    for name, listed in json.loads((work / DETECTIONS).read_bytes()).items():
        rows = np.reshape(listed, (-1, 4 + len(QUERIES)))
        found[name] = _likely(rows, rows[:, _FACE], _CLEAR_FACE, _CLEAR_FACE)[:, :4]
    return found


def _marks(rows: Edges, other_heads: list[list[int]] | None, generated: bool) -> Marks:
    faces = _likely(rows, rows[:, _FACE], 0.12, 0.04)
    faces[:, :4] += _FACE_TO_HEAD * np.tile(sides_of(faces[:, :4]), 2)
    turned = _likely(rows, rows[:, _HEAD], 0.1, 0.04)
    turned = turned[~_overlaps(turned, faces[faces[:, 4] == SURE])]
    faces = faces[(faces[:, 4] == SURE) | ~_overlaps(faces, turned)]
    heads = np.vstack([faces, turned])
    figures = _likely(rows, rows[:, _PERSON:].max(axis=1), 0.06, 0.025)
    boxes = figures[:, :4]
    parts = (overlap(boxes[:, None], boxes) > 0.8 * areas_of(boxes)[:, None]) & np.tri(len(boxes), k=-1, dtype=bool)
    figures = figures[~parts.any(axis=1)]
    if other_heads == []:
        return Marks(heads[:0], figures[:0], may_hold_text=generated)
    if other_heads is None:
        # A figure with no head found has one somewhere.
        headless = figures[~_overlaps(figures, heads[heads[:, 4] == SURE])]
        heads = np.vstack([heads, headless * [1, 1, 1, 1, UNSURE]])
    else:
        given = np.column_stack([np.reshape(other_heads, (-1, 4)) / 100, np.full(len(other_heads), SURE)])
        heads = np.vstack([given, heads[~_overlaps(heads, given)]])
    sure = heads[heads[:, 4] == SURE]
    # A head vouches for the likeliest figure that holds it. With none, its body is somewhere below.
    for head in sure:
        holding = overlap(figures[:, :4], head[:4]) > 0.7 * areas_of(head[:4])
        if holding.any():
            figures[holding.argmax(), 4] = SURE
        else:
            body = head[:4] + np.array([-1.5, 0, 1.5, 7]) * np.tile(sides_of(head[:4]), 2)
            figures = np.vstack([figures, [*body.clip(0, 1), UNSURE]])
    return Marks(heads, figures, may_hold_text=generated)


def _likely(rows: Edges, scores: Edges, sure: float, possible: float) -> Edges:
    kept = [at for at in distinct_best(rows[:, :4], scores, MOST_MARKS, 0.4) if scores[at] >= possible]
    return np.column_stack([(rows[kept, :4] - _DRIFT).clip(0, 1), scores[kept] >= sure])


def _overlaps(rows: Edges, others: Edges) -> Edges:
    first, second = rows[:, None, :4], others[:, :4]
    return (overlap(first, second) > 0.5 * np.minimum(areas_of(first), areas_of(second))).any(axis=1)
