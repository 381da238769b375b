"""Watches a clip once, in bounded memory, and gives each frame its box."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from PIL import Image

from ..concurrency import checkpoint
from ..constraints import Constraints, require_range
from ..engines import KeylessEngine, keyless_engine
from ..errors import InputError
from ..geometry import Box, Edges, Size, areas_of, centres_of, overlap, placed, sides_of, to_pixels
from ..images import FilePath, ImageLike
from ..loading import Device, Models
from ..masks import MaskLike
from ..parsing import RatioLike, SizeLike
from ..proposers.dense import lattice
from ..sizes import RatioSizes
from ..space import CropSpace, crop_space
from ..viewing import View, viewed
from . import camera, shots
from .files import read_frames

MAX_FRAMES = 200_000

_KEY_STRIDE = 6
_STRAY_WINDOW = 5
# No one key frame counts for more, so that a head which is missed once doesn't send the camera away.
_MOST_REGRET = 3.0
# A frame that has changed by no more than this anywhere gets no new look, so noise can't move the camera.
_UNCHANGED = 0.25
# In shares of the crop: how far it may lie from its best place, and how near its edge a subject is comfortable.
_DRIFT, _CLEARANCE = 0.2, 0.12


class Key(NamedTuple):
    """What the scorer made of one frame."""

    scores: NDArray[np.float32]
    heads: Edges


class Clip:
    """Frames are added one by one. Only a few numbers are kept of each."""

    _view: View
    _space: CropSpace
    _mask: MaskLike | None = None

    def __init__(self, engine: KeylessEngine, constraints: Constraints, image_size: Size, zoom: float) -> None:
        # An output size would forbid any crop that has to be enlarged, and so any zoom.
        constraints = replace(constraints, size=None, margin=0)
        self._engine, self._constraints, self._size = engine, constraints, image_size
        space = crop_space(image_size, constraints)
        self._sides = space.sizes.nearest(space.sizes.largest / zoom)
        self._slack = image_size - self._sides
        both_ways = (self._slack > 0.02 * self._sides).all()
        self._boxes = lattice(image_size, self._sides, 13 if both_ways else 49)
        self._glimpses: list[shots.Glimpse] = []
        self._steps: list[float] = []
        self._suspects: list[int] = []
        self._keys: dict[int, Key] = {}
        self._masked: dict[int, Edges] = {}
        """The range of corners that hold a frame's mask."""
        self._latest_key = self._studied = 0

    def add(self, view: View, mask: MaskLike | None) -> None:
        at = len(self._glimpses)
        if view.size != self._size:
            raise InputError("It is {}x{}, and the first is {}x{}.".format(*view.size, *self._size))
        self._glimpses.append(shots.glimpse(view.pixels))
        self._steps.append(float(shots.changes(self._glimpses[max(at - 1, 0)], self._glimpses[at]).mean()))
        if suspect := shots.may_be_cut(self._steps):
            self._suspects.append(at)
            self._study(at - 1, self._view)
        if suspect or not at or at - self._latest_key >= _KEY_STRIDE:
            self._study(at, view)
        self._view = view
        in_view = not isinstance(mask, Box) or overlap(np.array(mask.edges), np.array([0, 0, *self._size])) > 0
        if mask is not None and in_view:
            heads, sizes = self._keys[self._latest_key].heads, RatioSizes(self._sides[None])
            # One mask for a whole clip is resolved once for each key frame.
            if mask is not self._mask or at == self._latest_key:
                self._space = crop_space(self._size, replace(self._constraints, keep=mask), heads, sizes)
            if self._space.spans:
                self._masked[at] = self._space.place(np.array([(0, 0), self._size]), self._sides).ravel()
        self._mask = mask

    def _study(self, at: int, view: View) -> None:
        if self._keys and shots.changes(self._glimpses[self._studied], self._glimpses[at]).max() <= _UNCHANGED:
            self._keys[at] = self._keys[self._studied]
        else:
            look = self._engine.look(view)
            scores = self._engine.steered(look, self._constraints).score(self._boxes)
            self._keys[at], self._studied = Key(scores, look.things.head_boxes(self._size)), at
        self._latest_key = at

    def boxes(self, one_box: bool) -> list[Box]:
        count = len(self._glimpses)
        self._study(count - 1, self._view)
        starts = [0, *shots.find_cuts(self._glimpses, self._steps, self._suspects), count]
        # [ranges, frames, axes] for each shot, in shares of the crop.
        by_shot = [self._ranges(range(start, end)) / self._sides for start, end in pairwise(starts)]
        corners = np.empty((count, 2))
        for axis, limit in enumerate(self._slack / self._sides):
            if one_box:
                corners[:, axis] = camera.still_position(camera.Ranges(*np.hstack(by_shot)[..., axis]))
            else:
                corners[:, axis] = np.hstack([camera.path(camera.Ranges(*each[..., axis]), limit) for each in by_shot])
        # The solver's last digits must not tip a resting camera from one pixel to the next.
        corners = to_pixels((corners * self._sides).round(3)).clip(0, self._slack)
        return [Box.from_edges(edges) for edges in placed(corners, self._sides)]

    def _ranges(self, shot: range) -> NDArray[Any]:
        """Between key frames, and across frames with no mask, the ranges move evenly."""
        keyed, masked = ([at for at in shot if at in known] for known in (self._keys, self._masked))
        scores, corners = np.array([self._keys[at].scores for at in keyed]), self._boxes[:, :2]
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MOST_REGRET)
        if masked:
            must = _bridged(shot, masked, [self._masked[at] for at in masked])
            # A detector's slip of a frame or two shares no place with the frames around it.
            usual = scipy.ndimage.median_filter(must, (_STRAY_WINDOW, 1), mode="nearest")
            stray = ((must[:, :2] > usual[:, 2:]) | (must[:, 2:] < usual[:, :2])).any(axis=1)
            must[stray] = usual[stray]
            allowed = must[np.array(keyed) - shot.start, None]
            scores -= 20 * (np.abs(corners - corners.clip(allowed[..., :2], allowed[..., 2:])) / self._sides).sum(
                axis=2
            )
        chosen = self._boxes[camera.follow(scores, corners / self._sides)]
        if not masked:
            holding = [self._holding(box, self._keys[at].heads) for at, box in zip(keyed, chosen, strict=True)]
            must = _bridged(shot, keyed, holding)
        low, high = must[:, :2], must[:, 2:]
        clearance = np.minimum(_CLEARANCE * self._sides, (high - low) / 2)
        # The picture's own edge needs no clearance.
        easy = low + clearance * (low > 0), high - clearance * (high < self._slack)
        best = _bridged(shot, keyed, chosen[:, :2]).clip(*easy)
        drift = _DRIFT * self._sides
        return np.array([low, high, np.maximum(best - drift, easy[0]), np.minimum(best + drift, easy[1]), best])

    def _holding(self, box: Edges, heads: Edges) -> Edges:
        """The range of corners that hold the heads that `box` holds, the most prominent first."""
        low, high = np.zeros(2), self._slack.astype(np.float64)
        for head in heads[overlap(heads, box) > areas_of(heads) / 2][::-1]:
            room = np.maximum(self._sides - sides_of(head), 0) / 2
            centred = centres_of(head) - self._sides / 2
            own = np.clip([centred - room, centred + room], 0, self._slack)
            low, high = low.clip(*own), high.clip(*own)
        return np.concatenate([low, high])


