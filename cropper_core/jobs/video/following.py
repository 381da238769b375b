"""Finds what the user asked to follow, by mask, words or shot, on every frame of a shot. Boxes are in pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ...constraints.oversize import most_important_part
from ...constraints.value import Constraints
from ...engines import AnalysedImage, Engine
from ...errors import SubjectNotFound
from ...geometry import Box, Edges, Size, areas_of, centres_of, frame, overlap, placed, sides_of
from ...imaging.masks import MaskLike, bounds, read_mask
from ...imaging.pixels import as_pixels
from ...imaging.views import View
from ...subjects.detections import HAIR, padded
from ...subjects.subject import head_for_part, head_of
from .frames import naming_frame
from .leads import bridged
from .reel import Reel
from .tracking import colours_of, look_alike, track
from .watching import Shot

# Words are slow, so they are asked for at most once in so many frames.
_ASKING_STRIDE = 45
_LONGEST_BRIDGE = 6
# A subject that is out of sight for fewer frames has only passed behind something.
_LOST_FRAMES = 12
_LEAST_HEAD_SHARE = 0.3


@dataclass(frozen=True)
class Target:
    """A row for each frame of a shot."""

    extent: Edges
    core: Edges
    """What is kept if not all fits, such as the head."""
    lost: NDArray[np.bool_]
    aim: Edges | None = None
    """The crop that gives the shot which was asked for."""
    notes: tuple[str, ...] = ()


class _Sighting(NamedTuple):
    box: Edges
    aim: Edges | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Follower:
    engine: Engine
    constraints: Constraints
    size: Size
    every_frame: Reel
    key_frames: Reel
    misses: list[SubjectNotFound] = field(default_factory=list)

    def target(self, shot: Shot, masks: Sequence[MaskLike | None], room: NDArray[Any]) -> Target | None:
        """`masks` has one for each frame of the clip. `room` is the crop's size. None if the shot lacks the subject."""
        marked = self._marked(shot, masks, room)
        if not (marked or self.constraints.subject or self.constraints.shot):
            return None
        if not marked:
            return self._asked(shot, self.constraints)
        target = self._of_masks(shot, marked)
        return (self._asked(shot, self.constraints, target) or target) if self.constraints.shot else target

    def _marked(self, shot: Shot, masks: Sequence[MaskLike | None], room: NDArray[Any]) -> dict[int, Edges]:
        """Each mask's extent and core, side by side."""
        marked, key = {}, shot.keys[shot.frames.start]
        for at in shot.frames:
            key, given = shot.keys.get(at, key), masks[at]
            if isinstance(given, Box) and not overlap(np.array(given.edges), np.array([0, 0, *self.size])):
                continue
            with naming_frame(at):
                mask = read_mask(given, self.size, "mask")
            if mask is None:
                continue
            extent = core = bounds(mask)
            if (sides_of(extent) > room).any():
                core = most_important_part(mask, extent, room, key.scene.head_boxes(self.size))[0]
            marked[at] = np.concatenate([extent, core])
        return marked

    def _of_masks(self, shot: Shot, marked: dict[int, Edges]) -> Target:
        found = {at: row[:4] for at, row in marked.items()}
        known = list(marked)
        found |= self._track(shot, known[0], found[known[0]], range(known[0] - 1, shot.frames.start - 1, -1))
        found |= self._track(shot, known[-1], found[known[-1]], range(known[-1] + 1, shot.frames.stop))
        for start, end in pairwise(known):
            if end - start > _LONGEST_BRIDGE:
                found |= self._between(shot, start, end, found)
        extent = _on_each_frame(shot, found)
        core = _carried(shot, extent, {at: row[4:] for at, row in marked.items()})
        if len(marked) < len(shot.keys) and (head := self._head(shot, extent)) is not None:
            core = head
        return Target(extent, core, _lost(shot, found))

    def _between(self, shot: Shot, start: int, end: int, found: dict[int, Edges]) -> dict[int, Edges]:
        """Whatever the tracker misses the later mask by is spread over the way there."""
        way = self._track(shot, start, found[start], range(start + 1, end + 1))
        if end not in way:
            return {}
        miss = found[end] - way[end]
        return {at: box + miss * (at - start) / (end - start) for at, box in way.items()}

    def _asked(self, shot: Shot, wanted: Constraints, marked: Target | None = None) -> Target | None:
        """The first sighting chooses the individual. Later ones count only where it is lost, and if they look alike."""
        found: dict[int, Edges] = {}
        first: tuple[int, _Sighting, NDArray[Any]] | None = None
        for at in self._worth_asking(shot, by_heads=wanted.subject is None and marked is None):
            if at in found:
                continue
            if marked is not None:
                wanted = replace(wanted, mask=_box_within(marked.core[at - shot.frames.start], self.size))
            if (sighting := self._sighting(at, wanted)) is None:
                continue
            colours = colours_of(self.every_frame[at], sighting.box / frame(self.size))
            first = first or (at, sighting, colours)
            if look_alike(first[2], colours):
                before = max((each for each in found if each < at), default=shot.frames.start - 1)
                after = min((each for each in found if each > at), default=shot.frames.stop)
                found[at] = sighting.box
                found |= self._track(shot, at, sighting.box, range(at - 1, before, -1))
                found |= self._track(shot, at, sighting.box, range(at + 1, after))
        return None if first is None else self._of_sightings(shot, found, *first[:2])

    def _of_sightings(self, shot: Shot, found: dict[int, Edges], at: int, first: _Sighting) -> Target:
        extent, lost = _on_each_frame(shot, found), _lost(shot, found)
        if first.aim is None:
            head = self._head(shot, extent)
            return Target(extent, extent if head is None else head, lost)
        # One size for the shot, which leaves room for someone who comes closer.
        growth = np.sqrt(np.quantile(areas_of(extent), 0.75) / areas_of(first.box))
        aim = (first.aim - _middle(first.box)) * max(growth, 1) + _middle(extent)
        return Target(extent, extent, lost, aim, first.notes)

    def _worth_asking(self, shot: Shot, by_heads: bool) -> list[int]:
        def largest_head(at: int) -> float:
            return float(areas_of(shot.keys[at].scene.heads.sure).max(initial=0))

        periods: dict[int, list[int]] = {}
        for at in shot.keys:
            periods.setdefault((at - shot.frames.start) // _ASKING_STRIDE, []).append(at)
        if by_heads:
            return sorted((max(keys, key=largest_head) for keys in periods.values()), key=largest_head, reverse=True)
        return list(dict.fromkeys([*(keys[0] for keys in periods.values()), shot.frames[-1]]))

    def _sighting(self, at: int, wanted: Constraints) -> _Sighting | None:
        image = self.engine.analyse(View(as_pixels(self.key_frames[at]), self.size))
        try:
            subject = image.locator.asked_for(wanted)
            if wanted.shot:
                image.locator.face(subject)
        except SubjectNotFound as missing:
            self.misses.append(missing)
            return None
        return _framed(image, wanted) if wanted.shot or subject is None else _Sighting(subject.extent)

    def _track(self, shot: Shot, start: int, box: Edges, frames: range) -> dict[int, Edges]:
        if not frames:
            return {}
        scale, scenes = frame(self.size), {at: key.scene for at, key in shot.keys.items()}
        return {at: each * scale for at, each in track(self.every_frame, start, box / scale, frames, scenes).items()}

    def _head(self, shot: Shot, extent: Edges) -> Edges | None:
        """The subject's own head on each frame, if it has one."""
        heads, scale = {}, frame(self.size)
        for at, key in shot.keys.items():
            shares = extent[at - shot.frames.start] / scale
            own = head_of(shares, key.scene)
            head = head_for_part(shares, key.scene) if own is None else padded(own[None], HAIR)[0]
            if head is not None:
                heads[at] = head * scale
        if len(heads) < _LEAST_HEAD_SHARE * len(shot.keys):
            return None
        # Someone who passes in front has a head too.
        return _carried(shot, extent, heads, lambda rows: scipy.ndimage.median_filter(rows, (3, 1), mode="mirror"))


def _framed(image: AnalysedImage, wanted: Constraints) -> _Sighting:
    direction = image.direct(wanted)
    assert direction.subject is not None
    aim = direction.framing.extent if direction.framing and direction.canvas is None else direction.canvas
    face = direction.subject.extent
    return _Sighting(face + np.array(HAIR) * np.tile(sides_of(face), 2), aim, direction.notes)


def _on_each_frame(shot: Shot, found: dict[int, Edges]) -> Edges:
    known = sorted(found)
    return bridged(shot.frames, known, [found[at] for at in known])


def _carried(
    shot: Shot, extent: Edges, parts: dict[int, Edges], steady: Callable[[Edges], Edges] = np.asarray
) -> Edges:
    """`parts`, which some frames have, moving with the subject on all of them."""
    middles = _middle(extent)
    offsets = np.array([part - middles[at - shot.frames.start] for at, part in parts.items()])
    return middles + bridged(shot.frames, list(parts), steady(offsets))


def _middle(boxes: Edges) -> Edges:
    return np.tile(centres_of(boxes), 2)


def _lost(shot: Shot, found: Iterable[int]) -> NDArray[np.bool_]:
    missing = ~np.isin(shot.frames, list(found))
    return scipy.ndimage.binary_opening(missing, np.ones(_LOST_FRAMES))


def _box_within(edges: Edges, size: Size) -> Box:
    sides = np.clip(sides_of(edges), 1, size)
    return Box.from_edges(placed(np.clip(edges[:2], 0, size - sides), sides))
