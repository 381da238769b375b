"""Reads lists of pictures and boxes: JSON Lines, or CSV as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry import Edges, placed
from ..parsing import parse_format
from ..text_files import read_text

_IMAGE_COLUMNS = ("image", "file", "filename", "path", "imagepath", "filepath", "picture", "photo", "source", "name")
# Beside w and h, width and height are the picture's.
_CORNER_AND_SIDES = (("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height"))
_EDGES = (("left", "top", "right", "bottom"), ("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"))
_EXPECTED = "image, x, y, width and height (or left, top, right and bottom)"


class Row(NamedTuple):
    line: int
    image: str
    edges: Edges
    """In pixels of the upright picture or, if none is over 1, in shares of it."""
    ratio: float | None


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
        raise InputError(f"{path}{f', line {line}' * bool(line)}: {cause}") from None
    if not rows:
        raise InputError(f"{path} lists no boxes.")
    return rows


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
    return re.sub(r"\(px\)|[\W_]", "", name.lower())


def _box_columns(fields: Mapping[str, Any]) -> tuple[str, ...] | None:
    return next((names for names in (*_EDGES, *_CORNER_AND_SIDES) if all(name in fields for name in names)), None)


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
    edges = numbers if columns in _EDGES else placed(numbers[:2], numbers[2:])
    return Row(line, image.strip().replace("\\", "/"), edges, size[0] / size[1] if size else ratio)


def _number(name: str, value: Any) -> float:
    text = re.sub(r"[\s']|px$", "", value.lower()) if isinstance(value, str) else repr(value)
    if isinstance(value, str) and re.fullmatch(r"(?!1[.,]000)[1-9]\d?[.,]\d{3}", text):
        raise InputError(f"{name} is {value!r}, which may be thousands or a fraction. Write whole pixels, like 1024.")
    if not re.fullmatch(r"[+-]?(\d{1,9}([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?", text):
        raise InputError(f"{name} is {value!r}, which isn't a number.")
    return float(text.replace(",", "."))
