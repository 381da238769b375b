"""What counts as each blunder, in one crop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...geometry import Edges, Size, areas_of, centres_of, overlap, placed, share_kept, sides_of
from ..metrics import HEAD_SHARE

_SUBJECT_SHARE, _OBJECT_SHARE, _WHOLE_SHARE = 0.93, 0.98, 0.98
_BAD_SHARE, _GOOD_SHARE = 0.75, 0.97
_BORDER_SHARE = 0.003
_FLAGGED = 0.5
# From a crop's middle to its outer fifths, and from half a person to a fifth or four fifths of them.
_TO_FIFTHS = 0.3


class Outcome(NamedTuple):
    """A cropper's answer."""

    box: Edges
    image_size: Size
    doubt: float = 0.0
    content: Edges | None = None
    """What it took to lie inside a border, if it saw one."""

    @property
    def area_lost(self) -> float:
        return float(1 - areas_of(self.box) / np.prod(self.image_size))


class Verdict(NamedTuple):
    counts: bool
    severity: float
    """Orders a contact sheet: the higher, the worse."""


class Measure(NamedTuple):
    name: str
    judge: Callable[[Outcome, Edges], Verdict | None]
    """From an answer and the picture's label. None leaves the crop out of the measure."""


def halving(box: Edges, people: Edges) -> Verdict:
    """Counts if a side of the crop leaves between a fifth and four fifths of someone's width."""
    widths = np.minimum(box[2], people[:, 2]) - np.maximum(box[0], people[:, 0])
    kept = np.where(overlap(box, people) > 0, widths / sides_of(people)[:, 0], 0)
    from_half = float(np.abs(kept - 0.5).min())
    return Verdict(from_half < _TO_FIFTHS, 0.5 - from_half)


def _cut(least_share: float, outcome: Outcome, label: Edges) -> Verdict:
    kept = float(share_kept(outcome.box, label))
    return Verdict(kept < least_share, 1 - kept)


def _off_centre(box: Edges, label: Edges) -> Edges:
    return np.abs(centres_of(label) - centres_of(box)) / sides_of(box)


def _cut_or_cornered(outcome: Outcome, label: Edges) -> Verdict:
    cut = _cut(_OBJECT_SHARE, outcome, label)
    if cut.counts:
        return Verdict(True, 1 + cut.severity)
    sides = sides_of(outcome.box)
    best_corner = np.clip(centres_of(label) - sides / 2, 0, outcome.image_size - sides)
    avoidable = _off_centre(placed(best_corner, sides), label) <= _TO_FIFTHS
    offset = float((_off_centre(outcome.box, label) * avoidable).max())
    return Verdict(offset > _TO_FIFTHS, offset)


def _left_whole(outcome: Outcome, picture: Edges) -> Verdict:
    cut = _cut(_WHOLE_SHARE, outcome, picture)
    return Verdict(not cut.counts, cut.severity)


def _still_cropped(outcome: Outcome, picture: Edges) -> Verdict:
    cut = _cut(_WHOLE_SHARE, outcome, picture)
    return Verdict(cut.counts, 1 - cut.severity)


def _border_kept(outcome: Outcome, photo: Edges) -> Verdict:
    border = 1 - float(share_kept(photo, outcome.box))
    return Verdict(border > _BORDER_SHARE, border)


def _false_border(outcome: Outcome, picture: Edges) -> Verdict:
    lost = 0.0 if outcome.content is None else 1 - float(share_kept(outcome.content, picture))
    return Verdict(lost > 0, lost)


def _bad_flagged(outcome: Outcome, subject: Edges) -> Verdict | None:
    is_bad = float(share_kept(outcome.box, subject)) < _BAD_SHARE
    return Verdict(outcome.doubt >= _FLAGGED, 1 - outcome.doubt) if is_bad else None


def _good_flagged(outcome: Outcome, subject: Edges) -> Verdict | None:
    is_good = float(share_kept(outcome.box, subject)) > _GOOD_SHARE
    return Verdict(outcome.doubt >= _FLAGGED, outcome.doubt) if is_good else None


MEASURES = (
    SUBJECT_CUT := Measure("Main animal or vehicle cut", partial(_cut, _SUBJECT_SHARE)),
    OBJECT_CUT := Measure("Object on a plain ground cut or cornered", _cut_or_cornered),
    LEFT_WHOLE := Measure("Finished design left whole", _left_whole),
    STILL_CROPPED := Measure("Loose snapshot still cropped", _still_cropped),
    BORDER_KEPT := Measure("Border kept", _border_kept),
    JPEG_BORDER_KEPT := Measure("Border kept after JPEG", _border_kept),
    FALSE_BORDER := Measure("False border", _false_border),
    PANORAMA_MISSED := Measure("Person missed in a panorama", partial(_cut, HEAD_SHARE)),
    HEAD_CUT_FOR_LOGO := Measure("Heads cut with a corner logo", partial(_cut, HEAD_SHARE)),
    ANYONE_HALVED := Measure("Anyone halved on COCO", lambda outcome, people: halving(outcome.box, people)),
    BAD_FLAGGED := Measure("Bad crops flagged", _bad_flagged),
    GOOD_FLAGGED := Measure("Good crops flagged", _good_flagged),
)
