"""What the picker shows, and the choices that come back from it. Free of ComfyUI imports."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..cropper_core.constraints import Constraints
from ..cropper_core.errors import InputError
from ..cropper_core.geometry import Box, edges_of
from ..cropper_core.images import small_copy
from ..cropper_core.masks import bounds, read_mask
from ..cropper_core.parsing import MAX_OUTPUT_SIDE
from ..cropper_core.results import Crop, leaders
from ..cropper_core.space import crop_space
from .values import ImageCrops, describe_cues

_PICTURE_SIDE = 768
_MOST_BOXES_A_ROUND = 5


def read_choices(text: str) -> dict[str, Box]:
    """A JSON object from an image's key to [x, y, width, height]."""
    try:
        choices = {key: Box(*map(round, numbers)) for key, numbers in json.loads(text.strip() or "{}").items()}
        if all(min(box[2:]) > 0 and max(map(abs, box)) < MAX_OUTPUT_SIDE**2 for box in choices.values()):
            return choices
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        pass
    raise InputError('choices must be empty, or JSON like {"1": [x, y, width, height]}. Reset in the picker clears it.')


@dataclass(frozen=True, eq=False)
class Pickable:
    """One image with its crops. Boxes are in pixels of the image that was searched."""

    pixels: torch.Tensor
    entry: ImageCrops

    @cached_property
    def picture(self) -> Image.Image:
        return small_copy(self.pixels, _PICTURE_SIDE)

    @cached_property
    def subject(self) -> Box | None:
        mask = read_mask(self.entry.constraints.keep, self.entry.crops[0].source_size, "keep mask")
        return None if mask is None else Box.from_edges(bounds(mask))

    @cached_property
    def key(self) -> str:
        """A choice holds while the picture, its subject and the shape that was asked for stay the same."""
        asked = self.entry.crops[0].source_size, self.entry.constraints.ratio, self.subject
        return sha256(self.picture.tobytes() + repr(asked).encode()).hexdigest()[:16]

    def crop(self, choice: Box | None) -> Crop:
        """A choice keeps the ratio and the multiple, but may overrule the masks."""
        best, wanted = self.entry.crops[0], self.entry.constraints
        known = {crop.box: crop for crop in self.entry.crops}
        if choice is None or choice in known:
            return known[choice or best.box]
        shape = Constraints(wanted.ratio, multiple_of=1 if wanted.size else wanted.multiple_of)
        [box] = crop_space(best.source_size, shape).project(edges_of([choice]))
        return Crop(Box.from_edges(box), float("nan"), best.source_size, best.output_size)

    def view(self, filename: str, start: Box) -> dict[str, Any]:
        """For web/picker.js. `start` is the crop where the picker has made no choice."""
        size = self.entry.crops[0].source_size
        # A box that was dragged in an earlier picker has no score.
        scored = [crop for crop in self.entry.crops if np.isfinite(crop.score)]
        return {
            "key": self.key,
            "filename": filename,
            "size": size,
            "ratio": self.entry.constraints.ratio,
            "subject": self.subject,
            "start": start,
            "crops": [{"box": crop.box, "score": crop.score, "cues": describe_cues(crop)} for crop in scored],
            "rounds": self._rounds(),
        }

    def _rounds(self) -> list[list[dict[str, Any]]]:
        """A dense search's rounds would tell a user nothing."""
        trace = self.entry.crops.trace
        if not (self.entry.origin or self.entry.crops.usage):
            return []
        return [
            [{"box": Box.from_edges(box), "score": float(score)} for box, score in zip(*best, strict=True)]
            for best in (leaders([turn], _MOST_BOXES_A_ROUND) for turn in trace)
        ]
