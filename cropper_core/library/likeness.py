"""Tells which examples are like a picture, so that a taste in portraits isn't forced on a car."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..search.protocols import Analysis
from ..subjects.detections import SceneDetections

_PERSON, _ANIMAL, _SCENE = "person", "animal", "scene"
# A doubtful kind that is rarer than this among the examples is likely a miss, such as a person too small to find.
_USUAL_SHARE = 0.2
# Embeddings tell kinds apart poorly: a landscape may be as near to a portrait as another portrait is.
_SAME_SCENE = 0.9


class Look(NamedTuple):
    kind: str
    """What the picture is about."""
    is_sure: bool
    embedding: NDArray[np.float32]

    @classmethod
    def of(cls, analysis: Analysis) -> Look:
        return cls(*_kind_of(analysis.detections), analysis.embedding)


def _kind_of(scene: SceneDetections) -> tuple[str, bool]:
    label = next(iter(scene.labels), _SCENE)
    has_head, has_object = len(scene.heads.main) > 0, len(scene.main_objects) > 0
    if label == _ANIMAL:
        return label, has_head or has_object
    if has_object and label != _PERSON:
        # With a head too, it may be a car with its driver, or a portrait beside a car.
        return label, not has_head
    if has_head or len(scene.figures.main):
        return _PERSON, has_head or has_object
    return label, has_object


def are_like(examples: Sequence[Look], picture: Look) -> NDArray[np.bool_]:
    counts = Counter(example.kind for example in examples)
    is_usual = counts[picture.kind] >= _USUAL_SHARE * len(examples)
    same_kind = np.array([example.kind == picture.kind and (example.is_sure or is_usual) for example in examples])
    return same_kind | (nearness(examples, picture) >= _SAME_SCENE)


def nearness(examples: Sequence[Look], picture: Look) -> NDArray[np.float64]:
    return (np.array([example.embedding for example in examples]) @ picture.embedding).astype(np.float64)
