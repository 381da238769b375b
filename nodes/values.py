"""Converts between ComfyUI's values and the core's. Free of ComfyUI imports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..cropper_core.concurrency import Item
from ..cropper_core.constraints import Constraints
from ..cropper_core.cutting import apply_crop, size_for
from ..cropper_core.errors import ConstraintError, InputError
from ..cropper_core.geometry import Box, around, placed, same_shape
from ..cropper_core.images import resampled, size_of
from ..cropper_core.loading import Models, Scoring
from ..cropper_core.masks import MaskLike
from ..cropper_core.parsing import MAX_OUTPUT_SIDE
from ..cropper_core.results import Crop, Crops, Usage
from ..cropper_core.scorers import Look
from .stages import Prompted

CUSTOM = "custom"

_PLACEHOLDER_SHAPE = (64, 64)
_BACKGROUND_BORDER_SHARE = 0.6
_DOUBTFUL_BORDER_SHARE = 0.45
_MOST_CUES_SHOWN = 10


@dataclass(frozen=True)
class ImageCrops:
    """One image's ranked crops. CROPPER_CROPS is a tuple of these."""

    batch_index: int
    crops: Crops
    constraints: Constraints = field(default_factory=Constraints)
    origin: Prompted | None = None
    """The prompt and the VLM that proposed them, if they can be refined."""
    scoring: Scoring = field(default_factory=Scoring)
    batch_size: int | None = None
    """Given where some of the batch was left out."""
    seen: tuple[torch.Tensor, Look] | None = field(default=None, repr=False, compare=False)
    """The image that was scored, and the look at it, which the next stage can use again."""
    chosen: bool = False
    """Whether the user picked it."""

    def look(self, pixels: torch.Tensor, scoring: Scoring, models: Models) -> Look:
        same = self.seen and scoring == self.scoring and pixels.is_set_to(self.seen[0])
        return self.seen[1] if self.seen and same else models.scorer(scoring).look(pixels)


def each_image(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor]:
    """A list of IMAGE batches as single [H, W, C] images."""
    return [image for batch in batches or [] for image in batch]


def each_mask(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor]:
    """A list of MASK batches as single [H, W] masks. Some nodes leave out the batch axis, or add one."""
    return [mask.float() for batch in batches or [] for mask in batch.reshape(-1, *batch.shape[-2:])]


def real_masks(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor | None]:
    """As `each_mask`, with None for the blank that Load Image gives when a file has no mask."""
    masks = [None if mask.shape == _PLACEHOLDER_SHAPE and not mask.any() else mask for mask in each_mask(batches)]
    return masks if any(mask is not None for mask in masks) else [None]


def subject_of(mask: torch.Tensor | Box | None) -> torch.Tensor | Box | None:
    """Load Image marks a cut-out's background, not its subject. A mask that surrounds a hole is read that way."""
    if not isinstance(mask, torch.Tensor):
        return mask
    surrounds = min(mask[0, 0], mask[0, -1]) > 0.5 and _border_share(mask) >= _BACKGROUND_BORDER_SHARE
    return 1 - mask if surrounds and mask.min() < 0.5 else mask


def doubt_about(mask: MaskLike | None) -> tuple[str, ...]:
    """A cut-out that reaches a top corner can't be told from a large painted subject."""
    if isinstance(mask, torch.Tensor) and _border_share(mask) >= _DOUBTFUL_BORDER_SHARE and mask.min() < 0.5:
        return ("The mask covers much of the border and was taken as the subject. If it is a background, invert it.",)
    return ()


def _border_share(mask: torch.Tensor) -> float:
    return float((torch.cat([mask[0], mask[-1], mask[:, 0], mask[:, -1]]) > 0.5).float().mean())


