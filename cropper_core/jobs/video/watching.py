"""Watches a clip once, in bounded memory: a few numbers of each frame, and what the scorer makes of key frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...constraints.value import Constraints
from ...engines import AnalysedImage, Engine
from ...errors import InputError, or_raise
from ...geometry import Edges, Size, frame, largest_sides, sides_of
from ...imaging.views import View
from ...search.dense import lattice
from ...search.protocols import score_each
from ...subjects.detections import SceneDetections
from ...support.threads import checkpoint
from . import shots
from .bars import Bars
from .frames import GLANCE_SIDE, Frame, naming_frame
from .options import MAX_FRAMES
from .reel import Reel

_KEY_STRIDE = 6
# A frame that has changed by no more than this anywhere gets no new look, so noise can't move the camera.
_UNCHANGED = 0.25


class KeyFrame(NamedTuple):
    scene: SceneDetections
    places: Edges
    """Crops at even steps, which `scores` are of."""
    scores: NDArray[np.float32]
    bars: Bars


@dataclass(frozen=True)
class Shot:
    frames: range
    keys: dict[int, KeyFrame]
    """The first and the last frame are among them."""


@dataclass(frozen=True)
class Footage:
    size: Size
    shots: list[Shot]
    spans: list[tuple[float, float] | None]
    interlaced: bool

    def __len__(self) -> int:
        return self.shots[-1].frames.stop


def places_in(content: Edges, sides: NDArray[Any]) -> Edges:
    """Crops of one size, at even steps."""
    room = np.maximum(sides_of(content), sides)
    both_ways = (room > 1.02 * sides).all()
    corner = content[:2] - (room - sides_of(content)) // 2
    return lattice(tuple(room), sides, 13 if both_ways else 49) + np.tile(corner, 2)


class Watcher:
    """`every_frame` and `key_frames` get copies, if something is to be followed."""

    def __init__(
        self, engine: Engine, constraints: Constraints, zoom: float, every_frame: Reel | None, key_frames: Reel | None
    ) -> None:
        self._engine, self._constraints, self._zoom = engine, constraints, zoom
        self._every_frame, self._key_reel = every_frame, key_frames
        self._signatures: list[shots.Signature] = []
        self._steps: list[float] = []
        self._suspects: list[int] = []
        self._spans: list[tuple[float, float] | None] = []
        self._first: Frame | None = None
        self._stands_for: dict[int, int] = {}
        """For each key frame, the one whose analysis serves it."""

    def watch(self, frames: Iterable[Frame]) -> Footage:
        analysed: dict[int, KeyFrame] = {}
        for batch in self._engine.analyse_batches(self._changed(self._key_frames(frames))):
            images = {at: or_raise(image) for at, image in batch}
            analysed.update(zip(images, self._as_key_frames(list(images.values())), strict=True))
        if self._first is None:
            raise InputError("There are no frames.")
        starts = [0, *shots.find_cuts(self._signatures, self._steps, self._suspects), len(self._signatures)]
        each_shot = [
            Shot(frames, {at: analysed[self._stands_for[at]] for at in frames if at in self._stands_for})
            for frames in (range(start, end) for start, end in pairwise(starts))
        ]
        return Footage(self._first.size, each_shot, self._spans, self._first.interlaced)

    def _as_key_frames(self, images: Sequence[AnalysedImage]) -> list[KeyFrame]:
        places = [self._places(image) for image in images]
        scores = score_each([image.steered(self._constraints) for image in images], places)
        return [
            KeyFrame(image.analysis.detections, own_places, own_scores, Bars.of(image.view, image.analysis.content))
            for image, own_places, own_scores in zip(images, places, scores, strict=True)
        ]

    def _places(self, image: AnalysedImage) -> Edges:
        content = image.analysis.content
        shown = frame(image.view.size) * [0, 0, 1, 1] if content is None else content
        sides = largest_sides(tuple(sides_of(shown)), self._constraints.ratio) / self._zoom
        return places_in(shown, np.maximum(sides.astype(np.int64), 1))

    def _key_frames(self, frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
        """Every so many frames, both sides of what may be a cut, and the last."""
        latest_key, previous = -_KEY_STRIDE, list[tuple[int, Frame]]()
        for at, each in enumerate(frames):
            checkpoint()
            if at == MAX_FRAMES:
                raise InputError(f"The clip is over the limit of {MAX_FRAMES} frames. Split it.")
            with naming_frame(at):
                self._note(at, each)
            if suspect := shots.may_be_cut(self._steps):
                self._suspects.append(at)
                yield from previous
            if suspect or at - latest_key >= _KEY_STRIDE:
                latest_key = at
                yield at, each
            previous = [(at, each)]
        yield from previous

    def _note(self, at: int, each: Frame) -> None:
        self._first = self._first or each
        if each.size != self._first.size:
            raise InputError("It is {}x{}, and the first is {}x{}.".format(*each.size, *self._first.size))
        signature = shots.signature(each.view(GLANCE_SIDE).pixels)
        before = self._signatures[-1] if self._signatures else signature
        self._steps.append(float(shots.changes(before, signature).mean()))
        self._signatures.append(signature)
        self._spans.append(each.span)
        if self._every_frame is not None:
            self._every_frame.keep(at, each)

    def _changed(self, keys: Iterable[tuple[int, Frame]]) -> Iterator[tuple[int, View]]:
        """The key frames that need analysing."""
        analysed = None
        for at, each in keys:
            if self._key_reel is not None:
                self._key_reel.keep(at, each)
            if analysed is None or shots.changes(self._signatures[analysed], self._signatures[at]).max() > _UNCHANGED:
                analysed = at
                yield at, each.view(self._engine.scorer.view_side)
            self._stands_for[at] = analysed
