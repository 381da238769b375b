"""The ways other than a profile in which a file says which colours its numbers stand for."""

from __future__ import annotations

import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from .containers import heif_properties, png_chunks
from .profiles import (
    ADOBE_GAMMA,
    ADOBE_RGB,
    CURVES,
    PRIMARIES,
    SRGB,
    Curve,
    Primaries,
    is_like_srgb,
    power_curve,
    profile_of,
    srgb_curve,
)

_PNG_CHUNKS = (b"cICP", b"mDCV", b"cLLI", b"sRGB", b"gAMA", b"cHRM")
_PNG_UNIT = 100_000
_UNSPECIFIED = 2
_SRGB_CODES = (1, 13)
_INTEROP_INDEX = 1
_ADOBE_INDEX = "R03"
_UNCALIBRATED = 0xFFFF
# It isn't in the standard, but some cameras write it.
_ADOBE_COLOUR_SPACE = 2


@dataclass(frozen=True)
class ColourTags:
    chunks: dict[bytes, bytes] = field(default_factory=dict)
    """A PNG's own."""
    codes: tuple[int, int] | None = None
    """Primaries and transfer, as cICP and nclx give them."""
    adobe_rgb: bool = False
    """Cameras say so in EXIF, and embed no profile."""

    @classmethod
    def of(cls, header: Image.Image, source: Path) -> ColourTags:
        """Damaged tags count as none, as they do for viewers."""
        with suppress(struct.error, LookupError, ValueError, TypeError, SyntaxError, OSError):
            if header.format == "PNG":
                chunks = png_chunks(source, _PNG_CHUNKS)
                return cls(chunks, struct.unpack_from("BB", chunks[b"cICP"]) if b"cICP" in chunks else None)
            if header.format in ("AVIF", "HEIF"):
                return cls(codes=_nclx_codes(source))
            if header.format in ("JPEG", "MPO", "TIFF", "WEBP"):
                return cls(adobe_rgb=_says_adobe_rgb(header.getexif()))
        return cls()

    def profile(self, mode: str) -> bytes | None:
        """One that says the same of a picture in `mode`, or None if that is sRGB."""
        with suppress(struct.error, ZeroDivisionError, FloatingPointError, np.linalg.LinAlgError):
            primaries, curve = self._space()
            if self != ColourTags() and mode != "CMYK" and not is_like_srgb(primaries, curve):
                with np.errstate(divide="raise", invalid="raise"):
                    return profile_of(primaries, curve, grey=Image.getmodebase(mode) == "L")
        return None

    def _space(self) -> tuple[Primaries, Curve]:
        if self.codes:
            return PRIMARIES.get(self.codes[0], SRGB), CURVES.get(self.codes[1], srgb_curve)
        if self.adobe_rgb:
            return ADOBE_RGB, power_curve(ADOBE_GAMMA)
        primaries: Primaries = SRGB
        curve: Curve = srgb_curve
        if b"cHRM" in self.chunks and b"sRGB" not in self.chunks:
            primaries = tuple(number / _PNG_UNIT for number in struct.unpack(">8I", self.chunks[b"cHRM"]))
        if b"gAMA" in self.chunks and b"sRGB" not in self.chunks:
            curve = power_curve(_PNG_UNIT / int.from_bytes(self.chunks[b"gAMA"], "big"))
        return primaries, curve

    def fit_in(self, kind: str) -> bool:
        """Whether that format has tags for them. Otherwise they go in as a profile."""
        if self.codes:
            return kind in ("PNG", "AVIF", "HEIF")
        return kind == ("JPEG" if self.adobe_rgb else "PNG")

    def as_png_chunks(self) -> list[tuple[bytes, bytes]]:
        full_range_rgb = (0, 1)
        from_codes = {b"cICP": bytes((*self.codes, *full_range_rgb))} if self.codes else {}
        return list((from_codes | self.chunks).items())

    def add_to(self, exif: Image.Exif) -> None:
        if self.adobe_rgb:
            interop = {_INTEROP_INDEX: _ADOBE_INDEX}
            exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: _UNCALIBRATED, ExifTags.IFD.Interop: interop}


def _nclx_codes(source: Path) -> tuple[int, int] | None:
    """None where they say nothing, or sRGB, which is what the encoders write by themselves."""
    for name, body in heif_properties(source):
        if name == b"colr" and body.startswith(b"nclx"):
            primaries, transfer = struct.unpack_from(">HH", body, 4)
            primaries = _SRGB_CODES[0] if primaries == _UNSPECIFIED else primaries
            transfer = _SRGB_CODES[1] if transfer == _UNSPECIFIED else transfer
            return None if (primaries, transfer) == _SRGB_CODES else (primaries, transfer)
    return None


def _says_adobe_rgb(exif: Image.Exif) -> bool:
    camera = exif.get_ifd(ExifTags.IFD.Exif)
    if camera.get(ExifTags.Base.ColorSpace) == _ADOBE_COLOUR_SPACE:
        return True
    return ExifTags.IFD.Interop in camera and exif.get_ifd(ExifTags.IFD.Interop).get(_INTEROP_INDEX) == _ADOBE_INDEX
