"""Watches a clip once, in bounded memory, and gives each frame its box."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from PIL import Image

from ...constraints.parsing import RatioLike, SizeLike
from ...constraints.sizes import RatioSizes
from ...constraints.space import crop_space
from ...constraints.value import Constraints
from ...engines import Engine, load_engine
from ...errors import CropperError, InputError
from ...geometry import Box, Edges, Size, areas_of, centres_of, overlap, placed, sides_of, to_pixels
from ...imaging.masks import MaskLike
from ...imaging.pixels import ImageLike
from ...imaging.reading import FilePath
from ...imaging.views import View, viewed
from ...search.dense import lattice
from ...search.options import EngineOptions
from ...support.models import Device
from ...support.threads import checkpoint
from ..options import CLIP_RATIO, CameraOptions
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


class KeyFrame(NamedTuple):
    """What the scorer made of one frame."""

    scores: NDArray[np.float32]
    heads: Edges


class Clip:
    """Only a few numbers are kept of each frame."""

    def __init__(self, constraints: Constraints, image_size: Size, zoom: float) -> None:
        # An output size would forbid any crop that has to be enlarged, and so any zoom.
        constraints = replace(constraints, size=None, margin=0)
        self._constraints, self._size = constraints, image_size
        space = crop_space(image_size, constraints)
        self._sides = space.sizes.nearest(space.sizes.largest / zoom)
        self._slack = image_size - self._sides
        both_ways = (self._slack > 0.02 * self._sides).all()
        self._boxes = lattice(image_size, self._sides, 13 if both_ways else 49)
        self._signatures: list[shots.Signature] = []
        self._steps: list[float] = []
        self._suspects: list[int] = []
        self._keys: dict[int, KeyFrame] = {}
        self._masked: dict[int, Edges] = {}
        """The range of corners that hold a frame's mask."""

    def watch(self, engine: Engine, views: Iterable[View]) -> int:
        """Gives the number of frames."""
        stands_for: dict[int, int] = {}
        for at, image in engine.analyse_each(self._changed(self._key_frames(views), stands_for)):
            if isinstance(image, CropperError):
                raise image
            scores = image.steered(self._constraints).score(self._boxes)
            self._keys[at] = KeyFrame(scores, image.analysis.detections.head_boxes(self._size))
        self._keys = {at: self._keys[analysed] for at, analysed in stands_for.items()}
        return len(self._signatures)

    def _key_frames(self, views: Iterable[View]) -> Iterator[tuple[int, View]]:
        """Every so many frames, both sides of what may be a cut, and the last."""
        latest_key, previous = -_KEY_STRIDE, list[tuple[int, View]]()
        for at, view in enumerate(views):
            with _naming_frame(at):
                self._note(view)
            if suspect := shots.may_be_cut(self._steps):
                self._suspects.append(at)
                yield from previous
            if suspect or at - latest_key >= _KEY_STRIDE:
                latest_key = at
                yield at, view
            previous = [(at, view)]
        yield from previous

    def _note(self, view: View) -> None:
        if view.size != self._size:
            raise InputError("It is {}x{}, and the first is {}x{}.".format(*view.size, *self._size))
        signature = shots.signature(view.pixels)
        before = self._signatures[-1] if self._signatures else signature
        self._steps.append(float(shots.changes(before, signature).mean()))
        self._signatures.append(signature)

    def _changed(self, keys: Iterable[tuple[int, View]], stands_for: dict[int, int]) -> Iterator[tuple[int, View]]:
        """The key frames that need analysing. `stands_for` gets the one whose analysis serves each."""
        analysed = None
        for at, view in keys:
            if analysed is None or shots.changes(self._signatures[analysed], self._signatures[at]).max() > _UNCHANGED:
                analysed = at
                yield at, view
            stands_for[at] = analysed

    def hold(self, masks: Iterable[MaskLike | None]) -> None:
        """After `watch`, gives each frame its mask."""
        sizes = RatioSizes(self._sides[None])
        corners = np.array([(0, 0), self._size])
        key = self._keys[0]
        resolved, space = None, None
        for at, mask in enumerate(masks):
            key = self._keys.get(at, key)
            if mask is None or (isinstance(mask, Box) and not overlap(np.array(mask.edges), corners.ravel())):
                continue
            # One mask for a whole clip is resolved once for each key frame.
            if space is None or mask is not resolved or at in self._keys:
                with _naming_frame(at):
                    space = crop_space(self._size, replace(self._constraints, keep=mask), key.heads, sizes)
                resolved = mask
            if space.spans:
                self._masked[at] = space.place(corners, self._sides).ravel()

    def boxes(self, one_box: bool) -> list[Box]:
        count = len(self._signatures)
        starts = [0, *shots.find_cuts(self._signatures, self._steps, self._suspects), count]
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
        keyed = [at for at in shot if at in self._keys]
        masked = [at for at in shot if at in self._masked]
        scores = np.array([self._keys[at].scores for at in keyed])
        corners = self._boxes[:, :2]
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MOST_REGRET)
        if masked:
            must = _bridged(shot, masked, [self._masked[at] for at in masked])
            # A detector's slip of a frame or two shares no place with the frames around it.
            usual = scipy.ndimage.median_filter(must, (_STRAY_WINDOW, 1), mode="nearest")
            stray = ((must[:, :2] > usual[:, 2:]) | (must[:, 2:] < usual[:, :2])).any(axis=1)
            must[stray] = usual[stray]
            allowed = must[np.array(keyed) - shot.start, None]
            outside = np.abs(corners - corners.clip(allowed[..., :2], allowed[..., 2:])) / self._sides
            scores -= 20 * outside.sum(axis=2)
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


