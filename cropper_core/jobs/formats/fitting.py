"""Fits a picture to each format: by a cut, by a cut with room for a title, or on a larger canvas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...constraints.space import CropSpace
from ...constraints.value import Constraints
from ...engines import AnalysedImage, load_engine
from ...geometry import Box, Edges, Size, areas_of, centres_of, frame, largest_sides, overlap, placed, sides_of
from ...imaging.masks import MaskLike, bounds, read_mask
from ...imaging.pixels import BACKDROP, ImageLike, has_alpha
from ...imaging.reading import FilePath
from ...imaging.views import with_pixels
from ...results import Crop, Round
from ...search.dense import lattice
from ...search.loop import search
from ...search.options import EngineOptions
from ...search.protocols import Analysis
from ...support.models import Device
from ..cutting import apply_crop
from .lists import DEFAULT_FORMATS, Format, FormatsLike, parse_formats

_HIDDEN = 0.02
"""A subject that loses more of its box than this isn't whole."""
_HEAD_WEIGHT = 4
_TITLE_SCALES = np.linspace(1, 0.5, 6)
# A subject this near an edge of the picture is cut off by it.
_TOUCHING = 0.02


@dataclass(frozen=True, eq=False)
class Formatted:
    format: Format
    crop: Crop
    """The part of the source that is used."""
    placement: Box
    """Where that lies in the output: all of it, unless the canvas was extended."""
    image: Any = field(default=None, repr=False)
    """In the type that the source came in. A path gives PIL."""

    @property
    def name(self) -> str:
        return self.format.name

    @property
    def title(self) -> Box | None:
        return self.format.title

    @property
    def extended(self) -> bool:
        return self.placement[2:] != self.format.size

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True where the canvas is new, and is to be painted."""
        mask, (left, top, right, bottom) = np.ones(self.format.size[::-1], dtype=bool), self.placement.edges
        mask[top:bottom, left:right] = False
        return mask

    def apply(self, image: ImageLike) -> Any:
        cut = apply_crop(image, self.crop)
        return with_pixels(cut, self._padded) if self.extended else cut

    def _padded(self, pixels: torch.Tensor) -> torch.Tensor:
        white, (left, top, right, bottom) = 255 if pixels.dtype == torch.uint8 else 1, self.placement.edges
        canvas = pixels.new_full((*self.format.size[::-1], pixels.shape[2]), white * BACKDROP)
        if has_alpha(pixels):
            canvas[..., -1] = white
        canvas[top:bottom, left:right] = pixels
        return canvas


def format_set(
    image: ImageLike,
    formats: FormatsLike = DEFAULT_FORMATS,
    *,
    mask: MaskLike | None = None,
    extend: bool = False,
    engine: str = EngineOptions.engine,
    library: FilePath | None = None,
    device: Device | None = None,
) -> list[Formatted]:
    """`image` in each format, at its exact size, with `.name`, `.image`, `.mask` and `.title`.

    A format is a line like "story = 9:16 title top 20%". Where the subject can't be shown whole,
    `extend` pads the picture for outpainting in place of the best cut.
    """
    wanted = parse_formats(formats)
    analysed = load_engine(engine, library=library, device=device).analyse(image)
    source = analysed.view.original(image)
    return [replace(each, image=each.apply(source)) for each in fit_formats(analysed, wanted, mask, extend)]


def fit_formats(
    image: AnalysedImage, formats: Sequence[Format], mask: MaskLike | None, extend: bool
) -> list[Formatted]:
    size, found = image.view.size, image.analysis.detections.subject
    marked = read_mask(mask, size, "keep mask")
    subject = bounds(marked) if marked is not None else None if found is None else found * frame(size)
    keep: MaskLike | None = mask if marked is None else marked
    if extend and marked is None and subject is not None:
        keep = Box.from_edges(np.concatenate([np.floor(subject[:2]), np.ceil(subject[2:])]))

    def fit(wanted: Format) -> Formatted:
        constraints = Constraints(size=wanted.size, mask=keep)
        if wanted.title_side is None or subject is None:
            crop = image.crop([constraints])[0][0]
        else:
            crop = _beside_title(image.steered(constraints), constraints, wanted, subject)
        if subject is not None and _hidden(wanted, np.array(crop.box.edges), subject) > _HIDDEN:
            if extend:
                return _extended(wanted, size, subject)
            if wanted.title_side and not crop.subject_cut:
                note = "There is no room for both the whole subject and the title. Extending the canvas makes some."
                crop = replace(crop, notes=(*crop.notes, note))
        return Formatted(wanted, crop, Box(0, 0, *wanted.size))

    return [fit(wanted) for wanted in formats]


def _hidden(wanted: Format, crops: Edges, things: Edges) -> NDArray[Any]:
    """The share that is cut off, or lies under the title."""
    return 1 - overlap(wanted.body_of(crops), things) / np.maximum(areas_of(things), 1e-9)


def _beside_title(analysis: Analysis, constraints: Constraints, wanted: Format, subject: Edges) -> Crop:
    """The scorer chooses only among the crops that show the most of the subject, its heads above all."""
    heads = analysis.detections.head_boxes(analysis.image_size)
    heads = heads[overlap(heads, subject) > areas_of(heads) / 2]
    if (sides_of(subject) > largest_sides(analysis.image_size, constraints.ratio)).any():
        # Keeping a subject that can't fit would put its head at the very edge, where the title may be.
        constraints = replace(constraints, mask=None)

    def propose(space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        if rounds:
            return None
        sides = np.unique(space.sizes.nearest(_TITLE_SCALES[:, None] * space.sizes.largest), axis=0)
        boxes = space.project(np.concatenate([lattice(space.image_size, each, 25) for each in sides]))
        cost = _hidden(wanted, boxes, subject) + _HEAD_WEIGHT * _hidden(wanted, boxes[:, None], heads).sum(axis=1)
        return boxes[cost <= cost.min() + _HIDDEN / 4]

    return search(analysis, constraints, proposer=propose)[0]


def _extended(wanted: Format, image_size: Size, subject: Edges) -> Formatted:
    """The smallest canvas that shows the whole subject, placed to need the least paint."""
    size, output, reserved = np.array(image_size), np.array(wanted.size), wanted.reserved
    margin = Constraints.margin * sides_of(subject).max() * np.array([-1, -1, 1, 1])
    held = np.clip(subject + margin, 0, frame(image_size))
    needed = sides_of(held) / (1 - reserved[:2] - reserved[2:])
    sides = output * max((needed / output).max(), (size / output).min())
    slack = size - sides
    corner = np.where(slack > 0, centres_of(held) - sides / 2, slack / 2)
    # Painting beyond an edge that cuts the subject off would have to invent the rest of it.
    at_start, at_end = subject[:2] < _TOUCHING * size, subject[2:] > (1 - _TOUCHING) * size
    corner = np.where((slack < 0) & (at_start != at_end), at_end * slack, corner)
    corner = np.clip(corner, np.minimum(slack, 0), np.maximum(slack, 0))
    corner = np.clip(corner, held[2:] - sides * (1 - reserved[2:]), held[:2] - sides * reserved[:2])

    used = Box.from_edges(np.clip(placed(corner, sides), 0, frame(image_size)))
    edges = np.clip((used.edges - np.tile(corner, 2)) * np.tile(output / sides, 2), 0, frame(wanted.size))
    # Rounding the source's pixels mustn't leave a sliver to paint where the canvas lies within the picture.
    inside = np.concatenate([corner >= -0.5, corner + sides <= size + 0.5])
    edges = np.where(inside, frame(wanted.size) * [0, 0, 1, 1], edges)
    placement = Box.from_edges(edges).rescaled(wanted.size, wanted.size)
    note = "The subject doesn't fit, so the canvas is extended. The mask marks what to paint."
    crop = Crop(used, float("nan"), image_size, (placement.width, placement.height), notes=(note,))
    return Formatted(wanted, crop, placement)
