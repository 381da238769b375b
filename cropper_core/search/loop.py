"""The one loop that every engine runs: propose, constrain, score, select."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..constraints.framing import Framing
from ..constraints.parsing import describe_ratio
from ..constraints.sizes import ratio_error
from ..constraints.space import CropSpace, crop_space
from ..constraints.value import Constraints
from ..errors import ConstraintError
from ..geometry import Box, Edges, areas_of, edges_of, first_distinct, frame, overlap, sides_of, to_pixels
from ..results import Crop, Crops, Proposal, ranking
from ..subjects.detections import padded
from .dense import LEAST_AREA_SHARE
from .judging import judged
from .options import Selection
from .protocols import Analysis, Proposer, resumed, score_each
from .rounds import OnRound, Run, run_rounds

CropRun = Run[CropSpace, Analysis]

DISTINCT_IOU = 0.8
"""Crops that overlap by more than this count as the same."""

_NEARLY = 0.9
_OWN_RATIO = 0.97
# From the probability that a picture is finished, to what a trim must gain. One with lettering is likely a design.
_TRIM_GAIN, _DESIGN_TRIM_GAIN = ((0.3, 0.8), (0.02, 0.4)), 0.3
_AROUND_THE_FACE = (-0.05, 0, 0.05, 0.12)


def search(
    analysis: Analysis,
    constraints: Constraints,
    top: int = 1,
    proposer: Proposer | None = None,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
    framing: Framing | None = None,
) -> Crops:
    """Up to `top` distinct crops. `on_round` hears of each round, and may raise to cancel."""
    return search_formats(analysis, [constraints], top, proposer, on_round, max_iou, framing)[0]


def search_formats(
    analysis: Analysis,
    formats: Sequence[Constraints],
    top: int = 1,
    proposer: Proposer | None = None,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
    framing: Framing | None = None,
) -> list[Crops]:
    """Several searches of one image in step. `proposer` replaces the analysis's own."""
    top = Selection(top).top
    ahead = analysis.searched_ahead if (proposer, on_round, framing) == (None, None, None) else {}
    done = [ahead.pop(constraints.plain_key, None) for constraints in formats]
    waiting = [constraints for constraints, run in zip(formats, done, strict=True) if run is None]
    new = iter(_searched([(_opened(analysis, each, proposer, framing), each) for each in waiting], on_round))
    final = [run or next(new) for run in done]
    given = None if framing is None or framing.quiet else framing.extent
    results = []
    for run, constraints in zip(final, formats, strict=True):
        own_choice = proposer is None and framing is None and not constraints.tightness
        trim_gain = _least_trim_gain(run.space, analysis) if own_choice else 0
        crops = _explained(_select(run, constraints, top, max_iou, trim_gain), analysis)
        results.append(Crops((judged(crop, analysis.detections, constraints, given) for crop in crops), crops.trace))
    return results


def search_ahead(wishes: Iterable[tuple[Analysis, Constraints]]) -> None:
    """Searches many pictures in step, so that each round is one call of the scorer. `search` then has its answer.

    What needs a mask or a subject, or can't be met, is left to its own turn.
    """
    opened = []
    for analysis, constraints in wishes:
        if constraints.plain_key is not None:
            with suppress(ConstraintError):
                opened.append((_opened(analysis, constraints), constraints))
    for run, (_, constraints) in zip(_searched(opened), opened, strict=True):
        run.judge.searched_ahead[constraints.plain_key] = run


def _opened(
    analysis: Analysis, constraints: Constraints, proposer: Proposer | None = None, framing: Framing | None = None
) -> CropRun:
    space = crop_space(analysis.image_size, constraints, _heads(analysis), None, framing, analysis.content)
    return Run(space, proposer or analysis.propose, analysis)


def _heads(analysis: Analysis) -> Edges:
    return analysis.detections.head_boxes(analysis.image_size)


def _searched(opened: Sequence[tuple[CropRun, Constraints]], on_round: OnRound | None = None) -> list[CropRun]:
    run_rounds([run for run, _ in opened], score_each, on_round)
    final = [_tightened(run, constraints) for run, constraints in opened]
    run_rounds([run for run in final if not run.rounds], score_each, on_round)
    return final


def rescored(crops: Crops, analysis: Analysis, top: int | None = None) -> Crops:
    """`crops` with another scorer's scores, best first unless a VLM ranked them. The image may be a resized copy."""
    scores = analysis.score(_edges_in(analysis, crops))
    renewed = [replace(crop, score=float(score), cues={}) for crop, score in zip(crops, scores, strict=True)]
    if not (crops.trace and crops.trace[0].proposal.ranked):
        renewed.sort(key=lambda crop: -crop.score)
    return _explained(Crops(renewed[:top], crops.trace), analysis)


