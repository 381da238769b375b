"""Finds the crop that a photographer would choose."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    ConstraintError,
    CropperError,
    DiskFullError,
    InputError,
    LibraryError,
    ModelError,
    ReplyError,
    RequestError,
    VLMError,
)

if TYPE_CHECKING:
    from .api import crop, crop_formats, save_crop, score
    from .bucketing.folder import bucket_folder
    from .cutting import apply_crop
    from .enhancing import Enhanced, enhance
    from .formats.fitting import format_set
    from .geometry import Box
    from .library.own import add_boxes, add_pairs, remember
    from .results import Crop, Crops
    from .video.reframing import reframe

__version__ = "0.4.0"

__all__ = [
    "Box",
    "ConstraintError",
    "Crop",
    "CropperError",
    "Crops",
    "DiskFullError",
    "Enhanced",
    "InputError",
    "LibraryError",
    "ModelError",
    "ReplyError",
    "RequestError",
    "VLMError",
    "add_boxes",
    "add_pairs",
    "apply_crop",
    "bucket_folder",
    "crop",
    "crop_formats",
    "enhance",
    "format_set",
    "reframe",
    "remember",
    "save_crop",
    "score",
]

# Loaded on first use, so that `cropper --help` doesn't wait for torch.
_HOMES = {
    "Box": "geometry",
    "Crop": "results",
    "Crops": "results",
    "apply_crop": "cutting",
    "crop": "api",
    "crop_formats": "api",
    "Enhanced": "enhancing",
    "enhance": "enhancing",
    "score": "api",
    "save_crop": "api",
    "format_set": "formats.fitting",
    "bucket_folder": "bucketing.folder",
    "reframe": "video.reframing",
    "add_boxes": "library.own",
    "add_pairs": "library.own",
    "remember": "library.own",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
