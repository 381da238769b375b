"""Writes HEIC at any depth, with Apple's gain map. It needs the extra `heic`."""

from __future__ import annotations

from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .containers import with_auxiliary
from .gain_maps import APPLE_ROLE, GainMap
from .metadata import Metadata, exif_bytes
from .profiles import SRGB, power_curve, profile_of

_MODES = {"uint8": ("L", "LA", "RGB", "RGBA"), "uint16": ("I;16", "LA;16", "RGB;16", "RGBA;16")}
_LOSSLESS = -1
_BT601 = 6


def encoded_heic(
    pixels: NDArray[Any], bits: int, metadata: Metadata, quality: int | None, gain_map: GainMap | None
) -> bytes:
    """With no `quality` it is lossless."""
    height, width, channels = np.atleast_3d(pixels).shape
    mode = _MODES[pixels.dtype.name][channels - 1]
    pictures = import_module("pillow_heif").from_bytes(mode, (width, height), pixels.tobytes())
    exif = metadata.exif()
    if gain_map:
        gain_map.add_to(exif)
        added = pictures.add_frombytes("L", gain_map.picture.size, gain_map.picture.convert("L").tobytes())
        added.info |= {"xmp": gain_map.xmp, "icc_profile": profile_of(SRGB, power_curve(1), grey=True)}
    given = {"icc_profile": metadata.profile, "exif": exif_bytes(exif), "xmp": metadata.xmp, "bit_depth": bits}
    pictures[0].info |= {key: value for key, value in given.items() if value} | _colour_options(metadata)
    file = BytesIO()
    pictures.save(file, quality=quality or _LOSSLESS, primary_index=0)
    return with_auxiliary(file.getvalue(), APPLE_ROLE.encode()) if gain_map else file.getvalue()


def _colour_options(metadata: Metadata) -> dict[str, Any]:
    if not metadata.colour_tags.codes:
        return {}
    primaries, transfer = metadata.colour_tags.codes
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    coding = {"matrix_coefficients": _BT601, "full_range_flag": 1, "save_nclx_profile": True}
    return codes | coding | metadata.light_levels
