"""What the picker shows, and the choices that come back from it. Free of ComfyUI imports."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from PIL import Image

from ...cropper_core.constraints.canvas import part_within
from ...cropper_core.constraints.parsing import MAX_OUTPUT_SIDE
from ...cropper_core.constraints.sizes import RatioSizes, allowed_sizes
from ...cropper_core.constraints.space import CropSpace, crop_space
from ...cropper_core.constraints.value import Constraints
from ...cropper_core.errors import InputError
from ...cropper_core.geometry import Box, edges_of
from ...cropper_core.imaging.masks import bounds, read_mask
from ...cropper_core.imaging.pixels import size_of, to_pil
from ...cropper_core.imaging.previews import stage_of
from ...cropper_core.imaging.thumbnails import thumbnail
from ...cropper_core.results import Crop, Crops, top_candidates
from .image_crops import ImageCrops
from .reports import describe_cues
from .sources import is_same

_PICTURE_SIDE = 768
_MOST_BOXES_A_ROUND = 5
# A directed crop may be small already, and can still be dragged down to this share of its sides.
_CLOSER = 0.5


def read_choices(text: str) -> dict[str, Box]:
    """A JSON object from an image's key to [x, y, width, height]."""
    try:
        choices = {key: Box(*map(round, numbers)) for key, numbers in json.loads(text.strip() or "{}").items()}
        if all(min(box[2:]) > 0 and max(map(abs, box)) < MAX_OUTPUT_SIDE**2 for box in choices.values()):
            return choices
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        pass
    raise InputError(
        'choices must be empty, or JSON like {"1": [x, y, width, height]}. '
        "Open the list of choices below the picker, and remove the faulty one."
    )


def _offered(crop: Crop) -> dict[str, Any]:
    return {
        "box": crop.frame,
        "score": crop.score,
        "cues": describe_cues(crop),
        "doubt": crop.doubt,
        "notes": crop.notes,
    }


