"""Reads ratios and sizes as people type them."""

from __future__ import annotations

import re
import unicodedata
from numbers import Integral, Real
from typing import TypeAlias

from .errors import InputError
from .geometry import Size

RatioLike: TypeAlias = str | float
SizeLike: TypeAlias = str | Size

FREE = "free"
MAX_RATIO = 100
MAX_OUTPUT_SIDE = 16384

_NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?|[.,]\d{1,20})"
_RATIO = re.compile(rf"{_NUMBER}(?:\s*[:∶/x×*]\s*{_NUMBER})?")
_SIZE = re.compile(r"(\d{1,9})\s*[x×*]\s*(\d{1,9})(?:\s*px)?")
# No image is wanted at 16x9 pixels: such a format is a ratio.
_LEAST_FORMAT_SIDE = 32
_LONGEST_TAG = 60


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def tag_of(label: str) -> str:
    """`label` as part of a file's name: 16:9 gives 16x9."""
    tag = re.sub(
        r"(?<=\d)\s*[:∶/x×*]\s*(?=\d)", "x", re.sub(r"(?<=\d),(?=\d)", ".", unicodedata.normalize("NFC", label))
    )
    return re.sub(r"[^\w.-]+", "_", tag).strip("._-")[:_LONGEST_TAG] or "crop"


def parse_ratio(ratio: RatioLike) -> float:
    """Width over height, from "16:9", "16/9", "1.91:1", "1,5" or a number."""
    if isinstance(ratio, Real) and not isinstance(ratio, bool):
        width, height = float(ratio), 1.0
    elif isinstance(ratio, str) and (match := _RATIO.fullmatch(_tidy(ratio))):
        width, height = (float(number.replace(",", ".")) for number in match.groups("1"))
    else:
        raise InputError(f"{ratio!r} is not a ratio. Write it as width:height, like 16:9 or 1.91:1.")
    if not (height > 0 and 1 / MAX_RATIO <= width / height <= MAX_RATIO):
        raise InputError(f"The ratio {ratio!r} must lie between 1:{MAX_RATIO} and {MAX_RATIO}:1.")
    return width / height


def parse_size(size: SizeLike) -> Size:
    """Width and height in pixels, from "1920x1080" or a pair."""
    if isinstance(size, str) and (match := _SIZE.fullmatch(_tidy(size))):
        width, height = map(int, match.groups())
    elif isinstance(size, (tuple, list)) and len(size) == 2 and all(isinstance(side, Integral) for side in size):
        width, height = map(int, size)
    else:
        raise InputError(f"{size!r} is not a size. Give a width and a height in whole pixels, like 1920x1080.")
    if not (1 <= width <= MAX_OUTPUT_SIDE and 1 <= height <= MAX_OUTPUT_SIDE):
        raise InputError(f"Each side of the size {width}x{height} must lie between 1 and {MAX_OUTPUT_SIDE} pixels.")
    return width, height


def parse_least_size(size: int | SizeLike) -> Size:
    """As `parse_size`, but one number stands for both sides, and 0 for no limit."""
    if isinstance(size, str) and re.fullmatch(r"\d{1,9}", _tidy(size)):
        size = int(_tidy(size))
    if isinstance(size, (int, Integral)):
        size = int(size), int(size)
    if isinstance(size, (tuple, list)) and len(size) == 2:
        size = size[0] or 1, size[1] or 1
    return parse_size(size)


def parse_format(value: RatioLike | SizeLike | None) -> tuple[float | None, Size | None]:
    """A ratio or an output size, whichever `value` is. None and "free" are neither."""
    if value is None or (isinstance(value, str) and _tidy(value) == FREE):
        return None, None
    if isinstance(value, (tuple, list)):
        return None, parse_size(value)
    if isinstance(value, str):
        match = _SIZE.fullmatch(_tidy(value))
        if match and max(map(int, match.groups())) >= _LEAST_FORMAT_SIDE:
            return None, parse_size(value)
    return parse_ratio(value), None
