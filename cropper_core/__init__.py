"""Finds the crop that a photographer would choose."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    ConstraintError,
    CropperError,
    InputError,
    LibraryError,
    ModelError,
    ReplyError,
    RequestError,
    VLMError,
)

if TYPE_CHECKING:
    from .api import crop, crop_formats, score
    from .cutting import apply_crop
    from .enhancing import Enhanced, enhance
    from .geometry import Box
    from .results import Crop, Crops

__version__ = "0.2.0"

__all__ = [
    "Box",
    "ConstraintError",
    "Crop",
    "CropperError",
    "Crops",
    "Enhanced",
    "InputError",
    "LibraryError",
    "ModelError",
    "ReplyError",
    "RequestError",
    "VLMError",
    "apply_crop",
    "crop",
    "crop_formats",
    "enhance",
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
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
