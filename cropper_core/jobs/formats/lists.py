"""Reads a list of formats as people type it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...constraints.parsing import RatioLike, SizeLike, parse_format, parse_size, tag_of, without_digit_groups
from ...errors import InputError
from ...geometry import Box, Edges, Size, frame, sides_of, to_pixels

DEFAULT_FORMATS = "square = 1:1\nportrait = 4:5\nstory = 9:16\nwide = 16:9\nlink = 1200x630"
SHORT_SIDE = 1080
"""Of a format that is given as a ratio."""
MAX_FORMATS = 32
SIDES = ("left", "top", "right", "bottom")

AUTO = "auto"
"""The side that covers least."""
FormatsLike: TypeAlias = RatioLike | Iterable[RatioLike | SizeLike]

_MOST_CHARACTERS = 200
_TITLE_PERCENT = 25
_EXAMPLE = "A full line is: story = 9:16 title top 20%"
_COMMENT = re.compile(r"(?<![^\n\r])[ \t\ufeff]*#[^\n\r]*")
_SEPARATOR = re.compile(r"[\n\r;]|,\s(?!\s*title)", re.IGNORECASE)
# "story = ", "story: " or "story "
_NAME = re.compile(r"([^=]+)=|([^\W\d][^:=]*?)(?::\s|(?<!\d):|\s(?=\d+\s*[.,:/x×*]\s*\d))")
_TWO_NUMBERS = re.compile(r"\d\s*[:∶/x×*]\s*\d", re.IGNORECASE)
_TITLE = re.compile(rf"[\s,]title[\s:]+({'|'.join(SIDES)}|{AUTO})(?:\s+(\d{{1,2}})\s*%?)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Format:
    name: str
    """Safe as part of a file's name."""
    size: Size
    title_side: str | None = None
    title_share: float = 0.0

    @property
    def reserved(self) -> Edges:
        """The share of each side, in the order of edges, that the title takes."""
        return np.array([self.title_share * (side == self.title_side) for side in SIDES])

    def body_of(self, boxes: Edges) -> Edges:
        """What the title leaves of each box."""
        return boxes + self.reserved * [1, 1, -1, -1] * np.tile(sides_of(boxes), 2)

    @property
    def title(self) -> Box | None:
        """In pixels of the output."""
        if self.title_side is None:
            return None
        edges, at = frame(self.size) * [0, 0, 1, 1], SIDES.index(self.title_side)
        edges[(at + 2) % 4] = self.body_of(edges)[at]
        return Box.from_edges(edges)


def parse_formats(formats: FormatsLike) -> list[Format]:
    """From lines like "story = 9:16 title top 20%", in which only the ratio or size is needed."""
    parsed: list[Format] = []
    for entry in formats if isinstance(formats, Iterable) and not isinstance(formats, str) else [formats]:
        for line in _SEPARATOR.split(_COMMENT.sub("", entry)) if isinstance(entry, str) else [entry]:
            parsed += _parse_line(line)
            if len(parsed) > MAX_FORMATS:
                raise InputError(f"A set holds at most {MAX_FORMATS} formats.")
    names = [each.name.casefold() for each in parsed]
    if not names:
        raise InputError("There are no formats. Give one on each line, like: story = 9:16")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two formats are named {twice[0]!r}. Name them apart, like: story = 9:16")
    return parsed


def _parse_line(line: RatioLike | SizeLike) -> list[Format]:
    if not isinstance(line, str):
        return [_format(line, "x".join(map(str, line)) if isinstance(line, (tuple, list)) else str(line))]
    line = without_digit_groups(line.strip(" \t\ufeff\xa0,"))
    if not line:
        return []
    if len(line) > _MOST_CHARACTERS:
        raise InputError(f"The format {line[:30]!r}... is over {_MOST_CHARACTERS} characters long.")
    name, title = _NAME.match(line), _TITLE.search(line)
    shape = line[name.end() if name else 0 : title.start() if title else None].strip(" ,")
    try:
        return [_format(shape, (name[1] or name[2]) if name else shape, *(title.groups() if title else ()))]
    except InputError as error:
        # Beside a lone number a comma may be a decimal mark, and otherwise it parts two formats.
        parts = line.split(",")
        if "," in shape and all(_TWO_NUMBERS.search(part) for part in parts):
            return [each for part in parts for each in _parse_line(part)]
        hint = "Put a space after a comma that parts two formats." if "," in shape else _EXAMPLE
        raise InputError(f"Can't use the format {line!r}. {error} {hint}") from None


def _format(shape: RatioLike | SizeLike, name: str, side: str | None = None, percent: str | None = None) -> Format:
    ratio, size = parse_format(shape)
    if size is None:
        if ratio is None:
            raise InputError("A format in a set needs a ratio or a size.")
        size = parse_size(tuple(to_pixels(SHORT_SIDE * np.array([ratio, 1]) / min(ratio, 1))))
    share = int(percent or _TITLE_PERCENT) / 100 if side else 0.0
    if side and not 0.05 <= share <= 0.6:
        raise InputError("A title takes from 5% to 60%.")
    return Format(tag_of(name), size, side and side.lower(), share)
