"""Finds copies of one picture, resized and recompressed ones too, without comparing every pair."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import dctn

from ...imaging.thumbnails import thumbnail

_SIDE, _FREQUENCIES, _COLOUR_CELLS = 64, 16, 4
_PATTERN_BYTES = _FREQUENCIES**2 // 8
# A plain or symmetrical picture has many frequencies near 0, whose signs are noise.
_FAINT = 3.0
_MOST_BITS, _MOST_LEVELS = 24, 10
# Only pictures that agree in a whole band are compared. With 16 bands, two that differ in under 16 bits always do.
_BAND_BYTES = 2


class _Look(NamedTuple):
    pattern: int
    colours: bytes

    @classmethod
    def of(cls, fingerprint: str) -> _Look:
        data = bytes.fromhex(fingerprint)
        return cls(int.from_bytes(data[:_PATTERN_BYTES], "big"), data[_PATTERN_BYTES:])

    def matches(self, other: _Look) -> bool:
        if (self.pattern ^ other.pattern).bit_count() > _MOST_BITS:
            return False
        return all(abs(own - theirs) <= _MOST_LEVELS for own, theirs in zip(self.colours, other.colours, strict=True))


def fingerprint_of(pixels: torch.Tensor) -> str:
    """The signs of its lowest frequencies, then its rough colours."""
    small = thumbnail(pixels, (_SIDE, _SIDE)).cpu().numpy() * 255
    frequencies = dctn(small.mean(axis=2), norm="ortho")[:_FREQUENCIES, :_FREQUENCIES]
    cell = _SIDE // _COLOUR_CELLS
    colours = small.reshape(_COLOUR_CELLS, cell, _COLOUR_CELLS, cell, 3).mean(axis=(1, 3))
    return (np.packbits(frequencies > _FAINT).tobytes() + colours.round().astype(np.uint8).tobytes()).hex()


def look_alike(first: str, second: str) -> bool:
    return _Look.of(first).matches(_Look.of(second))


def originals_of(fingerprints: Mapping[str, str]) -> dict[str, str]:
    """For each name that is a copy of an earlier one, that one."""
    bands: dict[tuple[int, bytes], list[str]] = defaultdict(list)
    looks, originals = {}, {}
    for name, fingerprint in fingerprints.items():
        look = looks[name] = _Look.of(fingerprint)
        pattern = look.pattern.to_bytes(_PATTERN_BYTES, "big")
        keys = [(at, pattern[at : at + _BAND_BYTES]) for at in range(0, _PATTERN_BYTES, _BAND_BYTES)]
        # All smooth pictures have blank bands, and would all be compared.
        keys = [key for key in keys if any(key[1])] or keys[:1]
        candidates = (other for key in keys for other in bands[key])
        if original := next((other for other in candidates if look.matches(looks[other])), None):
            originals[name] = original
            continue
        for key in keys:
            bands[key].append(name)
    return originals
