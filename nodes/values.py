"""Converts between ComfyUI's values and the core's. Free of ComfyUI imports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from math import isclose
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..cropper_core.concurrency import Item
from ..cropper_core.constraints import Constraints
from ..cropper_core.cutting import cut_out, require_same_shape, size_for
from ..cropper_core.errors import ConstraintError, InputError, naming_image
from ..cropper_core.geometry import Box, around, placed
from ..cropper_core.images import resampled, size_of
from ..cropper_core.loading import Models, Scoring
from ..cropper_core.masks import MaskLike
from ..cropper_core.parsing import FREE, MAX_OUTPUT_SIDE, parse_format, parse_ratio
from ..cropper_core.results import Crop, Crops, Usage
from ..cropper_core.scorers import Look
from .sources import Source, fitted_mask, is_same
from .stages import Prompted

CUSTOM = "custom"

_PLACEHOLDER_SHAPE = (64, 64)
# Generators and codecs leave alpha a few levels short of opaque. The softest brush is stronger.
_ALPHA_NOISE = 8.5 / 255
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
    source: Source | None = field(default=None, repr=False, compare=False)

    def require_whole(self, pixels: torch.Tensor) -> None:
        """`pixels` must be the image that was searched, or a picture of its frame such as a depth map."""
        if self.source:
            self.source.require_uncropped_image(pixels, self.crops)
        require_same_shape(self.crops[0].source_size, size_of(pixels))

    def look(self, pixels: torch.Tensor, scoring: Scoring, models: Models) -> Look:
        same = self.seen and scoring == self.scoring and is_same(pixels, self.seen[0])
        return self.seen[1] if self.seen and same else models.scorer(scoring).look(pixels)


def each_image(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor]:
    """A list of IMAGE batches as single [H, W, C] images."""
    return [image for batch in batches or [] for image in batch]


def each_mask(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor]:
    """A list of MASK batches as single [H, W] masks. Some nodes leave out the batch axis, or add one."""
    return [mask.float() for batch in batches or [] for mask in batch.reshape(-1, *batch.shape[-2:])]


def given_masks(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor | None]:
    """As `each_mask`, with None for the blank that Load Image gives when a file has no mask."""
    masks = [None if mask.shape == _PLACEHOLDER_SHAPE and not mask.any() else mask for mask in each_mask(batches)]
    return _one_if_none(masks)


def real_masks(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor | None]:
    """As `given_masks`, with None too for the noise that Load Image gives when a file is all but opaque."""
    masks = [None if mask is None or 0 < mask.max() < _ALPHA_NOISE else mask for mask in given_masks(batches)]
    return _one_if_none(masks)


def _one_if_none(masks: list[torch.Tensor | None]) -> list[torch.Tensor | None]:
    return masks if any(mask is not None for mask in masks) else [None]


def subject_of(mask: torch.Tensor | Box | None) -> torch.Tensor | Box | None:
    """Load Image marks a cut-out's background, not its subject. A mask that surrounds a hole is read that way."""
    if not isinstance(mask, torch.Tensor):
        return mask
    surrounds = min(mask[0, 0], mask[0, -1]) > 0.5 and _border_share(mask) >= _BACKGROUND_BORDER_SHARE
    return without_noise(1 - mask if surrounds and mask.min() < 0.5 else mask)


def without_noise(mask: torch.Tensor) -> torch.Tensor:
    """Beside a faint brush, patches of wavering alpha could pass for a second label."""
    return mask if mask.max() == 1 else mask.masked_fill(mask < _ALPHA_NOISE, 0)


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
    frames = [frame for value in boxes for frame in _frames(value)]
    given = []
    for index, frame in enumerate(frames):
        with naming_image(index, len(frames)):
            given.append(_around(frame))
    return given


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
        raise InputError(f"{name} takes one value for all the images, not a list of {len(given)}. Connect just one.")
    return given[0]


def chosen_formats(ratios: Sequence[str], custom_ratios: Sequence[str]) -> list[str]:
    return [_chosen_format(*pair) for pair in paired(ratio=ratios, custom_ratio=custom_ratios)]


