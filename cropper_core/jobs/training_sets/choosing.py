"""Chooses a picture's crops, and the bucket of each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...constraints.shots import SHOTS
from ...constraints.value import Constraints
from ...engines import AnalysedImage
from ...errors import SubjectNotFound
from ...geometry import Size, frame, iou, largest_sides, sides_of
from ...results import Crop
from ...search.loop import DISTINCT_IOU
from .buckets import Buckets
from .options import ContentOptions

# So slicing the main head weighs as much as losing half of the picture.
_PENALTY_WEIGHT = 1 / 5
_SUBJECT_RATIOS = (2 / 3, 3 / 2)
_MOST_ENLARGED = 2
WITHOUT_SUBJECT = "It has an ordinary crop."

Choices = dict[str | None, Crop]
"""By shot, or one under None."""


@dataclass(frozen=True)
class Chooser:
    image: AnalysedImage
    buckets: Buckets
    content: ContentOptions

    def choose(self) -> Choices:
        """Raises `SubjectNotFound`, unless an ordinary crop is wanted then."""
        try:
            if self.content.shots:
                return self._shots(self.content.shots)
            return {None: self._around_subject() if self.content.subject else self._ordinary()}
        except SubjectNotFound as missing:
            if self.content.if_missing != "crop":
                raise
            return {None: _noted(self._ordinary(), f"{missing} {WITHOUT_SUBJECT}")}

    @property
    def _size(self) -> Size:
        """Of the picture, inside any bars or mat."""
        content = self.image.analysis.content
        width, height = self.image.view.size if content is None else sides_of(content).astype(int).tolist()
        return width, height

    @property
    def formats(self) -> list[Constraints]:
        """Of an ordinary crop. Each candidate gets its largest crop, so the scorer chooses only where that lies."""
        size = self._size
        return [Constraints(size=each, min_size=_largest(size, each)) for each in self.buckets.candidates(size)]

    def _ordinary(self) -> Crop:
        width, height = self._size
        crops = [crop for [crop] in self.image.crop(self.formats)]
        return self._explained(min(crops, key=lambda crop: self._cuts(crop) - crop.box.area / (width * height)))

    def _around_subject(self) -> Crop:
        """In the bucket that the subject fills best, uncut: one of its own shape, or of the picture's."""
        subject = self.image.locator.asked_for(Constraints(subject=self.content.subject))
        assert subject is not None
        own = self.buckets.nearest(float(np.clip(subject.box.width / subject.box.height, *_SUBJECT_RATIOS)))
        sizes = self.buckets.candidates(self._size) + [own] * (self.buckets.upscale or self._fits(own))
        formats = [Constraints(size=each, subject=subject, min_size=self._least(each)) for each in dict.fromkeys(sizes)]
        crops = [crop for [crop] in self.image.crop(formats)]
        return self._explained(
            min(crops, key=lambda crop: (crop.subject_cut, self._cuts(crop) - subject.box.area / crop.box.area))
        )

    def _shots(self, names: tuple[str, ...]) -> Choices:
        subject = self.image.locator.asked_for(Constraints(subject=self.content.subject))
        self.image.locator.face(subject)
        choices: Choices = {}
        reasons = []
        for name in names:
            bucket = self.buckets.nearest(SHOTS[name].ratio)
            least = self._least(bucket)
            if not self._fits(least):
                reasons.append(f"It has too few pixels for a {name} shot.")
                continue
            [[crop]] = self.image.crop([Constraints(size=bucket, subject=subject, shot=name, min_size=least)])
            if reason := _why_not(name, crop, choices):
                reasons.append(reason)
            else:
                choices[name] = crop
        if not choices:
            raise SubjectNotFound(" ".join(reasons))
        return {name: _noted(crop, *reasons) for name, crop in choices.items()}

    def _least(self, bucket: Size) -> Size:
        """The smallest crop that may fill `bucket`."""
        if not self.buckets.upscale:
            return bucket
        width, height = bucket[0] // _MOST_ENLARGED, bucket[1] // _MOST_ENLARGED
        return (width, height) if self.content.shots or self._fits((width, height)) else _largest(self._size, bucket)

    def _fits(self, size: Size) -> bool:
        return size[0] <= self._size[0] and size[1] <= self._size[1]

    def _cuts(self, crop: Crop) -> float:
        """What the heads, figures and text that it slices cost, in shares of the picture."""
        shares = np.array([crop.box.edges]) / frame(crop.source_size)
        return _PENALTY_WEIGHT * float(self.image.analysis.penalty(shares)[0])

    def _explained(self, crop: Crop) -> Crop:
        if self.buckets.holds(crop.output_size):
            return crop
        return _noted(crop, "It is too small for the buckets, so it has a smaller one of its own.")


def _why_not(shot: str, crop: Crop, others: Choices) -> str | None:
    """A crop that doesn't pass for its shot has a note that names the shot."""
    for note in crop.notes:
        if f"wider than a {shot} shot" in note:
            return f"It has too few pixels for a {shot} shot."
        if f"a {shot} shot" in note:
            return note.replace(" (pad makes room)", "").replace(" (pad makes some)", "")
    for name, other in others.items():
        if iou(np.array(crop.box.edges), np.array(other.box.edges)) > DISTINCT_IOU:
            return f"Its {shot} shot would repeat its {name} shot."
    return None


def _noted(crop: Crop, *notes: str) -> Crop:
    return replace(crop, notes=(*crop.notes, *notes))


def _largest(image_size: Size, bucket: Size) -> Size:
    """A pixel short of exact, since the sides are rounded."""
    sides = largest_sides(image_size, bucket[0] / bucket[1])
    width, height = np.maximum(sides - sides / sides.min() - 1, 1).astype(int).tolist()
    return width, height
