"""Makes room for a title: by the crop, by the side that the title takes, or on a larger canvas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...constraints.canvas import canvas_around
from ...constraints.space import CropSpace, crop_space
from ...constraints.value import NO_PAD
from ...directing.direction import Direction, with_kept
from ...engines import AnalysedImage
from ...geometry import Edges, areas_of, frame, largest_sides, overlap, share_kept, sides_of
from ...results import Crop, Round
from ...search.dense import lattice
from .lists import AUTO, Format

_HIDDEN = 0.02
"""A subject that loses more of its box than this isn't whole."""
_HEAD_WEIGHT, _TEXT_WEIGHT = 20, 0.3
_SCALES = np.linspace(1, 0.5, 6)
_PLACES = 25
# Of sides that cover as little, the first wins.
_TALL_ORDER, _WIDE_ORDER = ("top", "bottom", "left", "right"), ("left", "right", "top", "bottom")


@dataclass(frozen=True, eq=False)
class _Shown:
    """What a title shouldn't cover, in pixels."""

    subject: Edges
    """No row, or one."""
    heads: Edges
    other_heads: Edges
    texts: Edges

    def cost(self, wanted: Format, crops: Edges) -> NDArray[Any]:
        """Others' heads and text may be cut off, but shouldn't lie under the title."""
        cost = _hidden(wanted, crops, self.subject) + _HEAD_WEIGHT * _hidden(wanted, crops, self.heads)
        for weight, things in ((_HEAD_WEIGHT / 2, self.other_heads), (_TEXT_WEIGHT, self.texts)):
            cut_off = (1 - share_kept(crops[:, None], things)).sum(axis=1)
            cost += weight * (_hidden(wanted, crops, things) - cut_off)
        return cost


def beside_title(image: AnalysedImage, direction: Direction, wanted: Format) -> tuple[Format, Crop]:
    """The format with its side settled, and its crop, chosen among those that show the most of the subject."""
    size, constraints = image.view.size, direction.constraints
    shown, options = _shown(image, direction), _sides(wanted)
    if direction.canvas is not None and (constraints.shot or constraints.fill):
        frames = direction.canvas[None]
    else:
        direction = _free_to_move(direction)
        heads = image.analysis.detections.head_boxes(size)
        frames = _candidates(
            crop_space(size, direction.constraints, heads, None, direction.framing, direction.analysis.content)
        )
    chosen = min(options, key=lambda option: round(float(shown.cost(option, frames).min()) / _HIDDEN))
    costs = shown.cost(chosen, frames)
    clearest = frames[costs <= costs.min() + _HIDDEN / 4]
    covered = _hidden(chosen, clearest, shown.subject).min() > _HIDDEN
    if covered and constraints.pad != NO_PAD:
        canvases = {
            option: canvas_around(shown.subject[0], size, constraints.ratio or 1, constraints.margin, option.reserved)
            for option in options
        }
        chosen = min(options, key=lambda option: round(float(np.log(areas_of(canvases[option]))), 2))
        return chosen, replace(direction, canvas=canvases[chosen]).search()[0]

    def propose(space: CropSpace, rounds: Sequence[Round]) -> Edges | None:
        return None if rounds else clearest

    crop = direction.search(proposer=propose if len(shown.subject) else None)[0]
    if covered and not crop.subject_cut:
        note = "There is no room for both the whole subject and the title. pad makes some."
        crop = replace(crop, notes=(*crop.notes, note))
    return chosen, crop


def _sides(wanted: Format) -> list[Format]:
    if wanted.title_side != AUTO:
        return [wanted]
    order = _WIDE_ORDER if wanted.size[0] > wanted.size[1] else _TALL_ORDER
    return [replace(wanted, title_side=side) for side in order]


def _shown(image: AnalysedImage, direction: Direction) -> _Shown:
    scene, scale = image.analysis.detections, frame(image.view.size)
    subject = with_kept(direction.whole, direction.constraints, image.view.size)
    if subject is None and scene.subject is not None:
        subject = scene.subject * scale
    subjects = np.empty((0, 4)) if subject is None else subject[None]
    main, every = scene.head_boxes(image.view.size), scene.heads.sure * scale
    own = main[(overlap(main[:, None], subjects) > areas_of(main)[:, None] / 2).any(axis=1)]
    others = every[~(overlap(every[:, None], own) > areas_of(every)[:, None] / 2).any(axis=1)]
    return _Shown(subjects, own, others, scene.texts.sure * scale)


def _free_to_move(direction: Direction) -> Direction:
    """The title pushes the subject off centre, and holding one that can't fit would put its head at the very edge."""
    framing, size = direction.framing, direction.analysis.image_size
    if framing is None or framing.exact:
        return replace(direction, canvas=None)
    fits = (sides_of(framing.extent) <= largest_sides(size, direction.constraints.ratio)).all()
    return replace(direction, canvas=None, framing=replace(framing, centred=False, most=None) if fits else None)


def _candidates(space: CropSpace) -> Edges:
    sides = np.unique(space.sizes.nearest(_SCALES[:, None] * space.sizes.largest), axis=0)
    return space.project(np.concatenate([lattice(space.image_size, each, _PLACES) for each in sides]))


def _hidden(wanted: Format, crops: Edges, things: Edges) -> NDArray[Any]:
    """For each crop, the shares of `things` that are cut off or lie under the title, added up."""
    visible = share_kept(wanted.body_of(crops)[:, None], things)
    return (1 - visible).sum(axis=1)
