"""Gives each frame of a clip its box."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import lcm
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ...constraints.parsing import RatioLike, SizeLike
from ...constraints.space import crop_space
from ...constraints.value import NO_PAD, Constraints
from ...engines import Engine, load_engine
from ...errors import InputError, SubjectNotFound
from ...geometry import Box, Edges, Size, placed, sides_of, to_pixels
from ...imaging.masks import MaskLike
from ...imaging.pixels import ImageLike
from ...imaging.reading import FilePath
from ...results import Crop
from ...search.options import EngineOptions
from ...subjects.doubt import Doubt
from ...support.models import Device
from ..options import CLIP_RATIO, CameraOptions
from . import bars, sizing
from .doubts import frame_doubts, stretches
from .following import Follower, Target
from .frames import CLOSE_SIDE, FIELD_ROWS, Frame, frames_of
from .options import ClipOptions
from .planning import Plan, still_corner
from .reel import Reel
from .result import Reframing
from .tracking import TRACKING_SIDE
from .watching import Footage, Watcher

_REEL_MEMORY = 32 * 2**20


@dataclass(frozen=True)
class Reframer:
    engine: Engine
    constraints: Constraints
    camera: CameraOptions
    options: ClipOptions = field(default_factory=ClipOptions)

    def __post_init__(self) -> None:
        if not self.constraints.ratio:
            raise InputError("A clip needs a ratio or a size, such as 9:16 or 1080x1920.")
        if self.constraints.shot and self.camera.zoom != 1:
            raise InputError("shot and zoom can't be combined: each says how close the crop is.")

    def reframe(self, frames: Iterator[Frame], masks: Sequence[MaskLike | None] = (None,)) -> Reframing:
        """`masks` has one entry, which is followed, or one for each frame."""
        masked = any(mask is not None for mask in masks)
        if masked and self.constraints.subject:
            raise InputError("mask and subject can't be combined: each says what to follow.")
        if (first := next(frames, None)) is None:
            raise InputError("There are no frames.")
        wanted = self._for_crops(first)
        with SpooledTemporaryFile(_REEL_MEMORY) as file:
            follower = Follower(self.engine, wanted, first.size, Reel(file, TRACKING_SIDE), Reel(file, CLOSE_SIDE))
            every_frame = follower.every_frame if masked or self._asks else None
            key_frames = follower.key_frames if self._asks else None
            watcher = Watcher(self.engine, wanted, self.camera.zoom, every_frame, key_frames)
            footage = watcher.watch(_at_most(chain([first], frames), len(masks)))
            return self._reframed(footage, follower, self._on_frames(masks, len(footage)))

    @property
    def _asks(self) -> bool:
        return bool(self.constraints.subject or self.constraints.shot)

    def _for_crops(self, first: Frame) -> Constraints:
        multiple_of = lcm(self.constraints.multiple_of, FIELD_ROWS if first.interlaced else 1)
        # An output size would forbid any crop that has to be enlarged, and so any zoom.
        wanted = replace(self.constraints, size=None, multiple_of=multiple_of, pad=self.options.pad)
        # It refuses what no crop can meet, before the work.
        crop_space(first.size, wanted)
        return wanted

    def _on_frames(self, masks: Sequence[MaskLike | None], count: int) -> Sequence[MaskLike | None]:
        if len(masks) == count > 1:
            return masks
        if len(masks) != 1:
            raise InputError(f"There are {len(masks)} masks and {count} frames. Give one to follow, or one for each.")
        if self.options.mask_frame > count:
            raise InputError(f"mask_frame is {self.options.mask_frame}, and there are {count} frames.")
        return [masks[0] if at + 1 == self.options.mask_frame else None for at in range(count)]

    def _reframed(self, footage: Footage, follower: Follower, masks: Sequence[MaskLike | None]) -> Reframing:
        wanted, shots = follower.constraints, footage.shots
        rows = FIELD_ROWS if footage.interlaced else 1
        contents = bars.contents([[key.bars for key in shot.keys.values()] for shot in shots], footage.size)
        for content in contents:
            content[1] += -content[1] % rows
        usual = sizing.usual_sides(shots, contents, wanted, self.camera.zoom)
        targets = [follower.target(shot, masks, usual) for shot in shots]
        if self._asks and not any(targets):
            raise SubjectNotFound(str(follower.misses[0]).replace("the picture", "the clip"))
        plans = self._plans(footage, contents, targets, usual, wanted)
        size = self.constraints.size or _common_size(plans, usual)
        crops: list[Crop] = []
        doubts: list[Doubt] = []
        for plan, content, target, corners in zip(plans, contents, targets, self._corners(plans), strict=True):
            canvases = _canvases(plan, corners, rows)
            boxes = [Box.from_edges(each) for each in _within(canvases, plan.content)]
            barred = not np.array_equal(plan.content, content)
            own = frame_doubts(plan, boxes, absent=self._asks and target is None, barred=barred)
            crops += [self._crop(*each, footage.size, size) for each in zip(boxes, canvases, own, strict=True)]
            doubts += own
        notes = dict.fromkeys(note for target in targets if target for note in target.notes)
        return Reframing(crops, stretches(doubts, self._spans(footage)), notes)

    def _plans(
        self,
        footage: Footage,
        contents: Sequence[Edges],
        targets: Sequence[Target | None],
        usual: NDArray[Any],
        wanted: Constraints,
    ) -> list[Plan]:
        plans = []
        for shot, content, target in zip(footage.shots, contents, targets, strict=True):
            held = target or (None if wanted.pad == NO_PAD else sizing.main_things(shot, footage.size))
            sides = sizing.own_sides(usual, content, held, wanted)
            plans.append(Plan(shot, footage.size, content, sides, target if np.array_equal(sides, usual) else held))
        if self.camera.one_box:
            largest = max((plan.sides for plan in plans), key=np.prod)
            plans = [replace(plan, sides=largest) for plan in plans]
        return plans if wanted.pad != NO_PAD else [_with_room(plan) for plan in plans]

    def _corners(self, plans: list[Plan]) -> list[NDArray[Any]]:
        if not self.camera.one_box:
            return [plan.corners() for plan in plans]
        # One box has to lie inside the bars of every shot, as far as it can.
        corner = still_corner(plans)
        for plan in sorted(plans, key=lambda each: len(each.shot.frames)):
            corner = corner.clip(plan.limits[:2], plan.limits[2:])
        return [np.tile(corner, (len(plan.shot.frames), 1)) for plan in plans]

    def _crop(self, box: Box, edges: Edges, doubt: Doubt, source_size: Size, size: Size | None) -> Crop:
        crop = Crop(box, 0.0, source_size, size, notes=doubt.notes, doubt=float(doubt.value))
        canvas = Box.from_edges(edges)
        return crop if canvas == box else replace(crop, canvas=canvas, pad=self.options.pad)

    def _spans(self, footage: Footage) -> Sequence[tuple[float, float] | None]:
        fps = self.options.fps
        return [span or ((at / fps, (at + 1) / fps) if fps else None) for at, span in enumerate(footage.spans)]


def _with_room(plan: Plan) -> Plan:
    """A shot with wider bars than the clip's crop allows for shows as little of them as it can."""
    sides = np.maximum(sides_of(plan.content), plan.sides)
    corner = np.clip(plan.content[:2] - (sides - sides_of(plan.content)) // 2, 0, plan.image_size - sides)
    return replace(plan, content=placed(corner, sides))


def _canvases(plan: Plan, corners: NDArray[Any], rows: int) -> Edges:
    # The solver's last digits must not tip a resting camera from one pixel to the next.
    corners = to_pixels(corners.round(3))
    corners[:, 1] -= corners[:, 1] % rows
    return placed(corners, plan.sides)


def _within(canvases: Edges, content: Edges) -> Edges:
    return canvases.clip(np.tile(content[:2], 2), np.tile(content[2:], 2))


def _common_size(plans: Sequence[Plan], usual: NDArray[Any]) -> Size | None:
    """None if every crop is cut at its own size."""
    sides = max((np.minimum(plan.sides, usual) for plan in plans), key=np.prod)
    return None if all(np.array_equal(plan.sides, sides) for plan in plans) else (int(sides[0]), int(sides[1]))


def _at_most(frames: Iterable[Frame], masks: int) -> Iterator[Frame]:
    for at, frame in enumerate(frames):
        if at == masks != 1:
            raise InputError(f"There are {masks} masks, and more frames. Give one to follow, or one for each.")
        yield frame


def clip_constraints(
    ratio: RatioLike | SizeLike, multiple_of: int = 2, subject: str | None = None, shot: Any = None
) -> Constraints:
    """An exact size is taken as it is. Otherwise the sides are even, as most video codecs need."""
    constraints = Constraints.parse(ratio, subject=subject, shot=shot)
    return constraints if constraints.size else replace(constraints, multiple_of=multiple_of)


def reframe(
    frames: Iterable[ImageLike] | FilePath,
    ratio: RatioLike | SizeLike = CLIP_RATIO,
    mask: MaskLike | Sequence[MaskLike | None] | None = None,
    *,
    subject: str | None = None,
    shot: Literal["head", "shoulders", "half", "full"] | None = None,
    pad: Literal["none", "blur"] = "none",
    mask_frame: int = ClipOptions.mask_frame,
    fps: float | None = None,
    one_box: bool = CameraOptions.one_box,
    zoom: float = CameraOptions.zoom,
    multiple_of: int = 2,
    engine: str = EngineOptions.engine,
    library: FilePath | None = None,
    device: Device | None = None,
) -> Reframing:
    """A box for each frame: the largest at `ratio` inside any bars, divided by `zoom`.

    `frames` is a list or an iterator of images, an array or tensor with a batch axis, or a video's or animation's path.
    `mask` is followed from the frame `mask_frame`, or has one for each frame, of which any may be None or empty.
    The boxes are all one size, unless `shot` or `pad` gives each shot its own.
    """
    constraints = clip_constraints(ratio, multiple_of, subject, shot)
    camera, options = CameraOptions(one_box, zoom), ClipOptions(pad, mask_frame, fps)
    reframer = Reframer(load_engine(engine, library=library, device=device), constraints, camera, options)
    return reframer.reframe(frames_of(frames), _each_mask(mask))


def _each_mask(mask: Any) -> Sequence[MaskLike | None]:
    if isinstance(mask, (np.ndarray, torch.Tensor)):
        return list(mask) if mask.ndim == 4 or (mask.ndim == 3 and mask.shape[2] > 4) else [mask]
    return list(mask) if isinstance(mask, (list, tuple, Iterator)) and not isinstance(mask, Box) else [mask]
