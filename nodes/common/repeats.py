"""Find Subjects gives a picture once for each subject. Each repeat knows its place in the batch that it came from."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from .pairing import Place
from .sources import is_same

_PLACE = "cropper_place"


def repeat_of(pixels: torch.Tensor, place: Place) -> torch.Tensor:
    """An IMAGE that shares the picture's memory. A link hands on the very object, and so the place too."""
    image = pixels[None]
    setattr(image, _PLACE, place)
    return image


def first_of_repeats(images: Sequence[torch.Tensor]) -> list[int]:
    """For each image, the index at which its run of the very same pixels begins."""
    firsts: list[int] = []
    for index, pixels in enumerate(images):
        repeated = index > 0 and is_same(pixels, images[index - 1])
        firsts.append(firsts[-1] if repeated else index)
    return firsts


def original_places(batches: Sequence[torch.Tensor]) -> list[Place | None]:
    """For each image of the batches. None where it is no repeat."""
    return [getattr(batch, _PLACE, None) for batch in batches for _ in range(len(batch))]
