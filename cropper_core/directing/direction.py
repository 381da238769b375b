"""One crop's constraints, resolved against one picture: its subject, its framing and what scores it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..constraints.canvas import canvas_around, in_whole_pixels, part_within
from ..constraints.framing import (
    ABOUT_SPAN,
    Framing,
    at_ratio,
    composed_around,
    exactly,
    filled_frame,
    least_sides,
    loosened,
)
from ..constraints.shots import shortfall, shot_frame, within_picture
from ..constraints.value import NO_PAD, Constraints
from ..errors import ConstraintError, SubjectNotFound
from ..geometry import Box, Edges, Size, areas_of, around, centres_of, frame, largest_sides, placed, sides_of, to_pixels
from ..imaging.masks import bounds, read_mask
from ..results import Crop, Crops
from ..search.directed import DirectedAnalysis
from ..search.judging import judged, remedy
from ..search.loop import DISTINCT_IOU, enlargement, search
from ..search.protocols import Analysis, Proposer
from ..subjects.subject import Subject
from .locator import Locator
from .missing import missing_note

# A window with under this share of the picture gets a closer look of its own.
_CLOSER_LOOK = 0.5
# How far a VLM may move a shot, in shares of its sides.
_SHOT_LEEWAY = (0.08, 0.03)
_WIDER = 1.15
_FILL_TOLERANCE = 0.03
_ROUNDING = 3
_SHORT_DOUBT = 0.6
_PADDED = {
    "outpaint": "The canvas is extended to make room. The mask marks what to paint.",
    "blur": "The picture is padded with a blur to make room.",
    "colour": "The picture is padded with its ground's colour to make room.",
}


@dataclass(frozen=True, eq=False)
class Direction:
    constraints: Constraints
    analysis: Analysis
    subject: Subject | None = None
    whole: Edges | None = None
    """In pixels, all that must show for the subject to be whole."""
    framing: Framing | None = None
    canvas: Edges | None = None
    """Given where padding settles the frame, and nothing is left to search."""
    notes: tuple[str, ...] = ()
    falls_short: bool = False
    """The crop can't be what was asked for, as `notes` says, so it is in doubt."""
    skipped: bool = False
    """The subject isn't there, and the user wants no crop then."""

    @property
    def is_settled(self) -> bool:
        """Whether `search` will ask no proposer."""
        return self.skipped or self.canvas is not None

    def search(self, top: int = 1, proposer: Proposer | None = None, max_iou: float = DISTINCT_IOU) -> Crops:
        if self.skipped:
            return Crops(notes=self.notes)
        if self.canvas is not None:
            return Crops([self._noted(self._padded(self.canvas))])
        framing = self.framing
        if framing and proposer and self.constraints.shot:
            framing = loosened(framing, _SHOT_LEEWAY)
        crops = search(self.analysis, self.constraints, top, proposer, max_iou=max_iou, framing=framing)
        return Crops(map(self._noted, crops), crops.trace)

    def _noted(self, crop: Crop) -> Crop:
        notes = [*self._too_wide(crop), *crop.notes]
        if crop.subject_cut and self.whole is not None:
            notes += [remedy(self.whole, crop.source_size, self.constraints.ratio).strip()]
        crop = replace(crop, notes=tuple(filter(None, notes)))
        return falling_short(crop, self.notes) if self.falls_short else replace(crop, notes=(*self.notes, *crop.notes))

    def _too_wide(self, crop: Crop) -> tuple[str, ...]:
        """Says why a crop isn't about its subject."""
        wanted = self.constraints
        if (
            self.is_settled
            or not (self.subject and self.framing)
            or self.framing.exact
            or wanted.tightness < 0
            or self.subject.head
        ):
            return ()
        if (np.array(self.subject.box[2:]) / crop.box[2:]).max() >= ABOUT_SPAN:
            return ()
        least, reason = least_sides(wanted, exact=False)
        if wanted.size and (np.array(wanted.size) > least).any():
            reason = "a closer one would have to be enlarged to {}x{}".format(*wanted.size)
        if wanted.keep is not None:
            reason = "it also holds what is to be kept"
        return (f"The {self.subject.label} is small in the crop, since {reason}.",)

    def _padded(self, edges: Edges) -> Crop:
        wanted, size = self.constraints, self.analysis.image_size
        canvas = in_whole_pixels(edges, 1 if wanted.size else wanted.multiple_of)
        box = part_within(canvas, size)
        avoid, (left, top, right, bottom) = read_mask(wanted.avoid, size, "avoid mask"), box.edges
        if avoid is not None and avoid[top:bottom, left:right].any():
            raise ConstraintError("No padded frame shows the whole subject and stays clear of the avoid mask.")
        score = float(self.analysis.score(np.array([box.edges]))[0])
        notes = enlargement(canvas, wanted)
        crop = Crop(box, score, size, wanted.size, notes=notes)
        if canvas != box:
            crop = replace(crop, notes=(*notes, _PADDED[wanted.pad]), canvas=canvas, pad=wanted.pad)
        return judged(crop, self.analysis.detections, wanted, np.array(box.edges))


