"""How likely a crop is to be a blunder, and why. Boxes here are shares of the image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..geometry import Edges, areas_of, share_kept, sides_of
from ..results import DOUBTFUL
from .detections import SceneDetections

# Between these shares lost, a cut goes from harmless to certain. A detected box is a few percent off.
_SUBJECT_LOSS, _HEAD_LOSS, _TEXT_LOSS = (0.03, 0.26), (0.03, 0.2), (0.06, 0.25)
# From the probability that the picture is about an object, to how far its loss counts.
_CREDENCE = ((0.1, 0.5, 0.8), (0.3, 0.85, 1.0))
_SECOND_SUBJECT = 0.55
_FIGURE, _HEAD, _OTHER_HEAD, _TEXT, _TITLE_LEFT_OUT = 0.85, 0.97, 0.45, 0.75, 0.6
# A figure that keeps its head is often a fair portrait, so its cut is flagged, but after the others.
_PORTRAIT = 0.55
_LEFT_OUT = 0.08
# A head of this share of the crop's height is noticed.
_NOTICED_HEAD = 0.1
# Losing much of a picture is a little doubtful, even if nothing is seen in it.
_UNSEEN = 0.3


class Doubt(NamedTuple):
    value: float
    notes: tuple[str, ...]
    cut: Edges | None = None
    """The subject that the first note is about, if it is about one."""


class _Fault(NamedTuple):
    likelihood: float
    note: str
    cut: Edges | None = None


def doubt_about(scene: SceneDetections, crop: Edges, chosen: bool = False) -> Doubt:
    """`chosen` says that the user has set the subject or the closeness, so that only slicing is a fault."""
    faults = [*_head_faults(scene, crop, chosen), *_text_faults(scene, crop, chosen)]
    if not chosen:
        faults = [*_subject_faults(scene, crop), *faults]
    worst = max((fault.likelihood for fault in faults), default=0.0)
    unseen = 0 if chosen else _UNSEEN * (1 - float(areas_of(crop)))
    said = [fault for fault in faults if fault.likelihood >= DOUBTFUL]
    # What is unseen only orders the crops on either side of the line, since it has no note to give.
    value = worst + unseen * ((1 if said else DOUBTFUL) - worst)
    return Doubt(value, tuple(dict.fromkeys(fault.note for fault in said)), said[0].cut if said else None)


def _kept(crop: Edges, box: Edges) -> float:
    return float(share_kept(crop, box))


def _ramp(lost: float, span: tuple[float, float]) -> float:
    return min(max((lost - span[0]) / (span[1] - span[0]), 0), 1)


def _loss_of(name: str, kept: float) -> str:
    return f"Leaves out {name}." if kept < _LEFT_OUT else f"Cuts {name}."


def _subject_faults(scene: SceneDetections, crop: Edges) -> Iterator[_Fault]:
    objects = scene.objects
    for at, (box, label) in enumerate(zip(objects.boxes, scene.labels, strict=True)):
        credence = float(np.interp(objects.confidence[at], *_CREDENCE)) * (_SECOND_SUBJECT if at else 1)
        kept = _kept(crop, box)
        # The other labels are too often wrong to be said.
        name = "person" if label == "person" else "subject"
        article = "another" if at else "a" if kept < _LEFT_OUT and name == "person" else "the"
        likelihood = _eased_for_a_portrait(credence * _ramp(1 - kept, _SUBJECT_LOSS), box, scene, crop)
        yield _Fault(likelihood, _loss_of(f"{article} {name}", kept), box)
    if not len(scene.main_objects):
        for box in scene.figures.main[:1]:
            kept = _kept(crop, box)
            likelihood = _eased_for_a_portrait(_FIGURE * _ramp(1 - kept, _SUBJECT_LOSS), box, scene, crop)
            yield _Fault(likelihood, _loss_of("the subject", kept), box)


def _eased_for_a_portrait(likelihood: float, subject: Edges, scene: SceneDetections, crop: Edges) -> float:
    if likelihood <= _PORTRAIT:
        return likelihood
    heads = [head for head in scene.heads.main if _kept(subject, head) > 0.5]
    return _PORTRAIT if heads and all(1 - _kept(crop, head) <= _HEAD_LOSS[0] for head in heads) else likelihood


def _head_faults(scene: SceneDetections, crop: Edges, chosen: bool) -> Iterator[_Fault]:
    heads = scene.heads
    for at in heads.sure_order:
        box, kept = heads.boxes[at], _kept(crop, heads.boxes[at])
        is_main = heads.prominence[at] == 1 and not chosen
        noticed = sides_of(box)[1] >= _NOTICED_HEAD * sides_of(crop)[1]
        if kept >= _LEFT_OUT:
            weight = _HEAD if is_main or noticed else _OTHER_HEAD
            yield _Fault(weight * _ramp(1 - kept, _HEAD_LOSS), "Cuts a head.")
        elif is_main:
            yield _Fault(_HEAD * float(heads.certainty[at]) if noticed else _OTHER_HEAD, "Leaves out a head.")


def _text_faults(scene: SceneDetections, crop: Edges, chosen: bool) -> Iterator[_Fault]:
    for box, certainty, is_title in zip(scene.texts.boxes, scene.texts.certainty, ~scene.is_fine_print, strict=True):
        kept = _kept(crop, box)
        if kept >= 2 * _LEFT_OUT:
            yield _Fault(_TEXT * certainty * _ramp(1 - kept, _TEXT_LOSS), "Cuts a title." if is_title else "Cuts text.")
        elif is_title and not chosen:
            yield _Fault(_TITLE_LEFT_OUT * certainty, "Leaves out a title.")