def subjects(masks: Sequence[torch.Tensor] | None, boxes: Sequence[Any] | None) -> list[torch.Tensor | Box | None]:
    """Each image's subject, from MASK batches or from BOUNDING_BOX values."""
    given: list[torch.Tensor | Box | None] = [*real_masks(masks)]
    if not boxes:
        return given
    if any(mask is not None for mask in given):
        raise InputError("Connect the subject as a mask or as subject_boxes, not both.")
    return [_around(frame) for value in boxes for frame in _frames(value)]


def _frames(value: Any) -> list[Any]:
    """Core's nodes give one box, a list of boxes, or a list of boxes for each image."""
    if isinstance(value, (list, tuple)):
        return list(value) if value and not isinstance(value[0], dict) else [value]
    return [[value]]


def _around(detections: Any) -> Box | None:
    """The box that holds them all."""
    try:
        rows = np.array([[float(found[name]) for name in Box._fields] for found in detections]).reshape(-1, 4)
    except (KeyError, TypeError, ValueError):
        rows = np.full((1, 4), np.nan)
    if not (np.abs(rows) < MAX_OUTPUT_SIDE**2).all():
        raise InputError("Each of subject_boxes needs a number for x, y, width and height.")
    edges = placed(rows[:, :2], rows[:, 2:])[(rows[:, 2:] > 0).all(axis=1)]
    if not len(edges):
        return None
    return Box.from_edges(around(np.hstack([np.floor(edges[:, :2]), np.ceil(edges[:, 2:])])))


