"""Reads lists of pictures and boxes: JSON Lines, or CSV as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..constraints.parsing import parse_format
from ..errors import InputError
from ..geometry import Edges, placed, sides_of
from ..support.text_files import read_text

_IMAGE_COLUMNS = ("image", "file", "filename", "path", "imagepath", "filepath", "picture", "photo", "source", "name")
# Beside w and h, width and height are the picture's.
_SIDES = (("w", "h"), ("width", "height"))
_CORNERS = (("x", "y"), ("left", "top"))
_CENTRES = (
    *((f"x{word}", f"y{word}") for word in ("center", "centre", "c")),
    *((f"{word}x", f"{word}y") for word in ("center", "centre", "c")),
)
_CENTRE_AND_SIDES = tuple(centre + sides for centre in _CENTRES for sides in _SIDES)
_CORNER_AND_SIDES = tuple(corner + sides for corner in _CORNERS for sides in _SIDES)
_EDGES = (("left", "top", "right", "bottom"), ("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"))
_CLASS_COLUMNS = {"class", "classid", "cls"}
_PERCENT, _PIXELS = re.compile(r"%|percent|pct"), re.compile(r"px|pixels")
_EXPECTED = "image, x, y, width and height (or left, top, right and bottom; or x_center and y_center for x and y)"
WHOLE = 1.011
"""Rounded shares can add up to a little over 1."""


class Row(NamedTuple):
    line: int
    image: str
    edges: Edges
    """In pixels of the upright picture or, if none is over 1, in shares of it."""
    ratio: float | None
    has_unit: bool = False
    """Whether the list says that these are pixels, or percent."""
    may_be_centred: bool = False
    """Whether x and y could be the box's centre, as YOLO's are."""
    has_class: bool = False


def read_rows(path: Path) -> list[Row]:
    """A fault anywhere refuses the whole list, since it may mean that other rows are misread too."""
    text, rows = read_text(path), []
    records = _json_records if text.lstrip().startswith(("{", "[")) else _csv_records
    line = 0
    try:
        for line, record in records(text):
            # A manifest also lists the files that were skipped.
            if not record.get("error"):
                rows.append(_row(line, record))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this isn't JSON ({error.msg}).") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError, csv.Error) as error:
        cause = error if isinstance(error, (InputError, csv.Error)) else f"it needs {_EXPECTED}."
        place = f"{path}, line {line}" if line else path
        raise InputError(f"{place}: {cause}") from None
    if not rows:
        raise InputError(f"{path} lists no boxes.")
    if doubt := _doubt_about(rows):
        raise InputError(f"{path}: {doubt}")
    return rows


def _doubt_about(rows: Sequence[Row]) -> str | None:
    """Some forms can be told from ours only by the list as a whole."""
    edges = np.array([row.edges for row in rows])
    sides = sides_of(edges)
    whole = 1 if max(edges[:, :2].max(), sides.max()) <= WHOLE else 100
    if all(row.may_be_centred for row in rows):
        centred = edges - np.tile(sides, 2) / 2
        fits_centred = np.abs(centred / whole - 0.5).max() <= WHOLE - 0.5
        overflows = whole == 1 and edges.max() > WHOLE
        if fits_centred and (overflows or rows[0].has_class):
            return (
                "x and y look like the centres of the boxes, as YOLO writes them. If they are, name them x_center "
                "and y_center. If they are the top left corner, name them left and top."
            )
    if whole == 100 and edges.max() <= WHOLE * whole and not any(row.has_unit for row in rows):
        return "no box reaches past 100, so these may be percent or pixels. Name the columns like x (%) or x (px)."
    return None


def _json_records(text: str) -> Iterator[tuple[int, Any]]:
    decoder, end, line = json.JSONDecoder(), 0, 1
    for start in (match.start() for match in re.finditer(r"\S", text) if match.start() >= end):
        line, previous = line + text.count("\n", end, start), start
        value, end = decoder.raw_decode(text, start)
        yield from ((line, record) for record in (value if isinstance(value, list) else [value]))
        line += text.count("\n", previous, end)


def _csv_records(text: str) -> Iterator[tuple[int, Any]]:
    """The header is the first row that names the columns, with whichever separator makes it do so."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for header in reader:
            if _box_columns(dict.fromkeys(map(_key, header))):
                for cells in reader:
                    if any(map(str.strip, cells)) and cells != header and not cells[0].startswith("# "):
                        extra = any(map(str.strip, cells[len(header) :]))
                        yield reader.line_num, None if extra else dict(zip(header, cells, strict=False))
                return
    raise InputError(f"no row names the columns {_EXPECTED}.")


def _key(name: str) -> str:
    without_unit = re.sub(r"[\W_](px|pixels|percent|pct)\)?$", "", name.strip().lower())
    return re.sub(r"[\W_]", "", without_unit)


def _box_columns(fields: Mapping[str, Any]) -> tuple[str, ...] | None:
    forms = (*_EDGES, *_CENTRE_AND_SIDES, *_CORNER_AND_SIDES)
    return next((names for names in forms if all(name in fields for name in names)), None)


def _row(line: int, record: Any) -> Row:
    fields = {_key(name): value for name, value in record.items()}
    # The command's own JSON has a list of crops, and a manifest has a box.
    box = fields["crops"][0] if "crops" in fields else fields.get("box", {})
    fields |= box if isinstance(box, dict) else dict(zip(_CORNER_AND_SIDES[0], box, strict=True))
    columns = _box_columns(fields) or _EDGES[0]
    numbers = np.array([_number(name, fields[name]) for name in columns])
    image = next(filter(None, map(fields.get, _IMAGE_COLUMNS)), None)
    if not isinstance(image, str):
        raise InputError("it names no image.")
    ratio, size = parse_format(fields.get("ratio") or None)
    if numbers.max() > 1 and any(re.fullmatch(r"1[.,]000", str(fields[name]).strip()) for name in columns):
        raise InputError("1.000 may be a thousand or one. Write whole pixels, like 1000.")
    written = [name for name in record if _key(name) in columns] + [str(fields[name]) for name in columns]
    units = " ".join(written).lower()
    # Label Studio gives percent, and the picture's size beside it.
    percent = bool(_PERCENT.search(units)) or "originalwidth" in fields
    ours = "crops" in fields or "stamp" in fields
    return Row(
        line,
        image.strip().replace("\\", "/"),
        _edges(numbers / 100 if percent else numbers, columns),
        size[0] / size[1] if size else ratio,
        has_unit=percent or ours or bool(_PIXELS.search(units)),
        may_be_centred=columns[0] == "x" and not ours,
        has_class=not _CLASS_COLUMNS.isdisjoint(fields),
    )


def _edges(numbers: NDArray[np.float64], columns: tuple[str, ...]) -> Edges:
    if columns in _EDGES:
        return numbers
    place, sides = numbers[:2], numbers[2:]
    return placed(place - sides / 2 if columns in _CENTRE_AND_SIDES else place, sides)


def _number(name: str, value: Any) -> float:
    text = re.sub(r"[\s']|(px|%)$", "", value.lower()) if isinstance(value, str) else repr(value)
    if isinstance(value, str) and re.fullmatch(r"(?!1[.,]000)[1-9]\d?[.,]\d{3}", text):
        raise InputError(f"{name} is {value!r}, which may be thousands or a fraction. Write whole pixels, like 1024.")
    if not re.fullmatch(r"[+-]?(\d{1,9}([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?", text):
        raise InputError(f"{name} is {value!r}, which isn't a number.")
    return float(text.replace(",", "."))
