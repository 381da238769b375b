"""Pictures of more than 8 bits a channel, which Pillow reads as 8. All but HEIC need the extra `deep`."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ...errors import InputError
from .containers import heif_properties, png_chunks, with_nclx
from .metadata import Metadata
from .profiles import SRGB, profile_of, srgb_curve

DEEP_FORMATS = ("PNG", "TIFF", "AVIF", "HEIF")
MOST_HEIF_BITS = 12

_PNG_DEPTH_BYTE = 8
_AV1_HIGH_DEPTH, _AV1_TWELVE_BITS = 0x40, 0x20
_MILLIMETRES_AN_INCH = 25.4
_DEFAULT_DPI = (72, 72)
_VIPS_EXIF_NAMES = {ExifTags.Base.Artist: "exif-ifd0-Artist", ExifTags.Base.Copyright: "exif-ifd0-Copyright"}
OR_EIGHT_BITS = "give --8-bit (in Python, eight_bit=True) to save it at 8"


def bits_of(header: Image.Image, source: Path) -> int:
    """In each channel of the file."""
    if header.format == "PNG":
        return png_chunks(source, [b"IHDR"])[b"IHDR"][_PNG_DEPTH_BYTE]
    if header.format == "TIFF":
        return int(np.max(getattr(header, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, 8)))
    if header.format == "AVIF":
        return _avif_bits(dict(heif_properties(source)))
    return header.info.get("bit_depth", 8)


def _avif_bits(properties: dict[bytes, bytes]) -> int:
    # A grid of tiles has only pixi, and old encoders wrote only av1C.
    if b"pixi" in properties:
        return properties[b"pixi"][-1]
    flags = properties.get(b"av1C", bytes(3))[2]
    return 12 if flags & _AV1_TWELVE_BITS else 10 if flags & _AV1_HIGH_DEPTH else 8


def require_depth_can_be_kept(picture: Image.Image, source: Path, kind: str, bits: int, animated: bool) -> None:
    # As an array, CMYK's black would be taken for opacity.
    if animated or picture.mode in ("CMYK", "LAB"):
        what = "an animation" if animated else picture.mode
        raise InputError(f"{source} has {bits} bits a channel, which can't be kept in {what}: {OR_EIGHT_BITS}.")
    if {picture.format, kind} != {"HEIF"} and find_spec("pyvips") is None:
        raise InputError(
            f'{source} has {bits} bits a channel. Run `pip install "pyvips[binary]"` to keep them, or {OR_EIGHT_BITS}.'
        )


def read_deep(picture: Image.Image, source: Path, bits: int) -> NDArray[np.uint16]:
    """Upright, as [height, width, channels] with 65535 for white."""
    if picture.format == "HEIF":
        pixels = np.array(import_module("pillow_heif").open_heif(source, convert_hdr_to_8bit=False))
    else:
        pixels = _read_by_vips(source)
    # Both shift fewer bits to the top, which leaves white and opaque a little short.
    return np.atleast_3d(pixels if bits >= 16 else pixels | pixels >> bits)


def _read_by_vips(source: Path) -> NDArray[np.uint16]:
    import pyvips

    try:
        # By name, libvips would take brackets for options, and answer from its cache after the file has changed.
        return pyvips.Image.new_from_source(pyvips.Source.new_from_file(str(source)), "").autorot().numpy()
    except pyvips.Error as error:
        raise InputError(f"Can't read {source} at its depth ({error.detail.strip()}): {OR_EIGHT_BITS}.") from error


def encoded_deep(pixels: NDArray[Any], kind: str, bits: int, metadata: Metadata, quality: int | None) -> bytes:
    """As PNG, TIFF or AVIF. `quality` is AVIF's, where None is the best."""
    import pyvips

    image = pyvips.Image.new_from_array(pixels, interpretation="rgb16" if pixels.shape[2] > 2 else "grey16")
    across, down = (dpi / _MILLIMETRES_AN_INCH for dpi in metadata.dpi or _DEFAULT_DPI)
    image = image.copy(xres=across, yres=down)
    if metadata.profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", metadata.profile)
    if kind == "PNG":
        return metadata.added_to(image.pngsave_buffer(compression=3, keep="icc"), kind)
    if kind == "TIFF":
        return metadata.added_to(image.tiffsave_buffer(compression="deflate", resunit="inch", keep="icc"), kind)
    return _encoded_avif(image, min(bits, MOST_HEIF_BITS), metadata, quality)


def _encoded_avif(image: Any, bits: int, metadata: Metadata, quality: int | None) -> bytes:
    import pyvips

    codes = None if metadata.profile else metadata.colour_tags.codes
    if codes:
        stand_in = profile_of(SRGB, srgb_curve, grey=image.bands < 3)
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", stand_in)
    if metadata.xmp:
        image.set_type(pyvips.GValue.blob_type, "xmp-data", metadata.xmp)
    for tag, text in metadata.credits.exif.items():
        image.set_type(pyvips.GValue.gstr_type, _VIPS_EXIF_NAMES[ExifTags.Base(tag)], text.decode(errors="replace"))
    avif = image.heifsave_buffer(compression="av1", bitdepth=bits, Q=quality or 100, effort=3)
    return with_nclx(avif, *codes) if codes else avif
