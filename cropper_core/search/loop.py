"""The one loop that every engine runs: propose, constrain, score, select."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..constraints.parsing import describe_ratio
from ..constraints.sizes import ratio_error
from ..constraints.space import CropSpace, crop_space
from ..constraints.value import Constraints
from ..geometry import Box, Edges, areas_of, edges_of, first_distinct
from ..results import Crop, Crops, Proposal, ranking
from .dense import LEAST_AREA_SHARE
from .options import Selection
from .protocols import Analysis, Proposer, resumed
from .rounds import OnRound, Run, run_rounds

DISTINCT_IOU = 0.8
"""Crops that overlap by more than this count as the same."""


def search(
    analysis: Analysis,
    constraints: Constraints,
    top: int = 1,
    proposer: Proposer | None = None,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
) -> Crops:
    """Up to `top` distinct crops. `on_round` hears of each round, and may raise to cancel."""
    return search_formats(analysis, [constraints], top, proposer, on_round, max_iou)[0]


def search_formats(
    analysis: Analysis,
    formats: Sequence[Constraints],
    top: int = 1,
    proposer: Proposer | None = None,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
) -> list[Crops]:
    """Several searches of one image in step. `proposer` replaces the analysis's own."""
    top = Selection(top).top
    heads = analysis.detections.head_boxes(analysis.image_size)
    spaces = [crop_space(analysis.image_size, constraints, heads) for constraints in formats]
    first = [Run(space, proposer or analysis.propose) for space in spaces]
    run_rounds(first, analysis.score, on_round)
    final = [_tightened(run, constraints.tightness) for run, constraints in zip(first, formats, strict=True)]
    run_rounds([run for run in final if not run.rounds], analysis.score, on_round)
    selected = (_select(run, constraints, top, max_iou) for run, constraints in zip(final, formats, strict=True))
    return [_explained(crops, analysis) for crops in selected]


def rescored(crops: Crops, analysis: Analysis, top: int | None = None) -> Crops:
    """`crops` with another scorer's scores, best first unless a VLM ranked them. The image may be a resized copy."""
    scores = analysis.score(_edges_in(analysis, crops))
    renewed = [replace(crop, score=float(score), cues={}) for crop, score in zip(crops, scores, strict=True)]
    if not (crops.trace and crops.trace[0].proposal.ranked):
        renewed.sort(key=lambda crop: -crop.score)
    return _explained(Crops(renewed[:top], crops.trace), analysis)


def _edges_in(analysis: Analysis, crops: Crops) -> Edges:
    return edges_of(crop.box.rescaled(crop.source_size, analysis.image_size) for crop in crops)


def _explained(crops: Crops, analysis: Analysis) -> Crops:
    cues = analysis.cues(_edges_in(analysis, crops))
    if not cues:
        return crops
    own = ({name: float(values[at]) for name, values in cues.items()} for at in range(len(crops)))
    return Crops((replace(crop, cues=each) for crop, each in zip(crops, own, strict=True)), crops.trace)


def _tightened(run: Run[CropSpace], tightness: float) -> Run[CropSpace]:
    """Moves the area from the scorer's own choice towards a bound. The score itself never sees tightness."""
    if not tightness:
        return run
    space, (boxes, _), opening = run.space, ranking(run.rounds), run.rounds[0].proposal
    chosen = float(areas_of(boxes[0]))
    bound = float(space.sizes.largest.prod())
    if tightness > 0:
        bound = float(space.sizes.smallest.prod()) if space.spans else min(chosen, LEAST_AREA_SHARE * bound)
    # A VLM isn't paid twice: the boxes that it gave are scaled.
    proposer = run.proposer if opening.reply is None else resumed([Proposal(boxes, opening.ranked)])
    return Run(replace(space, area=chosen * (bound / chosen) ** abs(tightness)), proposer, earlier=run.rounds)


def _select(run: Run[CropSpace], constraints: Constraints, top: int, max_iou: float) -> Crops:
    (boxes, scores), trace = ranking(run.rounds), run.earlier + run.rounds
    remarks = [turn.proposal.failure for turn in trace] + [turn.proposal.note for turn in run.rounds]
    space = replace(run.space, notes=(*run.space.notes, *filter(None, remarks)))
    chosen = first_distinct(boxes, top, max_iou)
    return Crops((_crop(Box.from_edges(boxes[at]), float(scores[at]), space, constraints) for at in chosen), trace)


def _crop(box: Box, score: float, space: CropSpace, constraints: Constraints) -> Crop:
    notes = space.notes
    if constraints.size:
        width, height = constraints.size
        if box.width < width or box.height < height:
            notes += (f"The crop is {box.width}x{box.height}, so it is enlarged to reach {width}x{height}.",)
    elif constraints.ratio and constraints.multiple_of > 1 and ratio_error(np.array(box[2:]), constraints.ratio) > 1:
        notes += (
            f"multiple_of {constraints.multiple_of} moved the ratio to {describe_ratio(box.width / box.height)}.",
        )
    return Crop(box, score, space.image_size, constraints.size, space.subject_cut, notes)