def _bridged(shot: range, known: Sequence[int], values: Any) -> NDArray[Any]:
    return np.stack([np.interp(shot, known, column) for column in np.transpose(values)], axis=1)


@dataclass(frozen=True)
class Reframer:
    engine: KeylessEngine
    constraints: Constraints
    one_box: bool = False
    zoom: float = 1.0

    def __post_init__(self) -> None:
        require_range("zoom", self.zoom, 1, 8)
        if not self.constraints.ratio:
            raise InputError("A clip needs a ratio or a size, such as 9:16 or 1080x1920.")

    def boxes(
        self,
        frames: Iterable[ImageLike],
        masks: Sequence[MaskLike | None] = (None,),
    ) -> list[Box]:
        """`masks` has one entry for all the frames, or one for each."""
        clip, count = None, 0
        for count, frame in enumerate(frames, start=1):
            checkpoint()
            if count > MAX_FRAMES:
                raise InputError(f"The clip is over the limit of {MAX_FRAMES} frames. Split it.")
            if len(masks) != 1 and count > len(masks):
                raise InputError(f"There are {len(masks)} masks, and more frames. Give one for all, or one for each.")
            try:
                view = viewed(frame)
                clip = clip or Clip(self.engine, self.constraints, view.size, self.zoom)
                clip.add(view, masks[(count - 1) % len(masks)])
            except InputError as error:
                raise type(error)(f"Frame {count}: {error}") from error
        if clip is None:
            raise InputError("There are no frames.")
        if len(masks) not in (1, count):
            raise InputError(f"There are {len(masks)} masks and {count} frames. Give one for all, or one for each.")
        return clip.boxes(self.one_box)


def clip_constraints(ratio: RatioLike | SizeLike, multiple_of: int = 2) -> Constraints:
    """An exact size is taken as it is. Otherwise the sides are even, as most video codecs need."""
    constraints = Constraints.parse(ratio)
    return constraints if constraints.size else replace(constraints, multiple_of=multiple_of)


def reframe(
    frames: Iterable[ImageLike] | FilePath,
    ratio: RatioLike | SizeLike = "9:16",
    mask: MaskLike | Sequence[MaskLike | None] | None = None,
    *,
    one_box: bool = False,
    zoom: float = 1.0,
    multiple_of: int = 2,
    engine: str = "best",
    library: FilePath | None = None,
    device: Device | None = None,
) -> list[Box]:
    """A box for each frame, all of one size: the largest at `ratio`, divided by `zoom`.

    `frames` is a list or an iterator of images, an array or tensor with a batch axis, or a video's or animation's path.
    `mask` is one subject for all frames, or one for each; None or an empty mask among them is bridged.
    """
    constraints = clip_constraints(ratio, multiple_of)
    reframer = Reframer(keyless_engine(engine, Models.on(device), library), constraints, one_box, zoom)
    return reframer.boxes(_each_frame(frames), _each_mask(mask))


def _each_frame(frames: Any) -> Iterator[ImageLike]:
    if isinstance(frames, (str, os.PathLike)):
        return read_frames(frames)
    one_image = isinstance(frames, Image.Image) or (getattr(frames, "ndim", 4) < 4 and frames.shape[-1] <= 4)
    if one_image or not isinstance(frames, Iterable):
        raise InputError("frames is a list of images, an array with a batch axis, or the path of a video.")
    return iter(frames)


def _each_mask(mask: Any) -> Sequence[MaskLike | None]:
    if isinstance(mask, (np.ndarray, torch.Tensor)):
        return list(mask) if mask.ndim == 4 or (mask.ndim == 3 and mask.shape[2] > 4) else [mask]
    return list(mask) if isinstance(mask, (list, tuple, Iterator)) and not isinstance(mask, Box) else [mask]
