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
    SubjectNotFound,
    VLMError,
)

if TYPE_CHECKING:
    from .api import crop, crop_formats, find_subjects, save_crop, score
    from .geometry import Box
    from .jobs.cutting import apply_crop
    from .jobs.enhancing import Enhanced, enhance
    from .jobs.formats.fitting import format_set
    from .jobs.pasting import paste_crop
    from .jobs.training_sets.folder import bucket_folder
    from .jobs.video.reframing import reframe
    from .library.forgetting import forget, list_examples, restore
    from .library.own import add_boxes, add_pairs, remember
    from .results import Crop, Crops
    from .subjects.subject import Subject

__version__ = "0.5.0"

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
    "Subject",
    "SubjectNotFound",
    "VLMError",
    "add_boxes",
    "add_pairs",
    "apply_crop",
    "bucket_folder",
    "crop",
    "crop_formats",
    "enhance",
    "find_subjects",
    "forget",
    "format_set",
    "list_examples",
    "paste_crop",
    "reframe",
    "remember",
    "restore",
    "save_crop",
    "score",
]

# Loaded on first use, so that `cropper --help` doesn't wait for torch.
_HOMES = {
    "Box": "geometry",
    "Crop": "results",
    "Crops": "results",
    "apply_crop": "jobs.cutting",
    "crop": "api",
    "crop_formats": "api",
    "Enhanced": "jobs.enhancing",
    "enhance": "jobs.enhancing",
    "score": "api",
    "find_subjects": "api",
    "Subject": "subjects.subject",
    "paste_crop": "jobs.pasting",
    "save_crop": "api",
    "format_set": "jobs.formats.fitting",
    "bucket_folder": "jobs.training_sets.folder",
    "reframe": "jobs.video.reframing",
    "add_boxes": "library.own",
    "add_pairs": "library.own",
    "remember": "library.own",
    "list_examples": "library.forgetting",
    "forget": "library.forgetting",
    "restore": "library.forgetting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
