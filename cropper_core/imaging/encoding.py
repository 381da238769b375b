"""Turns a changed picture into a file's bytes, with all that its source had and the format can hold."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..images import as_array, encoded, plain, reading
from ..viewing import in_srgb
from .animations import ANIMATED, animation_frames, require_one_page
from .colour_tags import ColourTags
from .deep import DEEP_FORMATS, bits_of, encoded_deep, read_deep, require_depth_can_be_kept
from .gain_maps import GainMap, has_heif_gain_map, xmp_segment
from .gif import encoded_gif
from .metadata import Metadata, exif_bytes
from .palettes import PALETTE_SIZE, for_png

_OPTIONS: dict[str, dict[str, Any]] = {
    "AVIF": {"quality": 90},
    "HEIF": {"quality": 90},
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}
# These give alpha the colours' quality.
_QUALITY_WITH_ALPHA = {"AVIF": 100, "HEIF": -1}
_WITHOUT_PROFILES = ("GIF", "BMP")
# Resizing blends colours, so it needs a larger palette. A much larger one would only cost space.
_PALETTE_GROWTH = 4
_LEAST_PALETTE = 16

logger = logging.getLogger(__name__)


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

    def encoded(self) -> bytes:
        picture, source, kind = self.picture, self.source, self.kind
        require_one_page(picture, source)
        moving = animation_frames(picture, source) if kind in ANIMATED else []
        with reading(source):
            metadata = Metadata.of(picture, source, kind)
            bits = bits_of(picture, source)
            if has_heif_gain_map(picture, source):
                logger.warning("Cropper: %s is saved without its HDR gain map. Export it as JPEG to keep that.", source)
        if bits > 8 and self._keeps_depth and not self._pillow_keeps_depth:
            require_depth_can_be_kept(picture, source, kind, bits, animated=bool(moving))
            return self._deep(bits, metadata)
        frames = [self.change(frame) for frame in moving or [picture]]
        if picture.mode == "CMYK" and (frames[0].mode != "CMYK" or kind not in ("JPEG", "TIFF")):
            frames = [plain(in_srgb(frames[0], metadata.profile))]
            metadata = replace(metadata, profile=None, colour_tags=ColourTags())
        if frames[0].mode.startswith("I") and not self._keeps_depth:
            frames = [_at_eight_bits(frame) for frame in frames]
        if kind in _WITHOUT_PROFILES:
            frames = [in_srgb(frame, metadata.profile) for frame in frames]
        return self._by_pillow(frames, [frame.info.get("duration", 0) for frame in moving], metadata)

    @property
    def _keeps_depth(self) -> bool:
        return self.kind in DEEP_FORMATS and not self.eight_bit

    @property
    def _pillow_keeps_depth(self) -> bool:
        return self.picture.mode.startswith(("I", "F")) and self.kind in ("PNG", "TIFF")

    def _deep(self, bits: int, metadata: Metadata) -> bytes:
        pixels = self.change(read_deep(self.picture, self.source, bits))
        quality = None if self.picture.has_transparency_data else _OPTIONS[self.kind].get("quality")
        return encoded_deep(pixels, self.kind, bits, metadata, quality)

    def _by_pillow(self, frames: list[Image.Image], durations: list[float], metadata: Metadata) -> bytes:
        kind, loop = self.kind, self.picture.info.get("loop")
        if kind == "GIF":
            return encoded_gif(frames, durations or [0], loop if durations else None)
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
        options = _OPTIONS.get(self.kind, {}) | first.info
        if self.kind == "PNG" and first.mode in ("1", "P"):
            # Flat colour gains far more from the best packing than a photo does, and takes little time.
            options["compress_level"] = 9
        if self.kind == "WEBP" and self._is_lossless():
            options |= {"lossless": True, "quality": 25, "exact": True}
        if self.kind in _QUALITY_WITH_ALPHA and first.has_transparency_data:
            options["quality"] = _QUALITY_WITH_ALPHA[self.kind]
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

        gain_map = GainMap.of(self.source)
        if gain_map is None:
            return encode(xmp_segment(metadata.xmp))
        if self.moves_pixels:
            gain_map = gain_map.cut(self.change, self.picture.size)
        gain_map.add_to(exif)
        return gain_map.joined(encode, metadata.credits.properties)


def _at_eight_bits(grey: Image.Image) -> Image.Image:
    """Pillow's own conversion clips instead of scaling."""
    return Image.fromarray((as_array(grey) >> 8).astype(np.uint8))
