"""The options of each job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError
from ..support.options import Options, option

if TYPE_CHECKING:
    from ..colour.steps import EditLike

BUCKET_PRESETS = {"sdxl": (1024**2, 64), "sd15": (512**2, 64), "flux": (1024**2, 32)}
"""The pixel budget, and what the sides are multiples of."""
CLIP_RATIO = "9:16"
COLOUR_ROUNDS = 0
"""Colour's own default for the method's `rounds`."""
FILE_TYPES = ("jpg", "png", "webp", "avif", "tif")

_TYPE_ALIASES = {"jpeg": "jpg", "tiff": "tif"}
_LOSSLESS_TYPES = ("png", "tif")


def _read_file_type(value: object) -> object:
    if not isinstance(value, str):
        return value
    name = value.lower().removeprefix(".")
    return _TYPE_ALIASES.get(name, name)


@dataclass(frozen=True)
class SaveOptions(Options):
    """Its fields are keywords of `save_changed`."""

    eight_bit: bool = option(False, "Saves deeper pictures at 8 bits a channel.")
    file_type: str | None = option(
        None, "Saves in this format, not in the source's.", choices=FILE_TYPES, read=_read_file_type
    )
    quality: int | None = option(
        None, "From 1 to 100. Otherwise 95 for JPEG and WebP, and 90 for AVIF and HEIC.", int, limits=(1, 100)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quality and self.file_type in _LOSSLESS_TYPES:
            raise InputError(f"{self.file_type} is lossless, and has no quality. Leave that out, or choose webp.")


@dataclass(frozen=True)
class PasteOptions(Options):
    feather: float = option(
        0.05, "How far in from its edges the edit fades in, as a share of the crop's shorter side.", limits=(0, 0.5)
    )


@dataclass(frozen=True)
class ColourOptions(Options):
    strength: float = option(1.0, "0 changes nothing, and 2 doubles the edit.", limits=(0, 2))
    steps: EditLike | None = option(None, "Applies these instead of choosing, like 'black 0.04, +contrast'.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and not isinstance(self.steps, str):
            object.__setattr__(self, "steps", tuple(self.steps))


@dataclass(frozen=True)
class BucketOptions(Options):
    buckets: str = option("sdxl", "The model that you will train.", choices=BUCKET_PRESETS)
    upscale: bool = option(False, "Enlarges small pictures, which otherwise get smaller buckets.")
    pixels: int | None = option(None, "The most pixels in a bucket, such as 589824.", int, limits=(64**2, 8192**2))
    multiple: int | None = option(None, "What a bucket's sides are multiples of.", int, limits=(1, 512))


@dataclass(frozen=True)
class CameraOptions(Options):
    one_box: bool = option(False, "The same box for all the frames.")
    zoom: float = option(1.0, "Divides the sides of the largest crop.", limits=(1, 8))
