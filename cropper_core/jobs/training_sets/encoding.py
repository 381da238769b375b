"""Encodes a crop as every trainer reads it: one frame of 8-bit sRGB, as JPEG, PNG or WebP."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from PIL import Image

from ...errors import InputError
from ...geometry import same_shape
from ...imaging.drafts import Draft
from ...imaging.file_formats.animations import require_one_page, typical_frame
from ...imaging.file_formats.colour_tags import ColourTags
from ...imaging.file_formats.encoding import ChangedCopy
from ...imaging.file_formats.metadata import Metadata
from ...imaging.finding import FORMATS
from ...imaging.pixels import at_eight_bits
from ...imaging.reading import encoded, opened, plain, upright
from ...imaging.views import in_srgb
from ...results import Crop
from ..cutting import apply_crop, cut_draft

# kohya takes a suffix in one case or the other, but not in a mixture.
TRAINED_SUFFIXES = [case for suffix in (".jpg", ".jpeg", ".png", ".webp") for case in (suffix, suffix.upper())]
_USUAL_SUFFIXES = {"JPEG": ".jpg", "WEBP": ".webp"}


class _StillCopy(ChangedCopy):
    """Keeps the credits. Trainers ignore profiles, so the colours are converted instead."""

    def of(self, frame: Image.Image, metadata: Metadata) -> bytes:
        return self._shallow([frame], [], replace(metadata, profile=None, colour_tags=ColourTags()))

    def _gain_map(self) -> None:
        return None


def suffix_for(picture: Image.Image, source: Path) -> str:
    kind = FORMATS.get(source.suffix.lower(), "PNG")
    if kind == "JPEG" and picture.has_transparency_data:
        return ".png"
    return source.suffix if source.suffix in TRAINED_SUFFIXES else _USUAL_SUFFIXES.get(kind, ".png")


def cut_picture(draft: Draft, source: Path, crop: Crop) -> Image.Image:
    with opened(source) as header:
        require_one_page(header, source)
    cut = at_eight_bits(cut_draft(typical_frame(draft.picture, source), draft, crop))
    return plain(in_srgb(cut, draft.picture.info.get("icc_profile")))


def encoded_picture(cut: Image.Image, picture: Image.Image, source: Path) -> bytes:
    """`cut` is of `picture`, which was read from `source`."""
    kind = FORMATS[suffix_for(picture, source).lower()]
    # Given a palette picture, the encoder would go back to a palette.
    like = cut if picture.mode == "P" else picture
    copy = _StillCopy(like, source, plain, kind, eight_bit=True, moves_pixels=True)
    return copy.of(cut, Metadata.of(picture, source, kind))


def encoded_mask(path: Path, crop: Crop) -> bytes:
    mask = upright(path)
    if not same_shape(mask.size, crop.source_size):
        sizes = "{}x{} and its picture is {}x{}".format(*mask.size, *crop.source_size)
        raise InputError(f"The mask {path.name} is {sizes}, so they can't line up. Mend or remove the mask.")
    return encoded(plain(at_eight_bits(apply_crop(mask, crop))), "PNG")
