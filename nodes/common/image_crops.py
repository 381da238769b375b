"""The crops that travel on a link, and which image each belongs to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from ...cropper_core.constraints.value import Constraints
from ...cropper_core.engines import Engine
from ...cropper_core.errors import InputError, naming_image
from ...cropper_core.imaging.pixels import size_of
from ...cropper_core.jobs.cutting import require_same_shape, size_for
from ...cropper_core.results import Crop, Crops
from ...cropper_core.scorers import Scoring
from ...cropper_core.search.protocols import Analysis
from ...cropper_core.subjects.subject import Subject
from ...cropper_core.support.models import Models
from .pairing import Place, paired
from .sources import Source, is_same
from .stages import Prompted


class Analysed(NamedTuple):
    pixels: torch.Tensor
    analysis: Analysis


@dataclass(frozen=True)
class ImageCrops:
    """One image's ranked crops, which are none if it was skipped. CROPPER_CROPS is a tuple of these."""

    batch_index: int
    crops: Crops
    constraints: Constraints = field(default_factory=Constraints)
    origin: Prompted | None = None
    """The prompt and the VLM that proposed them, if they can be refined."""
    scoring: Scoring = field(default_factory=Scoring)
    batch_size: int | None = None
    """Given where some of the batch was left out."""
    analysed: Analysed | None = field(default=None, repr=False, compare=False)
    """The image that was scored, and its analysis, which the next stage can use again."""
    chosen: bool = False
    """Whether the user picked it."""
    source: Source | None = field(default=None, repr=False, compare=False)
    subject: Subject | None = None
    """What the constraints' wishes came to."""
    original: Place | None = None
    """If its image is a repeat from Find Subjects: that picture's place in the batch before."""

    def require_whole(self, pixels: torch.Tensor) -> None:
        """`pixels` must be the image that was searched, or a picture of its frame such as a depth map."""
        if not self.crops:
            return
        if self.source:
            self.source.require_uncropped_image(pixels, self.crops)
        require_same_shape(self.crops[0].source_size, size_of(pixels))

    def analysis(self, pixels: torch.Tensor, scoring: Scoring, models: Models) -> Analysis:
        """The earlier stage's, if that was of the same image by the same scorer."""
        if self.analysed and scoring == self.scoring and is_same(pixels, self.analysed.pixels):
            return self.analysed.analysis
        image = Engine(scoring.load(models), models=models).analyse(pixels)
        # The subject is known by now, and isn't looked for again.
        wishes = replace(self.constraints, mask=None, subject=self.subject, if_missing="crop")
        return image.direct(wishes).analysis


def entries_for(
    found: Sequence[ImageCrops], images: Sequence[torch.Tensor | None], with_skipped: bool = False
) -> list[tuple[int, ImageCrops]]:
    """Which of `images` each entry applies to. None stands for a mask that came alone."""
    return [(index, entry) for index, entry in _paired_entries(found, images) if entry.crops or with_skipped]


def _paired_entries(found: Sequence[ImageCrops], images: Sequence[torch.Tensor | None]) -> list[tuple[int, ImageCrops]]:
    count = len(images)
    if originals := _with_originals(found, images):
        return originals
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


def _with_originals(found: Sequence[ImageCrops], images: Sequence[torch.Tensor | None]) -> list[tuple[int, ImageCrops]]:
    """Pairs entries with the pictures from before Find Subjects. Empty if `images` aren't those."""
    count = len(images)
    originals = [(each.original.index, each) for each in found if each.original and each.original.batch_size == count]
    if len(originals) < len(found):
        return []
    if {entry.batch_index for entry in found} != set(range(count)):
        return originals
    # There are as many repeats as pictures, so only their looks tell which came in.
    repeats = [(entry.batch_index, entry) for entry in found]
    return min(repeats, originals, key=lambda pairs: _unlikeness(pairs, images))


def _unlikeness(pairs: Sequence[tuple[int, ImageCrops]], images: Sequence[torch.Tensor | None]) -> float:
    compared = ((entry.source, images[index]) for index, entry in pairs)
    return sum(source.distance_to(pixels) for source, pixels in compared if source and pixels is not None)


def with_images(found: Sequence[ImageCrops], images: Sequence[torch.Tensor]) -> list[tuple[torch.Tensor, ImageCrops]]:
    """Each entry with its image, which must be the one that was searched or a resized copy."""
    return [(images[index], entry) for index, entry in checked_entries(found, images)]


def checked_entries(
    found: Sequence[ImageCrops], images: Sequence[torch.Tensor], with_skipped: bool = False
) -> list[tuple[int, ImageCrops]]:
    """As `entries_for`, refusing an image that is cropped already or has another shape."""
    entries = entries_for(found, images, with_skipped)
    for index, entry in entries:
        with naming_image(index, len(images)):
            entry.require_whole(images[index])
    return entries


def crops_at(entry: ImageCrops, rank: int) -> list[Crop]:
    """Rank 0 is every crop, 1 the best, and so on."""
    return entry.crops[:rank][-1:] if rank else entry.crops


def resized_to(crop: Crop, width: int, height: int) -> Crop:
    return replace(crop, output_size=size_for(crop.frame, width, height))
