"""Frames a person as a head, shoulders, half or full shot. Lengths are in face heights, from hairline to chin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..geometry import Edges, Size, largest_sides, placed, sides_of
from ..subjects.faces import Face
from .sizes import Sides


class Shot(NamedTuple):
    above: float
    """From the eyes to the top of the frame."""
    below: float
    """And to its bottom, which falls between joints."""
    least_width: float
    ratio: float = 4 / 5
    """For when none is given, so that a folder comes out matched."""


SHOTS = {
    "head": Shot(0.84, 1.06, 1.35),
    "shoulders": Shot(1.05, 1.85, 1.95),
    "half": Shot(1.3, 3.0, 2.7),
    "full": Shot(1.4, 9.3, 3.0, 2 / 3),
}

# Below the eyes, shoulders are at 1.0, elbows at 2.5, hips and wrists at 3.4 to 3.8, knees at 5.9 and ankles at 8.0.
_BETWEEN_JOINTS = np.array([1.85, 3.0, 4.8, 6.9])
_EYE_LINE = (0.25, 0.48)
"""How far down the frame the eyes may be moved, to make room or to miss a joint."""
_HEADROOM = 0.04
_FOOTROOM = 0.07
_LOOK_ROOM = 0.1
# A body that the picture's edge ends sooner than this has its feet outside.
_SHORTEST_BODY = 7.5
_TOUCHING = 0.015
# A frame may be this share of the shot's height and still pass for it.
_NEARLY = 0.85


def shot_frame(name: str, face: Face, body: Edges | None, ratio: float | None, least: Sides) -> Edges:
    """In pixels, where the picture has no edges."""
    shot, unit = SHOTS[name], face.height
    ratio = ratio or shot.ratio
    above, below, width, centre = shot.above * unit, shot.below * unit, shot.least_width * unit, face.centre
    crown = face.eyes - face.top
    if name == "full" and body is not None:
        crown = max(crown, face.eyes - body[1])
        room = _FOOTROOM * (body[3] - face.eyes + crown)
        above, below = crown + room, body[3] - face.eyes + room
        width, centre = sides_of(body)[0] + 2 * room, (body[0] + body[2]) / 2
    height = max(above + below, width / ratio, least[1], least[0] / ratio)
    if name == "full":
        above += (height - above - below) / 2
    else:
        above, below = _around_the_eyes(height * above / (above + below), height * below / (above + below), crown, unit)
        height = above + below
    spare = (height * ratio - width) / 2
    centre += np.clip(face.facing * _LOOK_ROOM * height * ratio, -spare - 0.1 * unit, spare + 0.1 * unit)
    return placed(np.array([centre - height * ratio / 2, face.eyes - above]), np.array([height * ratio, height]))


def _around_the_eyes(above: float, below: float, crown: float, unit: float) -> tuple[float, float]:
    """Moves the frame up for headroom, and its bottom off any joint. It grows only if moving isn't enough."""
    height, (highest, lowest) = above + below, _EYE_LINE
    above = min(max(above, crown + _HEADROOM * height), lowest * height)
    ends = _BETWEEN_JOINTS * unit
    if not ends[0] < height - above < ends[-1]:
        return above, height - above
    aboves = np.maximum(height - ends, np.maximum(ends * highest / (1 - highest), crown + _HEADROOM * height))
    growth = np.where(aboves <= lowest * (aboves + ends), aboves + ends - height, np.inf)
    best = np.lexsort([np.abs(aboves - above), growth.round(6)])[0]
    return float(aboves[best]), float(ends[best])


def within_picture(target: Edges, face: Face, image_size: Size, least: Sides, padding: bool) -> Edges:
    """Where the body ends at the picture's edge, the frame closes in sooner than leave the head low in it."""
    width, height = sides_of(target)
    ratio, above, to_bottom = width / height, face.eyes - target[1], image_size[1] - face.eyes
    head = SHOTS["head"]
    closest = max((head.above + head.below) * face.height, head.least_width * face.height / ratio)
    fitting = min(height, max(above + to_bottom, closest, least[1], least[0] / ratio))
    if not padding:
        fitting = min(fitting, largest_sides(image_size, ratio)[1])
    # A frame that has shrunk keeps its headroom, as far as the eyes' place allows.
    top = face.eyes - min(above, _EYE_LINE[1] * fitting) if fitting < height else target[1]
    if not (padding and to_bottom < head.below * face.height):
        top = min(top, image_size[1] - fitting)
    sides = np.array([fitting * ratio, fitting])
    left = face.centre - (face.centre - target[0]) * fitting / height
    return placed(np.array([left, top]), sides)


def shortfall(name: str, face: Face, body: Edges | None, wanted: Edges, given: Edges, image_size: Size) -> str | None:
    """Why the frame `given` isn't the shot `wanted`, as a clause. None if it passes for it."""
    to_bottom = (image_size[1] - face.eyes) / face.height
    if name == "full":
        at_edge = body is None or body[3] >= (1 - _TOUCHING) * image_size[1]
        if at_edge and to_bottom < _SHORTEST_BODY:
            return "it ends above the feet"
        whole = body is None or ((given[:2] <= body[:2] + 1).all() and (given[2:] >= body[2:] - 1).all())
        return None if whole else "the whole person doesn't fit at this ratio (pad makes room)"
    height = sides_of(given)[1]
    if to_bottom < _NEARLY * SHOTS[name].below and height < _NEARLY * sides_of(wanted)[1]:
        return "it shows too little of the person"
    if height < _NEARLY * sides_of(wanted)[1] or face.chin > given[3] or face.hairline < given[1] - 0.1 * face.height:
        return "it has too little room around the head (pad makes some)"
    if not _EYE_LINE[0] - 0.04 <= (face.eyes - given[1]) / height <= _EYE_LINE[1] + 0.05:
        return "the head is too near its edge (pad makes room)"
    return None
