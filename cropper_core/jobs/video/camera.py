"""Plans the camera's path within one shot. Positions are the crop's corner, in shares of the crop's own sides."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Positions = NDArray[Any]

# What it costs to move by a whole crop, on the scale of scores. It keeps the camera from darting between subjects.
_SWITCH = 1.5
# A move of more than this between key frames is to another subject, and costs this much more.
_FOLLOWING, _LEAP = 0.6, 4.0
# The costs of a path, for each frame and each crop's width: of missing a range, of moving, and of changing speed.
_MUST = 60.0
_SHOULD = 1.0
_MOVING = 1.0
_ACCELERATING = 10.0
_JERKING = 30.0
# Further than this many frames from any need to move, moving costs this much more. Otherwise the camera would creep.
_LEAD, _NEEDLESS = 8, 20.0
# Small enough that it only chooses where a still camera stands, and never makes it move.
_CENTRING = 0.2
_WINDOW = 900


class Ranges(NamedTuple):
    """For each frame, along one axis: where the crop must lie to hold the subject, and where it would best lie."""

    must_low: Positions
    must_high: Positions
    should_low: Positions
    should_high: Positions
    best: Positions


def follow(scores: NDArray[Any], positions: Positions) -> list[int]:
    """For scores of [key frames, positions], the position in each that gives the most, less the cost of moving."""
    distances = np.abs(positions[:, None] - positions).sum(axis=2)
    moves = _SWITCH * distances + _LEAP * (distances > _FOLLOWING)
    total, came_from = scores[0], []
    for row in scores[1:]:
        options = total - moves
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + row
    path = [int(total.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[::-1]


def still_position(ranges: Ranges) -> float:
    """The one position that holds the subject on the most frames, and is otherwise nearest the best."""
    low, high = ranges.must_low, ranges.must_high
    middle = np.median(ranges.best)
    places = np.concatenate([[middle], ranges.should_low, ranges.should_high, low, high])

    def held(low: Positions, high: Positions) -> NDArray[Any]:
        return np.searchsorted(np.sort(low), places, "right") - np.searchsorted(np.sort(high), places, "left")

    order = np.lexsort([np.abs(places - middle), -held(ranges.should_low, ranges.should_high), -held(low, high)])
    return float(places[order[0]])


def path(ranges: Ranges, limit: float) -> Positions:
    """Positions from 0 to `limit`. Costs are absolute values, which gives true rests and even pans with soft ends."""
    if ranges.should_low.max() <= ranges.should_high.min():
        return np.full(len(ranges.best), still_position(ranges))
    positions = np.empty(0)
    while len(positions) < len(ranges.best):
        # Windows keep the time in line with the length. Each starts from the last, and looks past its own end.
        fixed, start = positions[-3:], max(len(positions) - 3, 0)
        part = _solved(Ranges(*(values[start : start + _WINDOW] for values in ranges)), limit, fixed)
        last = start + _WINDOW >= len(ranges.best)
        positions = np.concatenate([positions, part[len(fixed) : None if last else _WINDOW * 3 // 4]])
    return positions


def _forced_moves(ranges: Ranges) -> NDArray[np.uint8]:
    """The frames on which even the laziest camera has to move."""
    forced = np.zeros(len(ranges.best), dtype=np.uint8)
    low, high = -np.inf, np.inf
    for at, wanted in enumerate(zip(ranges.should_low, ranges.should_high, strict=True)):
        forced[at] = wanted[0] > high or wanted[1] < low
        low, high = (min(max(end, wanted[0]), wanted[1]) for end in (low, high))
    return forced


def _solved(ranges: Ranges, limit: float, fixed: Positions) -> Positions:
    count = len(ranges.best)
    same = difference = scipy.sparse.identity(count, format="csr")
    terms: list[tuple[Any, Positions, Positions, Any]] = [
        (same, ranges.must_low, ranges.must_high, _MUST),
        (same, ranges.should_low, ranges.should_high, _SHOULD),
        (same, ranges.best, ranges.best, _CENTRING / count),
    ]
    near_forced_move = scipy.ndimage.maximum_filter1d(_forced_moves(ranges), 2 * _LEAD + 1)[1:]
    moving = _MOVING * np.where(near_forced_move, 1, _NEEDLESS)
    for cost in (moving, _ACCELERATING, _JERKING)[: count - 1]:
        difference = difference[1:] - difference[:-1]
        rest = np.zeros(difference.shape[0])
        terms.append((difference, rest, rest, cost))
    # Each row of each term has a variable for how far it lies outside its range.
    matrices, lows, highs, costs = zip(*terms, strict=True)
    rows = scipy.sparse.vstack(matrices)
    excess = -scipy.sparse.identity(rows.shape[0])
    excess_costs = [cost * np.ones(len(low)) for cost, low in zip(costs, lows, strict=True)]
    excess_bounds = [(0, None)] * rows.shape[0]
    pinned = [(position, position) for position in fixed]
    free = [(0, limit)] * (count - len(fixed))
    solution = scipy.optimize.linprog(
        np.concatenate([np.zeros(count), *excess_costs]),
        scipy.sparse.bmat([[rows, excess], [-rows, excess]]),
        np.concatenate([*highs, -np.concatenate(lows)]),
        bounds=[*pinned, *free, *excess_bounds],
    )
    return solution.x[:count]
