"""Fills in the time in a file prefix, as core's Save Image does. Free of ComfyUI imports."""

from __future__ import annotations

import re
from datetime import datetime

_NAMED_FORMATS = {
    "date": "yyyy-MM-dd",
    "year": "yyyy",
    "month": "MM",
    "day": "dd",
    "hour": "hh",
    "minute": "mm",
    "second": "ss",
}
_PATTERN = re.compile(rf"%(?:date:([^%]*)|({'|'.join(_NAMED_FORMATS)}))%")
_FIELD = re.compile("yyyy|yy|MM?|dd?|hh?|mm?|ss?")


def dated(prefix: str, now: datetime) -> str:
    """`prefix` with %date:yyyy-MM-dd%, %year% and the like filled in. Other patterns stay."""
    numbers = {"y": now.year, "M": now.month, "d": now.day, "h": now.hour, "m": now.minute, "s": now.second}

    def digits(field: re.Match[str]) -> str:
        letters = field[0]
        number = now.year % 100 if letters == "yy" else numbers[letters[0]]
        return str(number).zfill(len(letters))

    return _PATTERN.sub(lambda found: _FIELD.sub(digits, _NAMED_FORMATS.get(found[2], found[1])), prefix)
