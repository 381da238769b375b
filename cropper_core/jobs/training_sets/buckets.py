"""The sizes that a model trains on, and those that suit a picture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...constraints.sizes import Sides
from ...errors import InputError
from ...geometry import Size
from ..options import BUCKET_PRESETS, BucketOptions

MOST_RATIO = 4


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

    def holds(self, size: Size | None) -> bool:
        return bool((self.sizes == size).all(axis=1).any())

    def nearest(self, ratio: float) -> Size:
        width, height = self.sizes[np.abs(np.log(self.sizes[:, 0] / self.sizes[:, 1] / ratio)).argmin()].tolist()
        return width, height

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
