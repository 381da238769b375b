"""Finds the boxes in a reply, whether it is the JSON that was asked for, tuples, or prose around either."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ..geometry import Edges, sides_of
from ..vlm.declining import only_illustrates
from ..vlm.messages import answer_in, without_reasoning
from .notation import Notation

_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d{1,20})?|\.\d{1,20})%?"
_GAP = r"\s{0,40}"
_COMMA = rf"{_GAP},{_GAP}"
_REWRITES = (
    # Numbers that only show the format, or say which examples are meant.
    (r"\b(?:format is|format,? (?:such as|like|e\.g\.,?)) [(\[][^)\]]{1,60}[)\]]", ""),
    (r"\b(?:examples|pictures|images|rounds) [(\[]\d\d?(?:, ?\d\d?){2,4}[)\]]", ""),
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
_SAYS_PERCENT = re.compile(r"\b(?:in|as) (?:percent|%)|\bpercentages\b")
_SAYS_THOUSANDTHS = re.compile(r"box_2d|box_start|thousandths|\bpixels\b")


def read_boxes(reply: str, notation: Notation) -> tuple[Edges, list[float | None]]:
    """The boxes in shares of the picture, in the reply's order, and the rating given with each."""
    text, said, boxes, ratings = answer_in(reply, "crops"), without_reasoning(reply), [], []
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    candidates = list(_written(text, notation))
    whole = _whole([readings[0] for readings in candidates], said, notation)
    for readings in candidates:
        rating = readings[0].get("rating")
        found = [box for written in readings if (box := _box(written, whole, notation)) is not None]
        if found:
            boxes.append(min(found, key=lambda box: _shape_error(box, notation)))
            ratings.append(None if rating is None else float(rating.rstrip("%")))
    # In whatever words or language a refusal quotes our format, it fills in 0 and the whole side.
    if all(box[:3].tolist() == [0, 0, 1] for box in boxes) and only_illustrates(said):
        boxes, ratings = [], []
    return np.array(boxes).reshape(-1, 4), ratings


def _whole(candidates: list[dict[str, str]], said: str, notation: Notation) -> int:
    """What a side of the picture measures in this reply, for numbers that aren't shares: 100 or 1000."""
    boxes = [written for written in candidates if _box(written, 1000, notation) is not None]
    if any(value > 100 for written in boxes for value in _values(written).values()):
        return 1000
    if _SAYS_PERCENT.search(said):
        return 100
    # Only where thousandths weren't asked for is it open what small numbers mean.
    return 100 if notation.tuples and not _SAYS_THOUSANDTHS.search(said) else 1000


def _values(written: dict[str, str]) -> dict[str, float]:
    texts = {name: text for name, text in written.items() if name != "rating"}
    return {name: float(text.rstrip("%")) / (100 if "%" in text else 1) for name, text in texts.items()}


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


def _box(written: dict[str, str], whole: int, notation: Notation) -> Edges | None:
    values = _values(written)
    if max(values.values(), default=0) > 1 + _OVERSHOOT:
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
    if not in_range or sides_of(np.clip(box, 0, 1)).min() <= 0:
        return None
    return box if notation.height_per_width else np.clip(box, 0, 1)


def _shape_error(box: Edges, notation: Notation) -> float:
    width, height = sides_of(box)
    return abs(float(np.log(height / width / (notation.height_per_width or 1))))