def paired(**inputs: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Zips the inputs, repeating any that has one entry."""
    counts = {name: len(values) for name, values in inputs.items() if len(values) != 1}
    if 0 in counts.values() or len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} for {name}" for name, count in counts.items())
        raise InputError(f"The counts don't match: {listed}. Give one for all images, or one for each.")
    count = max(counts.values(), default=1)
    return list(zip(*(list(values) * (count // len(values)) for values in inputs.values()), strict=True))


def only(name: str, given: Sequence[Item]) -> Item:
    if len(set(given)) != 1:
        raise InputError(f"{name} takes one value for all the images, not a list of {len(given)}.")
    return given[0]


def chosen_formats(ratios: Sequence[str], custom_ratios: Sequence[str]) -> list[str]:
    formats = [typed if ratio == CUSTOM else ratio for ratio, typed in paired(ratio=ratios, custom_ratio=custom_ratios)]
    if not all(text.strip() for text in formats):
        raise InputError("ratio is custom, but custom_ratio is empty. Type a ratio such as 7:5.")
    return formats


def output_size(width: int, height: int) -> tuple[int, int] | None:
    if bool(width) != bool(height):
        raise InputError("An exact output size needs both width and height. Set both, or both to 0.")
    return (width, height) if width else None


def combined(own: Constraints, linked: Constraints | None, node: str) -> Constraints:
    """A node's own settings on top of a Constraints node's. Neither overrules the other in silence."""
    if linked is None:
        return own
    same = isinstance(own.keep, torch.Tensor) and isinstance(linked.keep, torch.Tensor) and own.keep.equal(linked.keep)
    if own.keep is not None and linked.keep is not None and not same:
        raise ConstraintError(f"{node}'s subject and Crop Constraints' keep_mask differ. Connect only one.")
    two_sizes = own.size and linked.size and own.size != linked.size
    two_ratios = own.ratio and linked.ratio and not (own.size or linked.size) and own.ratio != linked.ratio
    if two_sizes or two_ratios:
        asked = f"{node} asks for {own.describe()[0]} and Crop Constraints for {linked.describe()[0]}."
        raise ConstraintError(f"{asked} Set the ratio or size on only one of them.")
    return replace(
        linked,
        # A size checks the ratio that it is given, so it must be given the other node's.
        ratio=(linked.ratio if own.size else own.ratio) or linked.ratio or own.ratio,
        size=own.size or linked.size,
        keep=linked.keep if own.keep is None else own.keep,
        tightness=own.tightness,
    )


def entries_for(found: Sequence[ImageCrops], count: int) -> list[tuple[int, ImageCrops]]:
    """Which of `count` images or masks each entry applies to."""
    if all(entry.batch_size == count for entry in found):
        return [(entry.batch_index, entry) for entry in found]
    by_source: dict[int, list[ImageCrops]] = defaultdict(list)
    for entry in found:
        by_source[entry.batch_index].append(entry)
    pairs = paired(image=range(count), crops=sorted(by_source))
    return [(index, entry) for index, source in pairs for entry in by_source[source]]


def with_images(found: Sequence[ImageCrops], images: Sequence[torch.Tensor]) -> list[tuple[torch.Tensor, ImageCrops]]:
    """Each entry with its image, which must be the one that was searched or a resized copy."""
    pairs = [(images[index], entry) for index, entry in entries_for(found, len(images))]
    for pixels, entry in pairs:
        if not same_shape(size := size_of(pixels), searched := entry.crops[0].source_size):
            raise InputError("The crops are of a {}x{} image, and this one is {}x{}.".format(*searched, *size))
    return pairs


def crops_for(found: Sequence[ImageCrops], count: int, rank: int) -> Iterator[tuple[int, Crop]]:
    """As `entries_for`, crop by crop. Rank 0 is every crop, 1 the best, and so on."""
    for index, entry in entries_for(found, count):
        yield from ((index, crop) for crop in (entry.crops[:rank][-1:] if rank else entry.crops))


def resized_to(crop: Crop, width: int, height: int) -> Crop:
    return replace(crop, output_size=size_for(crop.box, width, height))


def cut_mask(mask: MaskLike | None, crop: Crop, cut_image: torch.Tensor | None) -> torch.Tensor:
    """The mask under `crop` as a batch of one, at the size of `cut_image`. No mask gives a blank."""
    size = None if cut_image is None else size_of(cut_image[0])
    if not isinstance(mask, torch.Tensor):
        width, height = size or crop.output_size or (crop.box.width, crop.box.height)
        return blank_masks(1, height, width)
    cut = apply_crop(mask, crop)[..., None]
    return (cut if size is None or size == size_of(cut) else resampled(cut, size))[None, ..., 0]


def blank_masks(*shape: int) -> torch.Tensor:
    """numpy's zeros take neither time nor memory until something reads them."""
    return torch.from_numpy(np.zeros(shape, dtype=np.float32))


def stacked(images: Iterable[torch.Tensor], count: int) -> torch.Tensor:
    """As `torch.stack`, without holding a clip twice."""
    waiting = iter(images)
    first = next(waiting)
    batch = first.new_empty(count, *first.shape)
    for at, image in enumerate(chain([first], waiting)):
        batch[at] = image
    return batch


def folder_within(root: str, name: str, what: str) -> Path:
    """A workflow may be a stranger's, so it can name only a folder below `root`."""
    relative = PureWindowsPath(name.strip())
    # Resolving a network path would already contact its host.
    if relative.parts and not relative.anchor and ".." not in relative.parts and "\0" not in name:
        base = Path(root).resolve()
        with suppress(OSError):
            if base in (folder := base.joinpath(*relative.parts).resolve()).parents:
                return folder
    raise InputError(f"{what} must name a folder within {root}, not {name!r}.")


def as_image(picture: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(picture))[None] / 255


def usage_of(found: Sequence[ImageCrops]) -> Usage:
    return sum((entry.crops.usage for entry in found), Usage())


def summarise(crops: Sequence[Crop]) -> str:
    if len(crops) > 1:
        return "\n".join([f"{len(crops)} crops", *filter(None, map(describe_cues, crops[:_MOST_CUES_SHOWN]))])
    return "{2}x{3} at {0}, {1}\n{4}".format(*crops[0].box, describe_cues(crops[0])).strip()


def describe_cues(crop: Crop) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in crop.cues.items())


def describe_notes(found: Sequence[ImageCrops]) -> str:
    several = len(found) > 1
    return "\n".join(
        f"Image {entry.batch_index + 1}: " * several + note
        for entry in found
        for note in (*doubt_about(entry.constraints.keep), *entry.crops[0].notes)
    )