@dataclass(frozen=True, eq=False)
class Director:
    """Of one picture."""

    locator: Locator
    analyse_window: Callable[[Box], Analysis]

    def direct(self, constraints: Constraints, analysis: Analysis) -> Direction:
        try:
            return self._directed(Direction(constraints, analysis))
        except SubjectNotFound as missing:
            note = missing_note(str(missing), constraints.if_missing)
            ordinary = replace(constraints, subject=None, shot=None, fill=None)
            if constraints.if_missing == "skip":
                return Direction(ordinary, analysis, notes=(note,), skipped=True)
            direction = self._directed(Direction(ordinary, analysis))
            return replace(direction, notes=(note, *direction.notes), falls_short=True)

    def _directed(self, plain: Direction) -> Direction:
        wanted = plain.constraints
        subject = self.locator.asked_for(wanted)
        if subject is None and wanted.mask is not None:
            plain = replace(plain, notes=("The mask is empty, so the crop was chosen without it.",))
        plain = replace(
            plain, constraints=replace(wanted, mask=None), subject=subject, whole=subject.extent if subject else None
        )
        if wanted.shot:
            return self._shot(plain, wanted.shot)
        if wanted.fill:
            product = subject or self.locator.product()
            return _filled(replace(plain, subject=product, whole=product.extent), wanted.fill)
        if subject is not None:
            plain = self._composed(plain, subject)
        return plain if wanted.pad == NO_PAD else self._whole(plain)

    def _composed(self, plain: Direction, subject: Subject) -> Direction:
        framing, whole = composed_around(subject, plain.constraints), plain.analysis
        keep = read_mask(plain.constraints.keep, whole.image_size, "keep mask")
        window = framing.window
        if window is not None and keep is not None:
            window = around(np.array([window, bounds(keep)]))
        if window is None or areas_of(window) >= _CLOSER_LOOK * np.prod(whole.image_size):
            analysis = DirectedAnalysis(whole, subject.extent)
            return replace(plain, analysis=analysis, framing=replace(framing, window=None))
        analysis = DirectedAnalysis(whole, subject.extent, self.analyse_window(Box.from_edges(window)), window)
        return replace(plain, analysis=analysis, framing=replace(framing, window=window))

    def _whole(self, direction: Direction) -> Direction:
        """Holds the whole subject, on a canvas if no crop can."""
        wanted, size = direction.constraints, direction.analysis.image_size
        extent = direction.subject.extent if direction.subject else self.locator.whole()
        held = with_kept(extent, wanted, size)
        if held is None:
            return direction
        direction = replace(direction, whole=held)
        if wanted.ratio and (sides_of(held) > largest_sides(size, wanted.ratio)).any():
            return replace(direction, canvas=canvas_around(held, size, wanted.ratio, wanted.margin))
        return replace(direction, framing=direction.framing or Framing(to_pixels(held), quiet=True, centred=False))

    def _shot(self, plain: Direction, name: str) -> Direction:
        wanted, size = plain.constraints, plain.analysis.image_size
        face = self.locator.face(plain.subject)
        body = self.locator.body_of(face)
        if plain.subject and plain.subject.box.height > 3 * face.height and (body is None or name == "full"):
            body = around(np.array([plain.subject.extent, face.edges if body is None else body]))
        least, reason = least_sides(wanted, exact=True)
        ideal, floored = (shot_frame(name, face, body, wanted.ratio, each) for each in (np.zeros(2), least))
        target = within_picture(floored, face, size, least, wanted.pad != NO_PAD)
        subject = Subject(Box.from_edges(face.edges).rescaled(size, size), "person", face.person, size)
        direction = _aimed_at(replace(plain, subject=subject, whole=face.edges), target)
        given = _frame_of(direction)
        if sides_of(given)[1] > _WIDER * sides_of(ideal)[1] and sides_of(floored)[1] > _WIDER * sides_of(ideal)[1]:
            return _noted(direction, f"The crop is wider than a {name} shot, since {reason}.")
        if cause := shortfall(name, face, body, ideal, given, size):
            return _noted(direction, f"The picture can't give a {name} shot: {cause}.")
        return direction


