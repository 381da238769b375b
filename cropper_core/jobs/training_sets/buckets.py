"""The sizes that a model trains on, and the one that suits a picture."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...constraints.sizes import Sides
from ...constraints.value import Constraints
from ...engines import AnalysedImage
from ...errors import InputError
from ...geometry import Size, frame, largest_sides
from ...results import Crop
from ..options import BUCKET_PRESETS, BucketOptions

MOST_RATIO = 4

# So slicing the main head weighs as much as losing half of the picture.
_PENALTY_WEIGHT = 1 / 5


class Choice(NamedTuple):
    crop: Crop
    doubt: float
    """The share of the picture that is lost, and more for each head, figure or text that is cut."""


@dataclass(frozen=True)
class Buckets:
    pixels: int
    multiple: int
    upscale: bool = False

    def __post_init__(self) -> None:
        if self.pixels < self.multiple**2:
            raise InputError(f"No bucket of {self.pixels} pixels has sides that are multiples of {self.multiple}.")

    @classmethod
    def of(cls, options: BucketOptions) -> Buckets:
        pixels, multiple = BUCKET_PRESETS[options.buckets]
        return cls(options.pixels or pixels, options.multiple or multiple, options.upscale)

    @cached_property
    def sizes(self) -> Sides:
        """From tall to wide: for each short side, the longest other side within the budget."""
        short = np.arange(1, self.pixels**0.5 // self.multiple + 1, dtype=np.int64) * self.multiple
        tall = np.stack([short, self.pixels // short // self.multiple * self.multiple], axis=1)
        tall = np.vstack([tall[tall[:, 1] <= MOST_RATIO * short], short[[-1, -1]]])
        sizes = np.unique(np.vstack([tall, tall[:, ::-1]]), axis=0)
        return sizes[np.argsort(sizes[:, 0] / sizes[:, 1])]

    def candidates(self, image_size: Size) -> list[Size]:
        """The buckets on either side of the picture's shape. One too small for them gets a size of its own."""
        after = int(np.searchsorted(self.sizes[:, 0] / self.sizes[:, 1], image_size[0] / image_size[1]))
        near = self.sizes[max(after - 1, 0) : after + 1]
        sizes = near if self.upscale else near[(near <= image_size).all(axis=1)]
        own = np.minimum(image_size, near.max(axis=0)) // self.multiple * self.multiple
        own = np.minimum(own, MOST_RATIO * own.min())
        if not len(sizes) and own.all():
            sizes = own[None] if own.prod() <= self.pixels else np.minimum(near, own)
        if not len(sizes):
            raise InputError("It is {}x{}, and no bucket has a side under {}.".format(*image_size, self.multiple))
        return [(width, height) for width, height in sizes.tolist()]

    def choose(self, image: AnalysedImage) -> Choice:
        """Each candidate gets its largest crop, so the scorer chooses only where that lies."""
        size = image.view.size
        formats = [Constraints(size=bucket, min_size=_largest(size, bucket)) for bucket in self.candidates(size)]
        choices = []
        for [crop] in image.crop(formats):
            penalty = image.analysis.penalty(np.array([crop.box.edges]) / frame(size))[0]
            choices.append(Choice(crop, float(1 - crop.box.area / (size[0] * size[1]) + _PENALTY_WEIGHT * penalty)))
        crop, doubt = min(choices, key=lambda choice: choice.doubt)
        if not (self.sizes == crop.output_size).all(axis=1).any():
            crop = replace(crop, notes=("It is too small for the buckets, so it has a smaller one of its own.",))
        return Choice(crop, doubt)


def _largest(image_size: Size, bucket: Size) -> Size:
    """A pixel short of exact, since the sides are rounded."""
    sides = largest_sides(image_size, bucket[0] / bucket[1])
    width, height = np.maximum(sides - sides / sides.min() - 1, 1).astype(int).tolist()
    return width, height
