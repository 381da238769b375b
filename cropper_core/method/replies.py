"""Finds the boxes in a reply, whether it is the JSON that was asked for, tuples, or prose around either."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ..geometry import Edges, sides_of
from ..vlm.messages import answer_in
from .notation import Notation

_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})%?"
_GAP = r"\s{0,40}"
_COMMA = rf"{_GAP},{_GAP}"
_REWRITES = (
    # Qwen2-VL's two corners, a label on the rating alone, and rows of a table or of bare numbers.
    (rf"\(({_NUMBER}{_COMMA}{_NUMBER})\){_COMMA}\(({_NUMBER}{_COMMA}{_NUMBER})\)", r"(\1, \2)"),
    (r"\((?:rating|score) ?[:=]", "("),
    (rf"(?m)^[ |]{{0,9}}({_NUMBER}(?:[ ,|]{{1,20}}{_NUMBER}){{3,4}})[ |.\r]{{0,9}}$", r"(\1)"),
)
_TOKEN = re.compile(
    rf"""[(\[]{_GAP}(?P<tuple>{_NUMBER}(?:[\s,|]{{1,40}}{_NUMBER}){{2,4}}){_GAP}[)\]]
      | (?P<y_first>\bbox_2d|\by_?min{_COMMA}x_?min)
      | (?P<sized>\bw(?:idth)?[ ,|]{{1,9}}h(?:eight)?{_GAP}[)\]|])
      | \b(?P<name>[a-z_]{{1,8}}[12]?)["'*]{{0,2}}[\s:=]["'*\s:=]{{0,9}}(?P<value>{_NUMBER})
      | (?P<brace>[{{}}])""",
    re.VERBOSE,
)
_ORDERS = {
    "edges": ("left", "top", "right", "bottom"),
    "y_first": ("top", "left", "bottom", "right"),
    "sized": ("left", "top", "width", "height"),
}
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
_LEAST_LONG_SIDE = 0.09


def read_boxes(reply: str, notation: Notation) -> tuple[Edges, list[float | None]]:
    """The boxes in shares of the picture, in the reply's order, and the rating given with each."""
    text, boxes, ratings = answer_in(reply, "crops"), [], []
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    for readings in _written(text, notation):
        rating = readings[0].get("rating")
        found = [box for written in readings if (box := _box(written, notation)) is not None]
        if found:
            boxes.append(min(found, key=lambda box: _shape_error(box, notation)))
            ratings.append(None if rating is None else float(rating.rstrip("%")))
    return np.array(boxes).reshape(-1, 4), ratings


def _written(text: str, notation: Notation) -> Iterator[list[dict[str, str]]]:
    """Each box's numbers by name, in each way that they could be meant."""
    named: dict[str, str] = {}
    # At a ratio a width was asked for, so a fourth number may be a height.
    orders, in_object = ["edges", "sized"] if notation.height_per_width else ["edges"], False
    for token in _TOKEN.finditer(text):
        if token.lastgroup in _ORDERS:
            orders = [token.lastgroup]
        elif token["tuple"]:
            values = re.findall(_NUMBER, token["tuple"])
            ways = [_ORDERS["sized"]] if len(values) == 3 else [_ORDERS[order] for order in orders]
            yield [dict(zip(("rating",) * (len(values) == 5) + names, values, strict=False)) for names in ways]
        elif token["brace"]:
            yield [named]
            named, in_object = {}, token["brace"] == "{"
        elif name := _NAMES.get(token["name"]):
            if name == "left" and not in_object:
                yield [named]
                named = {}
            named.setdefault(name, token["value"])
    # An object that was never closed may end in half a number.
    if not in_object:
        yield [named]


def _box(written: dict[str, str], notation: Notation) -> Edges | None:
    texts = {name: text for name, text in written.items() if name != "rating"}
    values = {name: float(text.rstrip("%")) / (100 if "%" in text else 1) for name, text in texts.items()}
    # In thousandths, numbers up to 100 would be a speck in the corner, so they are percentages.
    largest = max(values.values(), default=0)
    whole = 1 if largest <= 1 + _OVERSHOOT else 100 if largest <= 100 and _fills_percent(values, notation) else 1000
    values = {name: value / whole for name, value in values.items()}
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
    sides = sides_of(np.clip(box, 0, 1))
    if not in_range or sides.min() < _LEAST_SIDE or sides.max() < _LEAST_LONG_SIDE:
        return None
    return box if notation.height_per_width else np.clip(box, 0, 1)


def _fills_percent(values: dict[str, float], notation: Notation) -> bool:
    """Whether the box would fit as percentages. A tall crop of a wide picture can be under 100 thousandths wide."""
    width = values.get("width", 0)
    return width * (notation.height_per_width or 0) <= 100 * (1 + _OVERSHOOT)


def _shape_error(box: Edges, notation: Notation) -> float:
    width, height = sides_of(box)
    return abs(float(np.log(height / width / (notation.height_per_width or 1))))
