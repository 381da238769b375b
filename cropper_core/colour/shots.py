"""Tells which pictures of a batch are frames of one shot, and so must share an edit.

Unrelated pictures mustn't: an edit keeps the darkest and lightest tones of all its pictures, so a good one cancels it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..imaging.thumbnails import MODEL_ROWS, thumbnail
from .tone import FEATURES, describe

_SIDE = 48
# A shot goes on after a flash of fewer frames than this.
_REACH = 4
_FLAT = 1 / 512
_TINY = 1e-9
_LEAST_CONTRAST = 0.02
# These three are in units of the pictures' contrast.
_DETAIL = 0.15
_STILL = 0.12
_NEAR_TONES = 0.15
_STILL_SHARE = 0.35
_SPIKE = 3
_FADE_STEPS = 3
_SAME_LAYOUT = 0.8
_SAME_TONE_SHAPE = 0.995


@dataclass(frozen=True, eq=False)
class Sketch:
    """The little that is compared of a picture."""

    colours: NDArray[np.float32]
    detail: NDArray[np.float32]
    """How much each pixel differs from its neighbours. A straight border has none."""
    tones: NDArray[np.float32]
    contrast: float

    @classmethod
    def of(cls, pixels: Tensor) -> Sketch:
        return cls.of_colours(thumbnail(pixels, (_SIDE, _SIDE), MODEL_ROWS).cpu().numpy())

    @classmethod
    def of_colours(cls, colours: NDArray[np.float32]) -> Sketch:
        detail = np.abs(np.gradient(colours.mean(axis=2))).min(axis=0)
        # Plain backdrops and borders are alike in unrelated pictures too.
        shown = colours[detail > _FLAT] if detail.max() > _FLAT else colours.reshape(-1, 3)
        tones = describe(torch.from_numpy(shown.copy())).numpy()
        return cls(colours, detail, tones, max(float(shown.std()), _LEAST_CONTRAST))


def find_shots(sketches: Sequence[Sketch]) -> list[list[int]]:
    """The pictures' places, by shot. An unrelated picture is a shot of its own."""
    steps = list(map(_tone_change, sketches, sketches[1:]))
    fading = _fading(sketches)
    starts = [0]
    for at, sketch in enumerate(sketches[1:], start=1):
        usual = float(np.median(steps[max(at - 1 - _REACH, 0) : at + _REACH]))
        # Amid a clip's frames, a change must also stand out from the motion around it.
        limit = max(_NEAR_TONES, _SPIKE * usual) if usual < _NEAR_TONES else _NEAR_TONES
        recent = reversed(range(max(at - _REACH, 0), at))
        alike = (x for x in recent if _continues(sketches[x], sketch, limit))
        earlier = at - 1 if at in fading else next(alike, None)
        starts.append(at if earlier is None else starts[earlier])
    shots = defaultdict(list)
    for at, start in enumerate(starts):
        shots[start].append(at)
    return list(shots.values())


def _continues(first: Sketch, second: Sketch, most_change: float) -> bool:
    return _tone_change(first, second) < most_change or _stays_put(first, second) or _pans(first, second)


def _tone_change(first: Sketch, second: Sketch) -> float:
    """Small in most motion, since it ignores where things are."""
    return float(np.abs(first.tones - second.tones).mean()) / min(first.contrast, second.contrast)


def _stays_put(first: Sketch, second: Sketch) -> bool:
    """Whether much of the detail is unchanged, as when something passes before a still camera."""
    contrast = min(first.contrast, second.contrast)
    detailed = np.minimum(first.detail, second.detail) > _DETAIL * contrast
    still = np.abs(first.colours - second.colours).max(axis=2) < _STILL * contrast
    return bool(detailed.any() and still[detailed].mean() > _STILL_SHARE)


def _pans(first: Sketch, second: Sketch) -> bool:
    """Whether the two overlap, with the same tones there, as when a pan brings in the sky."""
    before, after = (np.fft.rfft2(np.gradient(each.colours.mean(axis=2))) for each in (first, second))
    match = np.fft.irfft2((before * after.conj()).sum(axis=0))
    shift = (np.array(np.unravel_index(match.argmax(), match.shape)) + _SIDE // 2) % _SIDE - _SIDE // 2
    left, entered = _overlap(first, shift), _overlap(second, -shift)
    return _correlation(left.colours, entered.colours) > _SAME_LAYOUT and _tone_change(left, entered) < _NEAR_TONES


def _overlap(sketch: Sketch, shift: NDArray[np.intp]) -> Sketch:
    rows, columns = (slice(max(by, 0), _SIDE + min(by, 0)) for by in shift)
    return Sketch.of_colours(sketch.colours[rows, columns])


def _fading(sketches: Sequence[Sketch]) -> set[int]:
    """The frames that a fade leads into: the picture stays, while its light moves one way step after step."""
    changes = np.diff([sketch.colours.mean() for sketch in sketches], prepend=np.nan)
    fading: set[int] = set()
    for direction, places in groupby(range(1, len(sketches)), key=lambda at: np.sign(changes[at])):
        run = list(places) if direction else []
        sure = [abs(changes[at]) for at in run if _same_but_for_light(sketches[at - 1], sketches[at])]
        # Near black there is too little left of the picture to know it by.
        if len(sure) >= max(_FADE_STEPS, len(run) / 2):
            fading.update(at for at in run if abs(changes[at]) <= _SPIKE * np.median(sure))
    return fading


def _same_but_for_light(first: Sketch, second: Sketch) -> bool:
    # The first half of the tones are levels, which a fade scales alike.
    levels = (sketch.tones[: FEATURES // 2] for sketch in (first, second))
    return _correlation(first.colours, second.colours) > _SAME_LAYOUT or _correlation(*levels) > _SAME_TONE_SHAPE


def _correlation(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """0 if either is flat."""
    covariance = ((first - first.mean()) * (second - second.mean())).mean()
    return float(covariance / max(first.std() * second.std(), _TINY))
