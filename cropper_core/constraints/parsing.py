"""Reads ratios and sizes as people type them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from ..errors import InputError

if TYPE_CHECKING:
    from ..geometry import Size

RatioLike: TypeAlias = str | float | tuple[float, float]
SizeLike: TypeAlias = str | tuple[int, int]

FREE = "free"
MAX_RATIO = 100
MAX_OUTPUT_SIDE = 16384

_NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?|[.,]\d{1,20})"
_PRINT_UNIT = r"""(?:\s*(?:cm|mm|in|inch|inches|["”]))"""
_RATIO = re.compile(rf"{_NUMBER}(?:{_PRINT_UNIT}?\s*[:∶/x×*]\s*{_NUMBER}({_PRINT_UNIT})?)?")
_SIZE = re.compile(r"(\d{1,9})(?:\s*px)?\s*[x×*]\s*(\d{1,9})(\s*px)?")
_GROUPED_WIDTH = re.compile(r"(?<![\d:∶/.x×*])([1-9]\d?)[,.' ](\d{3})(?=\s*[x×*]\s*(?:\d{2}|\d[,.' ]\d{3}))", re.I)
_GROUPED_HEIGHT = re.compile(r"(\d{2}\s*[x×*]\s*[1-9]\d?)[,.' ](\d{3})(?!\s*[\d:∶/x×*])", re.I)
# Prints are measured in numbers under this, and pictures that small are only icons, sprites and square thumbnails.
_PRINT_LIMIT, _LARGEST_POSTER = 100, {70, 100}
_SPRITE_STEP, _LEAST_THUMBNAIL = 16, 32
_LARGEST_RATIO_TERM = 32
_LONGEST_TAG = 60


def _tidy(text: str) -> str:
    return without_digit_groups(unicodedata.normalize("NFKC", text).strip().lower())


def without_digit_groups(text: str) -> str:
    """1,200x630 gives 1200x630."""
    return _GROUPED_HEIGHT.sub(r"\1\2", _GROUPED_WIDTH.sub(r"\1\2", text))


def describe_ratio(ratio: float) -> str:
    """As people say it: 9:16, or 1.91:1."""
    if ratio < 1:
        return ":".join(reversed(describe_ratio(1 / ratio).split(":")))
    near = Fraction(ratio).limit_denominator(_LARGEST_RATIO_TERM)
    if near == Fraction(7, 3) and abs(near - ratio) < 1e-6:
        return "21:9"
    if abs(near - ratio) < 1e-6 and near.numerator <= _LARGEST_RATIO_TERM:
        return f"{near.numerator}:{near.denominator}"
    return f"{ratio:.4g}:1"


def tag_of(label: str) -> str:
    """`label` as part of a file's name: 16:9 gives 16x9."""
    tag = without_digit_groups(unicodedata.normalize("NFC", label))
    tag = re.sub(r"(?<=\d),(?=\d)", ".", tag)
    tag = re.sub(r"(?<=\d)\s*[:∶/x×*]\s*(?=\d)", "x", tag)
    return re.sub(r"[^\w.-]+", "_", tag).strip("._-")[:_LONGEST_TAG] or "crop"


def parse_ratio(ratio: RatioLike) -> float:
    """Width over height, from "16:9", "16/9", "36x24", "1.91:1", "1,5", a pair or a number."""
    terms: Sequence[Any] = ratio if _is_pair(ratio) else (ratio, 1)
    if isinstance(ratio, str):
        terms = _typed_terms(ratio)
    if not all(isinstance(term, Real) and not isinstance(term, bool) for term in terms):
        raise _no_ratio(ratio)
    width, height = map(float, terms)
    if not (height > 0 and 1 / MAX_RATIO <= width / height <= MAX_RATIO):
        raise InputError(f"The ratio {ratio!r} must lie between 1:{MAX_RATIO} and {MAX_RATIO}:1.")
    return width / height


def _is_pair(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, (tuple, list)) and len(value) == 2


def _typed_terms(text: str) -> Sequence[float]:
    match = _RATIO.fullmatch(_tidy(text))
    if not match:
        raise _no_ratio(text)
    width, height, unit = match[1], match[2] or "1", match[3]
    if "," in width + height and "1" not in (width, height) and not unit:
        raise InputError(
            f"In {text!r} the comma may be a decimal mark, or part two ratios. "
            f"Write {text.replace(',', '.')}, or give each ratio by itself."
        )
    return [float(term.replace(",", ".")) for term in (width, height)]


def _no_ratio(value: object) -> InputError:
    if isinstance(value, str) and _SIZE.fullmatch(_tidy(value)):
        return InputError(f"{value!r} is a size in pixels, not a ratio. Give it as the size.")
    return InputError(f"{value!r} is not a ratio. Write it as width:height, like 16:9 or 1.91:1.")


def parse_size(size: SizeLike, longest: int = MAX_OUTPUT_SIDE) -> Size:
    """Width and height in pixels, from "1920x1080" or a pair."""
    if isinstance(size, str) and (match := _SIZE.fullmatch(_tidy(size))):
        width, height = int(match[1]), int(match[2])
    elif _is_pair(size) and all(isinstance(side, Integral) for side in size):
        width, height = map(int, size)
    else:
        raise InputError(f"{size!r} is not a size. Give a width and a height in whole pixels, like 1920x1080.")
    if not (1 <= width <= longest and 1 <= height <= longest):
        raise InputError(f"Each side of the size {width}x{height} must lie between 1 and {longest} pixels.")
    return width, height


def parse_least_size(size: int | SizeLike) -> Size:
    """As `parse_size`, but one number stands for both sides, and 0 for no limit."""
    if isinstance(size, str) and re.fullmatch(r"\d{1,9}", _tidy(size)):
        size = int(_tidy(size))
    if isinstance(size, (int, Integral)):
        size = int(size), int(size)
    if _is_pair(size):
        size = size[0] or 1, size[1] or 1
    return parse_size(size, MAX_OUTPUT_SIDE**2)


def is_free(value: object) -> bool:
    return value is None or (isinstance(value, str) and _tidy(value) == FREE)


def plain_ratio(value: RatioLike | None) -> float | None:
    """For where only a ratio is meant, so that 1200x630 is one too. None and "free" are none."""
    return None if value is None or is_free(value) else parse_ratio(value)


def in_pixels(size: SizeLike) -> str:
    """A format that means this size, however small."""
    return "{}x{}px".format(*parse_size(size))


def parse_format(value: RatioLike | SizeLike | None) -> tuple[float | None, Size | None]:
    """A ratio or an output size, whichever `value` is. None and "free" are neither."""
    if value is None or is_free(value):
        return None, None
    if isinstance(value, str) and (match := _SIZE.fullmatch(_tidy(value))):
        if match[3] or _means_pixels(int(match[1]), int(match[2])):
            return None, parse_size(value)
    elif _is_pair(value) and all(isinstance(side, Integral) for side in value) and _means_pixels(*value):
        return None, parse_size((value[0], value[1]))
    return parse_ratio(value), None


def _means_pixels(width: int, height: int) -> bool:
    """1200x630, 16x16 and 50x50 do. 16x9 and the print size 24x36 are ratios."""
    if width == height and width >= _LEAST_THUMBNAIL:
        return True
    if width % _SPRITE_STEP == height % _SPRITE_STEP == 0:
        return True
    return max(width, height) >= _PRINT_LIMIT and {width, height} != _LARGEST_POSTER
