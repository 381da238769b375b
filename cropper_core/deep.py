"""Colour at 16 bits a channel, which Pillow reads as 8. It needs the extra `deep`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from .errors import InputError
from .images import opened

_PNG_DEPTH_BYTE = 24


def is_deep(picture: Image.Image, source: Path) -> bool:
    if picture.format not in ("PNG", "TIFF") or picture.mode not in ("RGB", "RGBA", "CMYK"):
        return False
    with opened(source) as header, source.open("rb") as file:
        if picture.format == "PNG":
            return file.read(_PNG_DEPTH_BYTE + 1)[-1] == 16
        return 16 in np.atleast_1d(header.getexif().get(ExifTags.Base.BitsPerSample, 8))


def can_keep_depth(picture: Image.Image) -> bool:
    # As an array, CMYK's black would be taken for opacity.
    return picture.mode != "CMYK" and find_spec("pyvips") is not None


def read_deep(source: Path) -> NDArray[np.uint16]:
    import pyvips

    try:
        # By name, libvips would take brackets for options, and answer from its cache after the file has changed.
        return pyvips.Image.new_from_source(pyvips.Source.new_from_file(str(source)), "").autorot().numpy()
    except pyvips.Error as error:
        raise InputError(f"Can't read {source} at 16 bits: {error.detail.strip()}") from error


def encoded_deep(pixels: NDArray[Any], kind: str, profile: bytes | None) -> bytes:
    import pyvips

    image = pyvips.Image.new_from_array(pixels, interpretation="rgb16" if pixels.shape[2] > 2 else "grey16").copy()
    if profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    if kind == "PNG":
        return image.pngsave_buffer(compression=3, keep="icc")
    return image.tiffsave_buffer(compression="deflate", keep="icc")