def _chosen_format(ratio: str, typed: str) -> str:
    """What is typed always counts, so another ratio beside it must agree with it."""
    if not typed.strip():
        if ratio == CUSTOM:
            raise InputError("ratio is custom, but custom_ratio is empty. Type a ratio such as 7:5.")
        return ratio
    if ratio not in (CUSTOM, FREE) and not _has_ratio(typed, parse_ratio(ratio)):
        raise ConstraintError(
            f"ratio is {ratio}, but custom_ratio is {typed.strip()}. Set ratio to custom, or clear custom_ratio."
        )
    return typed


def _has_ratio(typed: str, ratio: float) -> bool:
    typed_ratio, size = parse_format(typed)
    try:
        Constraints(ratio, size)
    except ConstraintError:
        return False
    return size is not None or isclose(typed_ratio or 0, ratio, rel_tol=0.005)


def output_size(width: int, height: int) -> tuple[int, int] | None:
    if bool(width) != bool(height):
        raise InputError("An exact output size needs both width and height. Set both, or both to 0.")
    return (width, height) if width else None


def combined(own: Constraints, linked: Constraints | None, node: str) -> Constraints:
    """A node's own settings on top of a Constraints node's. Neither overrules the other in silence."""
    if linked is None:
        return own
    if own.keep is not None and linked.keep is not None and not _equal_masks(own.keep, linked.keep):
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


def _equal_masks(first: MaskLike, second: MaskLike) -> bool:
    return isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor) and first.equal(second.to(first.device))


def entries_for(found: Sequence[ImageCrops], count: int) -> list[tuple[int, ImageCrops]]:
    """Which of `count` images or masks each entry applies to."""
    if all(entry.batch_size == count for entry in found):
        return [(entry.batch_index, entry) for entry in found]
    by_source: dict[int, list[ImageCrops]] = defaultdict(list)
    for entry in found:
        by_source[entry.batch_index].append(entry)
    if 1 < len(by_source) < count == sum(len(entry.crops) for entry in found):
        raise InputError(
            f"The crops are of {len(by_source)} images, and {count} came in: one for each crop. "
            "Connect the whole images, from before Auto Crop."
        )
    pairs = paired(image=range(count), crops=sorted(by_source))
    return [(index, entry) for index, source in pairs for entry in by_source[source]]


def with_images(found: Sequence[ImageCrops], images: Sequence[torch.Tensor]) -> list[tuple[torch.Tensor, ImageCrops]]:
    """Each entry with its image, which must be the one that was searched or a resized copy."""
    return [(images[index], entry) for index, entry in checked_entries(found, images)]


def checked_entries(found: Sequence[ImageCrops], images: Sequence[torch.Tensor]) -> list[tuple[int, ImageCrops]]:
    """As `entries_for`, refusing an image that is cropped already or has another shape."""
    entries = entries_for(found, len(images))
    for index, entry in entries:
        with naming_image(index, len(images)):
            entry.require_whole(images[index])
    return entries


def crops_at(entry: ImageCrops, rank: int) -> list[Crop]:
    """Rank 0 is every crop, 1 the best, and so on."""
    return entry.crops[:rank][-1:] if rank else entry.crops


def resized_to(crop: Crop, width: int, height: int) -> Crop:
    return replace(crop, output_size=size_for(crop.box, width, height))


def cut_mask(mask: MaskLike | None, crop: Crop, cut_image: torch.Tensor | None) -> torch.Tensor:
    """The mask under `crop` as a batch of one, at the size and on the device of `cut_image`. No mask gives a blank."""
    size = None if cut_image is None else size_of(cut_image[0])
    device = None if cut_image is None else cut_image.device
    if not isinstance(mask, torch.Tensor):
        width, height = size or crop.output_size or (crop.box.width, crop.box.height)
        return blank_masks((1, height, width), device)
    cut = cut_out(fitted_mask(mask, crop)[..., None], crop)
    cut = cut.clone() if size is None or size == size_of(cut) else resampled(cut, size)
    return cut[None, ..., 0].to(device)


def blank_masks(shape: Sequence[int], device: torch.device | None) -> torch.Tensor:
    """numpy's zeros take neither time nor memory until something reads them."""
    return torch.from_numpy(np.zeros(shape, dtype=np.float32)).to(device)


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
    raise InputError(
        f"{what} must name a folder within {root}, not {name!r}. Give its path from there, like sets/cats."
    )


def as_image(picture: Image.Image, device: torch.device | None = None) -> torch.Tensor:
    return torch.from_numpy(np.array(picture))[None].to(device) / 255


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
