"""Reads subjects from ComfyUI's masks and boxes, and cuts masks to match crops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import torch

from ...cropper_core.constraints.parsing import MAX_OUTPUT_SIDE
from ...cropper_core.errors import InputError, naming_image
from ...cropper_core.geometry import Box, around, placed
from ...cropper_core.imaging.masks import Mask, MaskLike
from ...cropper_core.imaging.pixels import resampled, size_of
from ...cropper_core.jobs.cutting import cut_out, padding_mask
from ...cropper_core.results import Crop
from .sources import fitted_mask, size_given

Subject: TypeAlias = torch.Tensor | Box | None

_PLACEHOLDER_SHAPE = (64, 64)
# Generators and codecs leave alpha a few levels short of opaque. The softest brush is stronger.
_ALPHA_NOISE = 8.5 / 255
_BACKGROUND_BORDER_SHARE = 0.6
_DOUBTFUL_BORDER_SHARE = 0.45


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


def subject_of(mask: Subject) -> Subject:
    """Load Image marks a cut-out's background, not its subject. A mask that surrounds a hole is read that way."""
    if not isinstance(mask, torch.Tensor):
        return mask
    surrounds = min(mask[0, 0], mask[0, -1]) > 0.5 and _border_share(mask) >= _BACKGROUND_BORDER_SHARE
    is_background = surrounds and mask.min() < 0.5 and not _is_box(mask > 0.5)
    return without_noise(1 - mask if is_background else mask)


def _is_box(marked: torch.Tensor) -> bool:
    return bool(marked.sum() == marked.any(dim=0).sum() * marked.any(dim=1).sum())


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


def each_subject(masks: Sequence[torch.Tensor] | None, boxes: Sequence[Any] | None) -> list[Subject]:
    """Each image's subject, from MASK batches or from BOUNDING_BOX values."""
    given: list[Subject] = [*real_masks(masks)]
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
    corners, sides = rows[:, :2], rows[:, 2:]
    edges = placed(corners, sides)[(sides > 0).all(axis=1)]
    if not len(edges):
        return None
    rounded_outwards = np.hstack([np.floor(edges[:, :2]), np.ceil(edges[:, 2:])])
    return Box.from_edges(around(rounded_outwards))


def cut_mask(mask: MaskLike | None, crop: Crop, cut_image: torch.Tensor | None) -> torch.Tensor:
    """The mask under `crop` as a batch of one, at the size and on the device of `cut_image`. No mask gives a blank."""
    size = None if cut_image is None else size_of(cut_image[0])
    device = None if cut_image is None else cut_image.device
    if not isinstance(mask, torch.Tensor):
        width, height = size or size_given(crop)
        return blank_masks((1, height, width), device)
    cut = cut_out(fitted_mask(mask, crop)[..., None], crop, is_mask=True)
    cut = cut.clone() if size is None or size == size_of(cut) else resampled(cut, size)
    return cut[None, ..., 0].to(device)


def padding_of(crop: Crop, cut_image: torch.Tensor) -> torch.Tensor:
    """The new canvas in `cut_image`, which may be cut from a resized copy, as a batch of one."""
    size = size_of(cut_image[0])
    if crop.canvas is None:
        return blank_masks((1, *size[::-1]), cut_image.device)
    return as_mask(padding_mask(replace(crop, output_size=size)), cut_image.device)


def as_mask(marked: Mask, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(marked.astype(np.float32))[None].to(device)


def blank_masks(shape: Sequence[int], device: torch.device | None) -> torch.Tensor:
    """numpy's zeros take neither time nor memory until something reads them."""
    return torch.from_numpy(np.zeros(shape, dtype=np.float32)).to(device)
