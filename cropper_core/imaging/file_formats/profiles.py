"""Makes the ICC profile that says what a set of primaries and a transfer curve say."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Levels: TypeAlias = NDArray[np.float64]
Curve: TypeAlias = Callable[[Levels], Levels]
"""From stored values to light, both from 0 to 1."""
Primaries: TypeAlias = tuple[float, ...]
"""The x and y of white, red, green and blue."""

_D65 = (0.3127, 0.3290)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
SRGB = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_RGB = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
ADOBE_GAMMA = 563 / 256

PRIMARIES: dict[int, Primaries] = {
    4: (0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
"""By their codes in ITU-T H.273. The others are taken for sRGB's."""

_D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_PAPER_WHITE_NITS = 203
_SHOULDER = 0.5
_CURVE_POINTS = 1024
_HEADER_BYTES = 128


def power_curve(gamma: float) -> Curve:
    return lambda stored: stored**gamma


def srgb_curve(stored: Levels) -> Levels:
    return np.where(stored <= 0.04045, stored / 12.92, ((stored + 0.055) / 1.055) ** 2.4)


def _pq_curve(stored: Levels) -> Levels:
    root = stored ** (1 / 78.84375)
    share = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return _tone_mapped(10_000 * share ** (1 / 0.1593017578125))


def _hlg_curve(stored: Levels) -> Levels:
    highlights = (np.exp((stored - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(stored <= 0.5, stored**2 / 3, highlights)
    return _tone_mapped(1000 * scene**1.2)


def _tone_mapped(nits: Levels) -> Levels:
    """A profile has nothing brighter than white, so highlights roll off towards it."""
    light = nits / _PAPER_WHITE_NITS
    excess = np.maximum(light - _SHOULDER, 0)
    room = 1 - _SHOULDER
    return np.minimum(light, _SHOULDER) + room * excess / (room + excess)


CURVES: dict[int, Curve] = {5: power_curve(2.8), 8: power_curve(1), 16: _pq_curve, 18: _hlg_curve}
"""By their codes in ITU-T H.273. The others are taken for sRGB's."""


def is_like_srgb(primaries: Primaries, curve: Curve) -> bool:
    """A gamma of 2.2 is, which many programs write when they mean sRGB."""
    stored = np.linspace(0, 1, 32)
    return np.allclose(primaries, SRGB, atol=0.002) and np.allclose(curve(stored), srgb_curve(stored), atol=0.012)


def profile_of(primaries: Primaries, curve: Curve, grey: bool = False) -> bytes:
    """A display profile of ICC version 2."""
    light = curve(np.linspace(0, 1, _CURVE_POINTS)).clip(0, 1)
    table = struct.pack(">4s4xI", b"curv", _CURVE_POINTS) + (light * 65535).round().astype(">u2").tobytes()
    name = b"From the source's colour tags\0"
    tags = {
        b"desc": struct.pack(">4s4xI", b"desc", len(name)) + name + bytes(78),
        b"cprt": b"text\0\0\0\0None\0",
        b"wtpt": _xyz_tag(_D50),
    }
    if grey:
        tags[b"kTRC"] = table
    else:
        tags |= zip((b"rXYZ", b"gXYZ", b"bXYZ"), map(_xyz_tag, _colorants(primaries)), strict=True)
        tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), table)
    start = _HEADER_BYTES + 4 + 12 * len(tags)
    directory, body = struct.pack(">I", len(tags)), b""
    for signature, data in tags.items():
        directory += struct.pack(">4sII", signature, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    space = b"GRAY" if grey else b"RGB "
    header = struct.pack(">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, b"mntr", space, b"XYZ ", b"acsp")
    return (header + _fixed_point(_D50)).ljust(_HEADER_BYTES, b"\0") + directory + body


def _colorants(primaries: Primaries) -> Levels:
    """Red, green and blue in XYZ, adapted to the D50 white that profiles share."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    white, colours = xyz[:, 0] / y[0], xyz[:, 1:]
    to_xyz = colours * np.linalg.solve(colours, white)
    gains = np.diag((_BRADFORD @ _D50) / (_BRADFORD @ white))
    return (np.linalg.inv(_BRADFORD) @ gains @ _BRADFORD @ to_xyz).T


def _xyz_tag(xyz: Levels) -> bytes:
    return b"XYZ \0\0\0\0" + _fixed_point(xyz)


def _fixed_point(numbers: Levels) -> bytes:
    return (numbers * 65536).round().astype(">i4").tobytes()
