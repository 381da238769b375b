"""Gives a crop its doubt, with a note that says what is wrong and what would help."""

from __future__ import annotations

from dataclasses import replace
from math import log

import numpy as np

from ..constraints.parsing import parse_ratio
from ..constraints.value import Constraints
from ..geometry import Edges, Size, frame, largest_sides, share_kept, sides_of
from ..results import DOUBTFUL, Crop
from ..subjects.detections import SceneDetections
from ..subjects.doubt import doubt_about

_COMMON_RATIOS = {name: parse_ratio(name) for name in ("9:16", "2:3", "3:4", "4:5", "1:1", "5:4", "4:3", "3:2", "16:9")}
_SURE_CUT = 0.25
"""A subject that the user gave is surely spoilt by losing this share."""


def judged(crop: Crop, scene: SceneDetections, constraints: Constraints, given: Edges | None = None) -> Crop:
    """`given` is the user's own subject, in pixels, which stands in for the picture's."""
    edges, scale = np.array(crop.box.edges), frame(crop.source_size)
    doubt = doubt_about(scene, edges / scale, chosen=given is not None or constraints.tightness > 0)
    notes, value = list(doubt.notes), doubt.value
    if doubt.cut is not None:
        notes[0] += remedy(doubt.cut * scale, crop.source_size, constraints.ratio)
    if crop.subject_cut:
        lost = 0 if given is None else 1 - float(share_kept(edges, given))
        value = max(value, DOUBTFUL + (1 - DOUBTFUL) * min(lost / _SURE_CUT, 1))
    return replace(crop, doubt=round(float(value), 3), notes=(*crop.notes, *notes))


def remedy(subject: Edges, image_size: Size, ratio: float | None) -> str:
    """For a subject that no crop at `ratio` can hold: a sentence, after a space. Otherwise nothing."""

    def fits(other: float | None) -> bool:
        return bool((sides_of(subject) <= largest_sides(image_size, other) + 1).all())

    if ratio is None or fits(ratio):
        return ""
    roomy = [name for name, other in _COMMON_RATIOS.items() if fits(other)]
    if not roomy:
        return " It would fit with pad."
    return f" It would fit at {min(roomy, key=lambda name: abs(log(_COMMON_RATIOS[name] / ratio)))}, or with pad."