@dataclass(frozen=True, eq=False)
class Pickable:
    """One image with its crops. Boxes are in pixels of the image that was searched."""

    pixels: torch.Tensor
    entry: ImageCrops
    place: int
    """In the batch, from 1. A program doesn't know the keys, so it can name an image by this."""
    choices: dict[str, Box]

    @cached_property
    def picture(self) -> Image.Image:
        return to_pil(thumbnail(self.pixels, _PICTURE_SIDE))

    @cached_property
    def marked(self) -> Box | None:
        """The box of the subject's mask, or else of what is to be kept."""
        wanted = self.entry.constraints
        marks = wanted.keep if wanted.mask is None else wanted.mask
        mask = read_mask(marks, self.entry.crops[0].source_size, "mask")
        return None if mask is None else Box.from_edges(bounds(mask))

    @cached_property
    def stage(self) -> Box:
        """Where a choice may lie: the picture, and any padding around it."""
        crops = self.entry.crops
        return stage_of(crops[0].source_size, [crop.frame for crop in crops])

    @cached_property
    def key(self) -> str:
        """Where the picker stores a choice for this image."""
        return self._key_of(self.picture, self.marked)

    @cached_property
    def keys(self) -> list[str]:
        """Where a choice for this image may be. The first that has one counts."""
        keys, source = [self.key], self.entry.source
        if source and not is_same(self.pixels, source.pixels):
            # A choice that was made before an upscaler was put in.
            keys.append(self._key_of(to_pil(thumbnail(source.pixels, _PICTURE_SIDE)), self.marked))
        if self.marked is None:
            # Workflows hold choices from when wavering alpha made the whole frame a subject.
            keys.append(self._key_of(self.picture, Box(0, 0, *self.entry.crops[0].source_size)))
        return keys

    @cached_property
    def choice(self) -> Box | None:
        """The picker's, or else a program's."""
        names = [*self.keys, str(self.place)]
        return next((self.choices[name] for name in names if name in self.choices), None)

    @cached_property
    def crop(self) -> Crop:
        return self._fitted(self.choice)

    @property
    def box(self) -> Box:
        """In pixels of the image that is cut."""
        return self.crop.box.rescaled(self.crop.source_size, size_of(self.pixels))

    @property
    def picked(self) -> ImageCrops:
        if not self.entry.crops:
            return self.entry
        by_hand = self.entry.chosen or self.choice is not None
        return replace(self.entry, crops=Crops([self.crop], self.entry.crops.trace), chosen=by_hand)

    @cached_property
    def _space(self) -> CropSpace:
        """A choice keeps the ratio, the multiple and the least size, but may overrule the masks."""
        size, wanted = (self.stage.width, self.stage.height), self.entry.constraints
        # An exact size is reached by resizing, so there the box needn't be a multiple.
        multiple = 1 if wanted.size else wanted.multiple_of
        shape = Constraints(wanted.ratio, min_size=wanted.min_size, multiple_of=multiple)
        # The subject has a say in the search's sizes, and a crop that is only moved must keep its own.
        sizes = allowed_sizes(size, shape, np.array(self._subject[2:] if self._subject else (0, 0)))
        space = crop_space(size, shape, sizes=sizes)
        if sizes is None or not wanted.is_directed:
            return space
        closest = np.min([crop.frame[2:] for crop in self.entry.crops], axis=0)
        return replace(space, sizes=sizes.at_least(np.minimum(space.sizes.smallest, _CLOSER * closest)))

    @property
    def _subject(self) -> Box | None:
        return self.marked or (self.entry.subject.box if self.entry.subject else None)

    def _key_of(self, picture: Image.Image, marked: Box | None) -> str:
        """Saved workflows hold these, so the recipe can't change. A wish counts only where it is made."""
        wanted = self.entry.constraints
        wishes = wanted.subject, wanted.shot, wanted.fill
        asked = self.entry.crops[0].source_size, wanted.ratio, marked, *(wishes if any(wishes) else ())
        return sha256(picture.tobytes() + repr(asked).encode()).hexdigest()[:16]

    def _fitted(self, choice: Box | None) -> Crop:
        best = self.entry.crops[0]
        known = {crop.frame: crop for crop in self.entry.crops}
        if choice is None or choice in known:
            return known[choice or best.frame]
        corner = np.tile(self.stage[:2], 2)
        [edges] = self._space.project(edges_of([choice]) - corner) + corner
        canvas = Box.from_edges(edges)
        box = part_within(canvas, best.source_size)
        if not (box.width and box.height):
            raise InputError(f"The choice for image {self.place} shows only padding. Move it onto the picture.")
        crop = Crop(box, float("nan"), best.source_size, best.output_size)
        return crop if crop.box == canvas else replace(crop, canvas=canvas, pad=best.pad)

    def view(self) -> dict[str, Any]:
        """For web/picker.js. `start` is the crop where the picker has made no choice."""
        best = self.entry.crops[0]
        # A box that was dragged in an earlier picker has no score.
        scored = [crop for crop in self.entry.crops if np.isfinite(crop.score)]
        return {
            "key": self.key,
            "keys": self.keys,
            "size": best.source_size,
            "image_size": size_of(self.pixels),
            "output_size": best.output_size,
            "sizes": self._sizes(),
            "ratio": self.entry.constraints.ratio,
            "stage": self.stage,
            "place": self.place,
            "subject": self._subject,
            "start": self._fitted(self.choices.get(str(self.place))).frame,
            "crops": list(map(_offered, scored)),
            "rounds": self._rounds(),
        }

    def _sizes(self) -> dict[str, Any]:
        sizes = self._space.sizes
        if isinstance(sizes, RatioSizes):
            return {"ladder": sizes.ladder.tolist()}
        return {"smallest": sizes.smallest.tolist(), "largest": sizes.largest.tolist(), "step": sizes.step}

    def _rounds(self) -> list[list[dict[str, Any]]]:
        """A dense search's rounds would tell a user nothing."""
        trace = self.entry.crops.trace
        if not (self.entry.origin or self.entry.crops.usage):
            return []
        return [
            [{"box": Box.from_edges(box), "score": float(score)} for box, score in zip(*best, strict=True)]
            for best in (top_candidates([turn], _MOST_BOXES_A_ROUND) for turn in trace)
        ]
