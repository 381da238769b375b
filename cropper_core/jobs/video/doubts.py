"""Finds the stretches of a clip that are worth a look."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import scipy

from ...geometry import Box, Edges, areas_of, frame, overlap, sides_of
from ...results import DOUBTFUL
from ...subjects.detections import SceneDetections
from ...subjects.doubt import Doubt, doubt_about
from .planning import Plan

_HELD_SHARE, _OVERSIZE = 0.9, 1.2
_TOO_LARGE = "The subject doesn't fit, and no head was found to keep. pad makes room."
_LOST = "The subject is out of sight."
_ABSENT = "The subject isn't in this shot."
_BARS = "Some of the bars show."


@dataclass(frozen=True)
class Stretch:
    frames: range
    """Counted from 0."""
    start: float | None
    end: float | None
    """In seconds, if the frames have times."""
    doubt: float
    notes: tuple[str, ...]

    def __str__(self) -> str:
        where = f"frames {self.frames.start + 1} to {self.frames.stop}"
        if self.start is not None and self.end is not None:
            where = f"{_clock(self.start)} to {_clock(self.end)} ({where})"
        return f"In doubt, {where}: {' '.join(self.notes)}"


def frame_doubts(plan: Plan, boxes: Sequence[Box], absent: bool, barred: bool) -> list[Doubt]:
    """For each frame of a shot. `absent` says that it lacks the subject that was asked for."""
    shot, scale = plan.shot, frame(plan.image_size)
    at_keys = [
        _doubt(key.scene, boxes[at - shot.frames.start].edges / scale, chosen=plan.target is not None)
        for at, key in shot.keys.items()
    ]
    # One key frame alone is more often the detector's slip than the camera's.
    steadied = scipy.ndimage.median_filter([doubt.value for doubt in at_keys], 3, mode="mirror")
    by_value = {doubt.value: doubt for doubt in at_keys}
    nearest = np.interp(shot.frames, list(shot.keys), range(len(at_keys))).round().astype(int)
    doubts = [by_value[steadied[at]] if _differ(steadied[at], at_keys[at]) else at_keys[at] for at in nearest]
    always = (_BARS,) * barred + (_ABSENT,) * absent + (_TOO_LARGE,) * _is_cut_blindly(plan)
    lost = np.zeros(len(doubts), dtype=bool) if plan.target is None else plan.target.lost
    certain = [always + (_LOST,) * bool(gone) for gone in lost]
    return [Doubt(1.0, notes) if notes else doubt for doubt, notes in zip(doubts, certain, strict=True)]


def stretches(doubts: Sequence[Doubt], spans: Sequence[tuple[float, float] | None]) -> Iterator[Stretch]:
    for doubtful, group in groupby(range(len(doubts)), lambda at: doubts[at].value >= DOUBTFUL):
        if not doubtful:
            continue
        frames = list(group)
        first, last = spans[frames[0]], spans[frames[-1]]
        notes = tuple(dict.fromkeys(note for at in frames for note in doubts[at].notes))
        worst = float(max(doubts[at].value for at in frames))
        yield Stretch(
            range(frames[0], frames[-1] + 1), first[0] if first else None, last[1] if last else None, worst, notes
        )


def _doubt(scene: SceneDetections, crop: Edges, chosen: bool) -> Doubt:
    """A narrow crop of a wide clip is bound to cut the body, which is no fault while it holds the head."""
    heads = scene.heads.main
    if (overlap(heads, crop) >= _HELD_SHARE * areas_of(heads)).any():
        scene = SceneDetections(heads=scene.heads, texts=scene.texts)
    return doubt_about(scene, crop, chosen)


def _is_cut_blindly(plan: Plan) -> bool:
    if plan.target is None or plan.target.aim is not None:
        return False
    return bool((np.median(sides_of(plan.target.core), axis=0) > _OVERSIZE * plan.sides).any())


def _differ(value: float, doubt: Doubt) -> bool:
    return (value >= DOUBTFUL) != (doubt.value >= DOUBTFUL)


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
