"""What a changed copy keeps of its source beside the pixels, and where each format holds that."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, TiffTags
from PIL.PngImagePlugin import PngInfo

from ..reading import opened
from .colour_tags import ColourTags
from .containers import with_nclx, with_png_chunks, with_tiff_tags
from .credits import XMP_IN_PNG, Credits, xmp_packet

_EXIF_MARK = b"Exif\0\0"
_MOST_DPI = 1e6
_HEIF_LIGHT_LEVELS = (
    "content_light_level",
    "mastering_display_colour_volume",
    "ambient_viewing_environment",
    "nominal_diffuse_white_luminance",
)


@dataclass(frozen=True)
class Metadata:
    credits: Credits
    dpi: tuple[float, float] | None
    profile: bytes | None = None
    colour_tags: ColourTags = field(default_factory=ColourTags)
    light_levels: dict[str, Any] = field(default_factory=dict)
    """An HDR HEIC's."""

    @classmethod
    def of(cls, picture: Image.Image, source: Path, kind: str) -> Metadata:
        """For a copy in the format `kind` of `picture`, which was read from `source`."""
        with opened(source) as header:
            tags = ColourTags.of(header, source)
            # A TIFF's tags are read from the open file, and a PNG's may come after its pixels.
            credits = Credits.of(picture if header.format == "PNG" else header)
        profile = picture.info.get("icc_profile") or None
        if not tags.fit_in(kind):
            tags = ColourTags()
        elif profile == tags.profile(picture.mode):
            # It only stood in for the tags.
            profile = None
        light_levels = {key: picture.info[key] for key in _HEIF_LIGHT_LEVELS if key in picture.info}
        return cls(credits, _dpi_of(picture), profile, tags, light_levels)

    @property
    def xmp(self) -> bytes:
        return xmp_packet(self.credits.properties)

    def exif(self) -> Image.Exif:
        exif = Image.Exif()
        exif.update(self.credits.exif)
        self.colour_tags.add_to(exif)
        return exif

    def options(self, kind: str) -> dict[str, Any]:
        """What the encoder takes. `added_to` does the rest."""
        options: dict[str, Any] = {"icc_profile": self.profile, "dpi": self.dpi}
        if kind in ("WEBP", "AVIF"):
            options |= {"exif": exif_bytes(self.exif()), "xmp": self.xmp}
        return {key: value for key, value in options.items() if value}

    def added_to(self, content: bytes, kind: str) -> bytes:
        if kind == "PNG":
            return with_png_chunks(content, self._png_chunks())
        if kind == "TIFF":
            tags = {tag: (TiffTags.ASCII, text + b"\0") for tag, text in self.credits.exif.items()}
            if self.xmp:
                tags[ExifTags.Base.XMLPacket] = TiffTags.BYTE, self.xmp
            return with_tiff_tags(content, tags)
        if kind == "AVIF" and self.colour_tags.codes:
            return with_nclx(content, *self.colour_tags.codes)
        return content

    def _png_chunks(self) -> list[tuple[bytes, bytes]]:
        added = PngInfo()
        for keyword, text in self.credits.texts.items():
            added.add_text(keyword, text)
        if self.xmp:
            added.add_itxt(XMP_IN_PNG, self.xmp)
        if exif := exif_bytes(self.exif()):
            added.add(b"eXIf", exif.removeprefix(_EXIF_MARK))
        return [*self.colour_tags.as_png_chunks(), *(chunk[:2] for chunk in added.chunks)]


def exif_bytes(exif: Image.Exif) -> bytes:
    return exif.tobytes() if exif else b""


def _dpi_of(picture: Image.Image) -> tuple[float, float] | None:
    # Pillow says 1 for a TIFF that gives none.
    if "dpi" not in picture.info or not all(1 < dpi < _MOST_DPI for dpi in picture.info["dpi"]):
        return None
    across, down = map(float, picture.info["dpi"])
    return across, down
