"""The one loop that every engine runs: propose, constrain, score, select."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from time import perf_counter

import numpy as np

from .constraints import Constraints, require_range
from .geometry import Box, Edges, areas_of, edges_of, first_distinct
from .parsing import describe_ratio
from .proposers import Proposer, resumed
from .proposers.dense import LEAST_AREA_SHARE, dense_search
from .results import Crop, Crops, Proposal, Round, standings
from .scorers import Explains, Look
from .sizes import ratio_error
from .space import CropSpace, crop_space

MAX_TOP = 100
DISTINCT_IOU = 0.8
"""Crops that overlap by more than this count as the same."""

OnRound = Callable[[Round], None]


@dataclass(frozen=True)
class _Run:
    space: CropSpace
    proposer: Proposer
    rounds: list[Round] = field(default_factory=list)
    earlier: list[Round] = field(default_factory=list)
    """Rounds that only served to settle the area."""


def search(
    look: Look,
    constraints: Constraints,
    top: int = 1,
    proposer: Proposer = dense_search,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
) -> Crops:
    """Up to `top` distinct crops. `on_round` hears of each round, and may raise to cancel."""
    return search_formats(look, [constraints], top, proposer, on_round, max_iou)[0]


def search_formats(
    look: Look,
    formats: Sequence[Constraints],
    top: int = 1,
    proposer: Proposer = dense_search,
    on_round: OnRound | None = None,
    max_iou: float = DISTINCT_IOU,
) -> list[Crops]:
    """Several searches of one image in step, so that each round scores all their boxes as one batch."""
    require_top(top)
    heads = look.things.head_boxes(look.image_size)
    first = [_Run(crop_space(look.image_size, constraints, heads), proposer) for constraints in formats]
    _advance(look, first, on_round)
    final = [_tightened(run, constraints.tightness) for run, constraints in zip(first, formats, strict=True)]
    _advance(look, [run for run in final if not run.rounds], on_round)
    return [
        _explained(_select(run, constraints, top, max_iou), look)
        for run, constraints in zip(final, formats, strict=True)
    ]


def rescored(crops: Crops, look: Look, top: int | None = None) -> Crops:
    """`crops` with another scorer's scores, best first unless a VLM ranked them. The image may be a resized copy."""
    scores = look.score(_edges_in(look, crops))
    renewed = [replace(crop, score=float(score), cues={}) for crop, score in zip(crops, scores, strict=True)]
    if not (crops.trace and crops.trace[0].proposal.ranked):
        renewed.sort(key=lambda crop: -crop.score)
    return _explained(Crops(renewed[:top], crops.trace), look)


def _edges_in(look: Look, crops: Crops) -> Edges:
    return edges_of(crop.box.rescaled(crop.source_size, look.image_size) for crop in crops)


def _explained(crops: Crops, look: Look) -> Crops:
    if not isinstance(look, Explains):
        return crops
    cues = look.cues(_edges_in(look, crops))
    own = ({name: float(values[at]) for name, values in cues.items()} for at in range(len(crops)))
    return Crops((replace(crop, cues=each) for crop, each in zip(crops, own, strict=True)), crops.trace)


def require_top(top: int) -> None:
    require_range("top", top, 1, MAX_TOP, whole=True)


def _advance(look: Look, runs: list[_Run], on_round: OnRound | None) -> None:
    while True:
        start = perf_counter()
        turns = [(run, proposed) for run in runs if (proposed := run.proposer(run.space, run.rounds)) is not None]
        if not turns:
            return
        runs = [run for run, _ in turns]
        proposals = [given if isinstance(given, Proposal) else Proposal(given) for _, given in turns]
        allowed = [_unique(run.space.project(given.boxes)) for run, given in zip(runs, proposals, strict=True)]
        joined = look.score(np.concatenate(allowed))
        scores = [joined[first:last] for first, last in pairwise(accumulate(map(len, allowed), initial=0))]
        seconds = (perf_counter() - start) / len(turns)
        for run, proposal, boxes, own_scores in zip(runs, proposals, allowed, scores, strict=True):
            run.rounds.append(Round(proposal, boxes, own_scores, seconds))
            if on_round:
                on_round(run.rounds[-1])


def _unique(boxes: Edges) -> Edges:
    # Keeps the proposer's order, which settles ties, and is several times faster than np.unique on rows.
    rows = np.ascontiguousarray(boxes).view(f"V{4 * boxes.itemsize}").ravel().tolist()
    return np.frombuffer(bytearray().join(dict.fromkeys(rows)), boxes.dtype).reshape(-1, 4)


def _tightened(run: _Run, tightness: float) -> _Run:
    """Moves the area from the scorer's own choice towards a bound. The score itself never sees tightness."""
    if not tightness:
        return run
    space, (boxes, _), opening = run.space, standings(run.rounds), run.rounds[0].proposal
    chosen = float(areas_of(boxes[0]))
    bound = float(space.sizes.largest.prod())
    if tightness > 0:
        bound = float(space.sizes.smallest.prod()) if space.spans else min(chosen, LEAST_AREA_SHARE * bound)
    # A VLM isn't paid twice: the boxes that it gave are scaled.
    proposer = run.proposer if opening.reply is None else resumed([Proposal(boxes, opening.ranked)])
    return _Run(replace(space, area=chosen * (bound / chosen) ** abs(tightness)), proposer, earlier=run.rounds)


def _select(run: _Run, constraints: Constraints, top: int, max_iou: float) -> Crops:
    (boxes, scores), trace = standings(run.rounds), run.earlier + run.rounds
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
