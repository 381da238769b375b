"""Finds the boxes in a reply, whether it is the JSON that was asked for, tuples, or prose around either."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ..geometry import Edges, sides_of
from .notation import Notation

_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})%?"
_GAP = r"\s{0,40}"
_TOKEN = re.compile(
    # Gemini's own box_2d is y first.
    rf"""(?P<y_first>\bbox_2d["']?{_GAP}:{_GAP})?
        [(\[]{_GAP}(?P<tuple>{_NUMBER}(?:{_GAP},{_GAP}{_NUMBER}){{2,4}}){_GAP}[)\]]
      | \b(?P<name>[a-z_]{{1,8}}[12]?)["'*]{{0,2}}{_GAP}[:=]["'*\s]{{0,9}}(?P<value>{_NUMBER})
      | (?P<end>\}})""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMES = {
    alias: name
    for name, aliases in {
        "left": "left x x1 xmin x_min",
        "top": "top y y1 ymin y_min",
        "right": "right x2 xmax x_max",
        "bottom": "bottom y2 ymax y_max",
        "width": "width w",
        "height": "height h",
    }.items()
    for alias in aliases.split()
}
# Models overshoot an edge a little. Far past it, the numbers are in units that we can't know.
_OVERSHOOT = 0.25
_LEAST_SIDE = 0.005


def read_boxes(reply: str, notation: Notation) -> tuple[Edges, list[float | None]]:
    """The boxes in shares of the picture, in the reply's order, and the rating given with each."""
    boxes, ratings = [], []
    for written in _written(reply.rpartition("</think>")[2].partition("<think>")[0]):
        rating = written.pop("rating", None)
        if (box := _box(written, notation)) is not None:
            boxes.append(box)
            ratings.append(None if rating is None else float(rating.rstrip("%")))
    return np.array(boxes).reshape(-1, 4), ratings


def _written(reply: str) -> Iterator[dict[str, str]]:
    named: dict[str, str] = {}
    for token in _TOKEN.finditer(reply):
        name = _NAMES.get((token["name"] or "").lower())
        if token["tuple"]:
            values = [value.strip() for value in token["tuple"].split(",")]
            edges = ("top", "left", "bottom", "right") if token["y_first"] else ("left", "top", "right", "bottom")
            names = {3: ("left", "top", "width"), 4: edges, 5: ("rating", *edges)}[len(values)]
            yield dict(zip(names, values, strict=True))
        elif token["end"] or name in named:
            yield named
            named = {}
        if name:
            named[name] = token["value"]
    # An object that was opened and never closed may end in half a number.
    if reply.rfind("{") <= reply.rfind("}"):
        yield named


def _box(written: dict[str, str], notation: Notation) -> Edges | None:
    values = {name: float(text.rstrip("%")) / (100 if "%" in text else 1) for name, text in written.items()}
    if max(values.values(), default=0) > 1 + _OVERSHOOT:
        values = {name: value / 1000 for name, value in values.items()}
    try:
        left, top = values["left"], values["top"]
        right = values["right"] if "right" in values else left + values["width"]
        if "bottom" in values or "height" in values or notation.height_per_width is None:
            bottom = values["bottom"] if "bottom" in values else top + values["height"]
        else:
            bottom = top + (right - left) * notation.height_per_width
    except KeyError:
        return None
    box = np.array([left, top, right, bottom])
    in_range = all(-_OVERSHOOT <= value <= 1 + _OVERSHOOT for value in values.values())
    if not in_range or sides_of(np.clip(box, 0, 1)).min() < _LEAST_SIDE:
        return None
    return box if notation.height_per_width else np.clip(box, 0, 1)
