"""Tells the picture that crops were found in from the crops themselves. Free of ComfyUI imports."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch

from ...cropper_core.errors import InputError
from ...cropper_core.geometry import same_shape
from ...cropper_core.imaging.masks import MaskLike
from ...cropper_core.imaging.pixels import resampled, size_of
from ...cropper_core.imaging.thumbnails import MODEL_ROWS, thumbnail
from ...cropper_core.jobs.cutting import cut_out
from ...cropper_core.results import Crop

_SKETCH_SIZE = (48, 48)
_LEAST_CONTRAST = 0.01
# Between sketches, unrelated pictures are about 1.4 apart, and resized copies under 0.05.
_COPY_DISTANCE = 0.35
_NOISE_DISTANCE = 0.01


@dataclass(frozen=True, eq=False)
class Source:
    """What was searched, and the crops that were cut from it. The tensors are shared, not copied."""

    pixels: torch.Tensor = field(repr=False)
    mask: MaskLike | None = field(default=None, repr=False)
    crops: tuple[Crop, ...] = ()

    def distance_to(self, pixels: torch.Tensor) -> float:
        """Near 0 for a copy of any size."""
        return 0 if is_same(pixels, self.pixels) else _distance(_sketch(pixels), _sketch(self.pixels))

    def require_uncropped_image(self, pixels: torch.Tensor, crops: Iterable[Crop]) -> None:
        """`crops` are any that were made since, as in the picker."""
        if _is_crop(pixels, self.pixels, [*self.crops, *crops]):
            raise InputError(
                "This image is cropped already. Connect the whole image, from before Auto Crop, in place of its crops."
            )

    def require_uncropped_mask(self, mask: torch.Tensor, crops: Iterable[Crop]) -> None:
        """A mask may be squeezed, as a segmenter's often is, unless it is the size of a crop."""
        every, size = [*self.crops, *crops], size_of(mask[..., None])
        cropped = not same_shape(size, size_of(self.pixels)) and size in map(size_given, every)
        if isinstance(self.mask, torch.Tensor):
            whole = fitted_mask(self.mask, every[0])
            cropped = cropped or _is_crop(mask[..., None], whole[..., None], every, is_mask=True)
        if cropped:
            raise InputError(
                "This mask is cropped already. Connect the whole mask, from before Auto Crop, in place of its crops."
            )


def is_same(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.device == second.device and first.is_set_to(second)


def fitted_mask(mask: torch.Tensor, crop: Crop) -> torch.Tensor:
    """A mask covers the whole frame, so one of another shape is brought to the frame's."""
    if same_shape(size_of(mask[..., None]), crop.source_size):
        return mask
    return resampled(mask[..., None], crop.source_size)[..., 0]


def size_given(crop: Crop) -> tuple[int, int]:
    return crop.output_size or (crop.frame.width, crop.frame.height)


def _is_crop(pixels: torch.Tensor, whole: torch.Tensor, crops: Iterable[Crop], is_mask: bool = False) -> bool:
    """Whether `pixels` look more like one of the crops than like `whole`, at any size and with any tone."""
    if is_same(pixels, whole):
        return False
    sketch, size = _sketch(pixels), size_of(pixels)
    from_whole = _distance(sketch, _sketch(whole))
    for crop in crops:
        sides = crop.frame.width, crop.frame.height
        if crop.frame == (0, 0, *crop.source_size):
            continue
        from_crop = _distance(sketch, _sketch(cut_out(whole, replace(crop, output_size=None), is_mask=is_mask)))
        if from_crop < min(_COPY_DISTANCE, from_whole / 2 - _NOISE_DISTANCE):
            return True
        # A plain picture looks like all its crops, and only the size tells.
        if size == sides and from_crop < _NOISE_DISTANCE:
            return True
    return False


def _sketch(pixels: torch.Tensor) -> torch.Tensor:
    """Small and grey, with its brightness and contrast taken out."""
    grey = thumbnail(pixels[..., :3], _SKETCH_SIZE, MODEL_ROWS).mean(dim=2).cpu()
    return (grey - grey.mean()) / grey.std().clamp_min(_LEAST_CONTRAST)


def _distance(first: torch.Tensor, second: torch.Tensor) -> float:
    return float((first - second).square().mean().sqrt())
