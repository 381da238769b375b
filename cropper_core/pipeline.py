"""The one loop that every engine runs: propose, constrain, score, select."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

import numpy as np

from .constraints import Constraints, require_range
from .geometry import Box, Edges, areas_of, distinct_best
from .proposers import Proposer
from .proposers.dense import LEAST_AREA_SHARE, dense_search
from .results import Crop, Crops, Round, pool
from .scorers import Look
from .sizes import ratio_error
from .space import CropSpace, crop_space

MAX_TOP = 100
DISTINCT_IOU = 0.8
"""Crops that overlap by more than this count as the same."""

OnRound = Callable[[Round], None]


@dataclass(frozen=True)
class _Run:
    space: CropSpace
    rounds: list[Round] = field(default_factory=list)
    earlier: list[Round] = field(default_factory=list)
    """Rounds that only served to settle the area."""


def search(
    look: Look,
    constraints: Constraints,
    top: int = 1,
    proposer: Proposer = dense_search,
    on_round: OnRound | None = None,
) -> Crops:
    """Up to `top` distinct crops. `on_round` hears of each round, and may raise to cancel."""
    return search_formats(look, [constraints], top, proposer, on_round)[0]


def search_formats(
    look: Look,
    formats: Sequence[Constraints],
    top: int = 1,
    proposer: Proposer = dense_search,
    on_round: OnRound | None = None,
) -> list[Crops]:
    """Several searches of one image in step, so that each round scores all their boxes as one batch."""
    require_top(top)
    first = [_Run(crop_space(look.image_size, constraints, look.heads)) for constraints in formats]
    _advance(look, first, proposer, on_round)
    final = [_tightened(run, constraints.tightness) for run, constraints in zip(first, formats, strict=True)]
    _advance(look, [run for run in final if not run.rounds], proposer, on_round)
    return [_select(run, constraints, top) for run, constraints in zip(final, formats, strict=True)]


def require_top(top: int) -> None:
    require_range("top", top, 1, MAX_TOP, whole=True)


def _advance(look: Look, runs: list[_Run], proposer: Proposer, on_round: OnRound | None) -> None:
    while True:
        start = perf_counter()
        turns = [(run, proposed) for run in runs if (proposed := proposer(run.space, run.rounds)) is not None]
        if not turns:
            return
        allowed = [_unique(run.space.project(proposed)) for run, proposed in turns]
        scores = np.split(
            look.score(np.concatenate(allowed)), np.cumsum([len(boxes) for boxes in allowed[:-1]], dtype=int)
        )
        seconds = (perf_counter() - start) / len(turns)
        for (run, proposed), boxes, own_scores in zip(turns, allowed, scores, strict=True):
            run.rounds.append(Round(proposed, boxes, own_scores, seconds))
            if on_round:
                on_round(run.rounds[-1])
        runs = [run for run, _ in turns]


def _unique(boxes: Edges) -> Edges:
    # Keeps the proposer's order, which settles ties, and is faster than np.unique on rows.
    return np.array(list(dict.fromkeys(map(tuple, boxes.tolist()))))


def _tightened(run: _Run, tightness: float) -> _Run:
    """Moves the area from the scorer's own choice towards a bound. The score itself never sees tightness."""
    if not tightness:
        return run
    space, (boxes, scores) = run.space, pool(run.rounds)
    chosen = float(areas_of(boxes[scores.argmax()]))
    bound = float(space.sizes.largest.prod())
    if tightness > 0:
        bound = float(space.sizes.smallest.prod()) if space.spans else min(chosen, LEAST_AREA_SHARE * bound)
    return _Run(replace(space, area=chosen * (bound / chosen) ** abs(tightness)), earlier=run.rounds)


def _select(run: _Run, constraints: Constraints, top: int) -> Crops:
    boxes, scores = pool(run.rounds)
    chosen = distinct_best(boxes, scores, top, DISTINCT_IOU)
    crops = (_crop(Box.from_edges(boxes[at]), float(scores[at]), run.space, constraints) for at in chosen)
    return Crops(crops, run.earlier + run.rounds)


def _crop(box: Box, score: float, space: CropSpace, constraints: Constraints) -> Crop:
    notes = space.notes
    if constraints.size:
        width, height = constraints.size
        if box.width < width or box.height < height:
            notes += (f"The crop is {box.width}x{box.height}, so it is enlarged to reach {width}x{height}.",)
    elif constraints.ratio and constraints.multiple_of > 1 and ratio_error(np.array(box[2:]), constraints.ratio) > 1:
        notes += (f"multiple_of {constraints.multiple_of} moved the ratio to {box.width / box.height:.4g}:1.",)
    return Crop(box, score, space.image_size, constraints.size, space.subject_cut, notes)
