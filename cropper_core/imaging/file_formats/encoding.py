"""Turns a changed picture into a file's bytes, with all that its source had and the format can hold."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..pixels import as_array, at_eight_bits
from ..reading import encoded, opened, plain
from ..views import in_srgb
from .animations import ANIMATED, animation_frames, require_one_page
from .colour_tags import ColourTags
from .conversion import for_jpeg
from .deep import DEEP_FORMATS, MOST_HEIF_BITS, bits_of, encoded_deep, read_deep, require_depth_can_be_kept
from .gain_maps import GainMap, require_no_lost_gain_map, xmp_segment
from .gif import encoded_gif
from .heic import encoded_heic
from .metadata import Metadata, exif_bytes
from .palettes import PALETTE_SIZE, for_png

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}
_HEIF_QUALITY = 90
# Below this a JPEG is meant to be small, so its colour is stored at half size.
_FULL_CHROMA_QUALITY = 90
_WITHOUT_PROFILES = ("GIF", "BMP")
# Resizing blends colours, so it needs a larger palette. A much larger one would only cost space.
_PALETTE_GROWTH = 4
_LEAST_PALETTE = 16


@dataclass(frozen=True)
class ChangedCopy:
    picture: Image.Image
    source: Path
    """The file that `picture` was read from."""
    change: Callable[[Any], Any]
    kind: str
    """The format, as Pillow names it."""
    eight_bit: bool
    moves_pixels: bool
    quality: int | None = None
    """For the lossy formats, in place of their usual one."""

    def encoded(self) -> bytes:
        picture, source, kind = self.picture, self.source, self.kind
        with opened(source) as header:
            metadata = Metadata.of(picture, source, kind)
            bits = bits_of(header, source)
            if kind in ("AVIF", "HEIF") and not self.eight_bit:
                require_no_lost_gain_map(header, source)
            require_one_page(header, source)
        moving = animation_frames(picture, source) if kind in ANIMATED else []
        if bits > 8 and self._keeps_depth and not self._pillow_keeps_depth:
            require_depth_can_be_kept(picture, source, kind, bits, animated=bool(moving))
            return self._deep(bits, metadata)
        frames = [self.change(frame) for frame in moving or [picture]]
        if picture.mode == "CMYK" and (frames[0].mode != "CMYK" or kind not in ("JPEG", "TIFF")):
            frames = [plain(in_srgb(frames[0], metadata.profile))]
            metadata = replace(metadata, profile=None, colour_tags=ColourTags())
        if frames[0].mode.startswith("I") and not self._keeps_depth:
            frames = [at_eight_bits(frame) for frame in frames]
        if kind == "JPEG":
            frames = [for_jpeg(frames[0], source)]
        if kind in _WITHOUT_PROFILES:
            frames = [in_srgb(frame, metadata.profile) for frame in frames]
        return self._shallow(frames, [frame.info.get("duration", 0) for frame in moving], metadata)

    @property
    def _keeps_depth(self) -> bool:
        return self.kind in DEEP_FORMATS and not self.eight_bit

    @property
    def _pillow_keeps_depth(self) -> bool:
        return self.picture.mode.startswith(("I", "F")) and self.kind in ("PNG", "TIFF")

    def _deep(self, bits: int, metadata: Metadata) -> bytes:
        pixels = self.change(read_deep(self.picture, self.source, bits))
        if self.kind == "HEIF":
            return encoded_heic(pixels, min(bits, MOST_HEIF_BITS), metadata, self._heif_quality, self._gain_map())
        return encoded_deep(pixels, self.kind, bits, metadata, self._heif_quality)

    @property
    def _heif_quality(self) -> int | None:
        """AVIF and HEIC give alpha the colours' quality, so a picture with alpha gets their best, which is None."""
        return None if self.picture.has_transparency_data else self.quality or _HEIF_QUALITY

    def _gain_map(self) -> GainMap | None:
        gain_map = GainMap.of(self.source)
        if gain_map is None or not gain_map.fits_in(self.kind):
            return None
        return gain_map.cut(self.change, self.picture.size) if self.moves_pixels else gain_map

    def _shallow(self, frames: list[Image.Image], durations: list[float], metadata: Metadata) -> bytes:
        kind, loop = self.kind, self.picture.info.get("loop")
        if kind == "GIF":
            return encoded_gif(frames, durations or [0], loop if durations else None)
        if kind == "HEIF":
            return encoded_heic(as_array(frames[0]), 8, metadata, self._heif_quality, self._gain_map())
        if kind == "PNG" and self.picture.mode == "P" and frames[0].mode != "P":
            frames = for_png(frames, self._palette_size())
        for frame in frames:
            frame.info = {key: value for key, value in frame.info.items() if key == "transparency"}
        options = self._options(frames[0]) | metadata.options(kind)
        if durations:
            # A GIF with no count plays once, and the other formats would take none for ever.
            options |= {"loop": 1 if loop is None else loop}
            options |= {"save_all": True, "append_images": frames[1:], "duration": durations}
        if kind == "JPEG":
            return self._jpeg(frames[0], options, metadata)
        return metadata.added_to(encoded(frames[0], kind, **options), kind)

    def _palette_size(self) -> int:
        if self.picture.format == "GIF":
            # Each of its frames may have a palette of its own.
            return PALETTE_SIZE
        entries = len(self.picture.getpalette() or ()) // 3
        return int(np.clip(_PALETTE_GROWTH * entries, _LEAST_PALETTE, PALETTE_SIZE))

    def _options(self, first: Image.Image) -> dict[str, Any]:
        options = dict(_OPTIONS.get(self.kind, {}))
        if self.kind == "PNG" and first.mode in ("1", "P"):
            # Flat colour gains far more from the best packing than a photo does, and takes little time.
            options["compress_level"] = 9
        if self.kind == "JPEG" and self.quality:
            options |= {"quality": self.quality, "subsampling": 0 if self.quality >= _FULL_CHROMA_QUALITY else 2}
        if self.kind == "WEBP" and self.quality:
            options["quality"] = self.quality
        elif self.kind == "WEBP" and self._is_lossless():
            options |= {"lossless": True, "quality": 25, "exact": True}
        if self.kind == "AVIF":
            options["quality"] = 100 if first.has_transparency_data else self.quality or _HEIF_QUALITY
        return options

    def _is_lossless(self) -> bool:
        if self.picture.format != "WEBP":
            return self.picture.format not in ("JPEG", "MPO", "AVIF", "HEIF")
        chunk = re.search(rb"VP8[L ]", self.source.read_bytes())
        return chunk is not None and chunk[0] == b"VP8L"

    def _jpeg(self, frame: Image.Image, options: dict[str, Any], metadata: Metadata) -> bytes:
        exif = metadata.exif()

        def encode(segments: bytes) -> bytes:
            return encoded(frame, "JPEG", exif=exif_bytes(exif), extra=segments, **options)

        gain_map = self._gain_map()
        if gain_map is None:
            return encode(xmp_segment(metadata.xmp))
        gain_map.add_to(exif)
        return gain_map.joined(encode, metadata.credits.properties)