@contextmanager
def _naming_frame(at: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"Frame {at + 1}: {error}") from error


@dataclass(frozen=True)
class Reframer:
    engine: Engine
    constraints: Constraints
    camera: CameraOptions

    def __post_init__(self) -> None:
        if not self.constraints.ratio:
            raise InputError("A clip needs a ratio or a size, such as 9:16 or 1080x1920.")

    def boxes(self, frames: Iterable[ImageLike], masks: Sequence[MaskLike | None] = (None,)) -> list[Box]:
        """`masks` has one entry for all the frames, or one for each."""
        views = _views(frames, len(masks))
        if (first := next(views, None)) is None:
            raise InputError("There are no frames.")
        clip = Clip(self.constraints, first.size, self.camera.zoom)
        count = clip.watch(self.engine, chain([first], views))
        if len(masks) not in (1, count):
            raise InputError(f"There are {len(masks)} masks and {count} frames. Give one for all, or one for each.")
        clip.hold(islice(cycle(masks), count))
        return clip.boxes(self.camera.one_box)


def _views(frames: Iterable[ImageLike], masks: int) -> Iterator[View]:
    for at, frame in enumerate(frames):
        checkpoint()
        if at == MAX_FRAMES:
            raise InputError(f"The clip is over the limit of {MAX_FRAMES} frames. Split it.")
        if at == masks != 1:
            raise InputError(f"There are {masks} masks, and more frames. Give one for all, or one for each.")
        with _naming_frame(at):
            view = viewed(frame)
        yield view


def clip_constraints(ratio: RatioLike | SizeLike, multiple_of: int = 2) -> Constraints:
    """An exact size is taken as it is. Otherwise the sides are even, as most video codecs need."""
    constraints = Constraints.parse(ratio)
    return constraints if constraints.size else replace(constraints, multiple_of=multiple_of)


def reframe(
    frames: Iterable[ImageLike] | FilePath,
    ratio: RatioLike | SizeLike = CLIP_RATIO,
    mask: MaskLike | Sequence[MaskLike | None] | None = None,
    *,
    one_box: bool = CameraOptions.one_box,
    zoom: float = CameraOptions.zoom,
    multiple_of: int = 2,
    engine: str = EngineOptions.engine,
    library: FilePath | None = None,
    device: Device | None = None,
) -> list[Box]:
    """A box for each frame, all of one size: the largest at `ratio`, divided by `zoom`.

    `frames` is a list or an iterator of images, an array or tensor with a batch axis, or a video's or animation's path.
    `mask` is one subject for all frames, or one for each; None or an empty mask among them is bridged.
    """
    constraints = clip_constraints(ratio, multiple_of)
    reframer = Reframer(load_engine(engine, library=library, device=device), constraints, CameraOptions(one_box, zoom))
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