def _edges_in(analysis: Analysis, crops: Crops) -> Edges:
    size = analysis.image_size
    return edges_of(
        crop.box if crop.source_size == size else crop.box.rescaled(crop.source_size, size) for crop in crops
    )


def _explained(crops: Crops, analysis: Analysis) -> Crops:
    cues = analysis.cues(_edges_in(analysis, crops))
    if not cues:
        return crops
    own = ({name: float(values[at]) for name, values in cues.items()} for at in range(len(crops)))
    return Crops((replace(crop, cues=each) for crop, each in zip(crops, own, strict=True)), crops.trace)


def _tightened(run: CropRun, constraints: Constraints) -> CropRun:
    """Moves the area from the scorer's own choice towards a bound. The score itself never sees tightness."""
    tightness = constraints.tightness
    if not tightness:
        return run
    space, (boxes, _), opening = run.space, ranking(run.rounds), run.rounds[0].proposal
    chosen = float(areas_of(boxes[0]))
    bound = float(space.sizes.largest.prod())
    if tightness > 0 and space.spans and space.closest is not None:
        bound = float(space.closest.prod())
    elif tightness > 0:
        bound = min(chosen, LEAST_AREA_SHARE * bound)
    area = chosen * (bound / chosen) ** abs(tightness)
    if constraints.size and area < _NEARLY * space.sizes.smallest.prod():
        note = "The crop is less tight than asked, since a closer one would have to be enlarged to {}x{}."
        space = replace(space, notes=(*space.notes, note.format(*constraints.size)))
    if tightness > 0 and not space.spans and space.avoided is None:
        space = _holding_the_face(space, boxes[0], _heads(run.judge))
    # A VLM isn't paid twice: the boxes that it gave are scaled.
    proposer = run.proposer if opening.reply is None else resumed([Proposal(boxes, opening.ranked)])
    return Run(replace(space, area=area), proposer, run.judge, earlier=run.rounds)


def _holding_the_face(space: CropSpace, chosen: Edges, heads: Edges) -> CropSpace:
    """Closing in stops at the main head of the scorer's own crop."""
    held = heads[overlap(heads, chosen) > np.minimum(areas_of(heads), areas_of(chosen)) / 4]
    if not len(held):
        return space
    head = to_pixels(padded(held[:1] / frame(space.image_size), _AROUND_THE_FACE)[0] * frame(space.image_size))
    return replace(space, sizes=space.sizes.at_least(sides_of(head)), spans=(head,))


def _least_trim_gain(space: CropSpace, analysis: Analysis) -> float:
    """Asked for at its own ratio, a finished picture is left whole."""
    if space.ratio is None or space.sizes.largest.prod() < _OWN_RATIO * areas_of(space.limits):
        return 0
    scene = analysis.detections
    return max(float(np.interp(scene.finish, *_TRIM_GAIN)), _DESIGN_TRIM_GAIN if len(scene.texts.sure) else 0)


def _select(run: CropRun, constraints: Constraints, top: int, max_iou: float, trim_gain: float) -> Crops:
    """The largest crop comes first, unless another outscores it by `trim_gain`."""
    (boxes, scores), trace = ranking(run.rounds), run.earlier + run.rounds
    largest = int(areas_of(boxes).argmax())
    if trim_gain and scores[0] - scores[largest] < trim_gain:
        order = np.array([largest, *range(len(boxes))])
        boxes, scores = boxes[order], scores[order]
    remarks = [turn.proposal.failure for turn in trace] + [turn.proposal.note for turn in run.rounds]
    space = replace(run.space, notes=(*run.space.notes, *filter(None, remarks)))
    chosen = first_distinct(boxes, top, max_iou)
    return Crops((_crop(Box.from_edges(boxes[at]), float(scores[at]), space, constraints) for at in chosen), trace)


def enlargement(box: Box, constraints: Constraints) -> tuple[str, ...]:
    """A note, if `box` is smaller than the output size."""
    if constraints.size is None or (np.array(box[2:]) >= constraints.size).all():
        return ()
    return ("The crop is {}x{}, so it is enlarged to reach {}x{}.".format(*box[2:], *constraints.size),)


def _crop(box: Box, score: float, space: CropSpace, constraints: Constraints) -> Crop:
    notes = space.notes + enlargement(box, constraints)
    rounded = constraints.multiple_of > 1 and not constraints.size
    if rounded and constraints.ratio and ratio_error(np.array(box[2:]), constraints.ratio) > 1:
        notes += (
            f"multiple_of {constraints.multiple_of} moved the ratio to {describe_ratio(box.width / box.height)}.",
        )
    return Crop(box, score, space.image_size, constraints.size, space.subject_cut, notes)