def falling_short(crop: Crop, notes: Sequence[str]) -> Crop:
    """`notes` say why it isn't what was asked for, which puts it in doubt."""
    return replace(crop, doubt=max(crop.doubt, _SHORT_DOUBT), notes=(*notes, *crop.notes))


def _filled(plain: Direction, fill: float) -> Direction:
    assert plain.subject is not None
    wanted, box = plain.constraints, np.array(plain.subject.box.edges)
    least, reason = least_sides(wanted, exact=True)
    ideal = filled_frame(box, fill, wanted.ratio)
    sides = at_ratio(np.maximum(sides_of(ideal), least), wanted.ratio)
    direction = _aimed_at(plain, placed(centres_of(box) - sides / 2, sides))
    given = _frame_of(direction)
    share = (sides_of(box) / sides_of(given)).max()
    off_centre = (np.abs(centres_of(box) - centres_of(given)) / sides_of(given)).max()
    name, cuts = plain.subject.label, wanted.ratio is not None and wanted.pad == NO_PAD
    if (sides_of(box) >= largest_sides(plain.analysis.image_size, wanted.ratio) - _ROUNDING).any() and cuts:
        # Cutting is left to the search, which knows what matters most.
        direction = replace(plain, framing=Framing(box.astype(np.int64), plain.subject.mask))
    if share < fill - _FILL_TOLERANCE:
        return _noted(direction, f"The {name} fills {share:.0%} of the crop, not {fill:.0%}, since {reason}.")
    if share > fill + _FILL_TOLERANCE:
        return _noted(
            direction, f"The {name} fills {min(share, 1):.0%} of the crop: the picture ends there. pad makes room."
        )
    if off_centre > _FILL_TOLERANCE:
        return _noted(direction, f"The {name} is off centre, since it is near the picture's edge. pad makes room.")
    return direction


def _aimed_at(plain: Direction, target: Edges) -> Direction:
    wanted, size = plain.constraints, plain.analysis.image_size
    ratio = float(np.divide(*sides_of(target)))
    held = with_kept(target, wanted, size)
    assert held is not None
    if not np.allclose(held, target):
        plain = _noted(plain, "The crop is widened to hold what is to be kept.")
        sides = at_ratio(sides_of(held), ratio)
        target = placed(centres_of(held) - sides / 2, sides)
    outside = np.abs(np.clip(target, 0, frame(size)) - target).max() >= 1
    if outside and wanted.pad != NO_PAD:
        return replace(plain, canvas=target)
    return replace(plain, framing=exactly(target, size, wanted.ratio or (ratio if wanted.shot else None)))


def _frame_of(direction: Direction) -> Edges:
    assert direction.canvas is not None or direction.framing
    return direction.framing.extent if direction.framing and direction.canvas is None else np.asarray(direction.canvas)


def with_kept(extent: Edges | None, constraints: Constraints, size: Size) -> Edges | None:
    keep = read_mask(constraints.keep, size, "keep mask")
    boxes = [box for box in (extent, None if keep is None else bounds(keep)) if box is not None]
    return around(np.array(boxes)) if boxes else None


def _noted(direction: Direction, note: str) -> Direction:
    return replace(direction, notes=(*direction.notes, note), falls_short=True)
