"""What a node says about its crops."""

from __future__ import annotations

from collections.abc import Sequence

from ...cropper_core.results import Crop, Usage
from .image_crops import ImageCrops
from .masks import doubt_about

_MOST_CUES_SHOWN = 10


def usage_of(found: Sequence[ImageCrops]) -> Usage:
    return sum((entry.crops.usage for entry in found), Usage())


def summarise(crops: Sequence[Crop]) -> str:
    if len(crops) != 1:
        heading = f"{len(crops)} crops"
    else:
        box = crops[0].box
        heading = f"{box.width}x{box.height} at {box.x}, {box.y}"
    cues = [describe_cues(crop) for crop in crops[:_MOST_CUES_SHOWN] if crop.cues]
    return "\n".join([heading, *cues])


def describe_cues(crop: Crop) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in crop.cues.items())


def describe_notes(found: Sequence[ImageCrops]) -> str:
    lines = []
    for entry in found:
        wanted = entry.constraints
        notes = (*doubt_about(wanted.mask), *doubt_about(wanted.keep), *entry.crops.notes)
        label = image_label(entry.batch_index, len(found), "Subject" if entry.original else "Image")
        lines += [label + note for note in dict.fromkeys(notes)]
    return "\n".join(lines)


def image_label(index: int, count: int, noun: str = "Image") -> str:
    return f"{noun} {index + 1}: " if count > 1 else ""
