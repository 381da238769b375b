"""Links the heads of a shot's key frames into people, so that the camera stays with one even at the picture's edge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy
from numpy.typing import NDArray

from ...geometry import Edges, Size, areas_of, centres_of, frame, overlap, placed, sides_of
from ...subjects.detections import HAIR
from .watching import Shot

_LEAST_CONFIDENCE = 0.3
# A head may be missed on this many frames, and be this many of its sizes from where it was heading.
_LONGEST_MISS, _REACH = 25, 1.3
# A lead is a main head in the camera's first choice of crop, on this share of its key frames.
_LEAST_SHOWN = 0.3


@dataclass
class _Person:
    heads: dict[int, Edges] = field(default_factory=dict)
    weights: dict[int, float] = field(default_factory=dict)
    """Size times confidence."""
    shown: set[int] = field(default_factory=set)

    def expected(self, at: int) -> Edges:
        *earlier, last = list(self.heads)[-3:]
        if not earlier:
            return self.heads[last]
        speed = (centres_of(self.heads[last]) - centres_of(self.heads[earlier[0]])) / (last - earlier[0])
        return self.heads[last] + np.tile(speed * (at - last), 2)


def lead_heads(shot: Shot, crops: Mapping[int, Edges], size: Size) -> dict[int, Edges]:
    """The head to hold, with its hair, on each key frame that has one. `crops` are the camera's first choice."""
    leads: dict[int, Edges] = {}
    people = _people(shot, crops, size)
    for person in sorted(people, key=lambda each: -sum(each.weights[at] for at in each.shown)):
        free = person.heads.keys() - leads.keys()
        if not free or len(person.shown & free) < max(_LEAST_SHOWN * len(free), min(2, len(shot.keys))):
            continue
        seen = list(person.heads)
        present = [at for at in shot.keys if seen[0] <= at <= seen[-1]]
        leads = dict(zip(present, bridged(present, seen, _steadied(person)), strict=True)) | leads
    return leads


def bridged(frames: range | list[int], known: list[int], values: Edges | list[Edges]) -> Edges:
    """A row for each of `frames`, moving evenly between the `values` of the `known` ones."""
    return np.stack([np.interp(frames, known, column) for column in np.transpose(values)], axis=1)


def _steadied(person: _Person) -> Edges:
    """A detection that is too small now and then must not let the head be cut."""
    heads = np.array(list(person.heads.values()))
    sides = np.maximum(sides_of(heads), scipy.ndimage.median_filter(sides_of(heads), (5, 1), mode="mirror"))
    return placed(centres_of(heads) - sides / 2, sides) + np.array(HAIR) * np.tile(sides, 2)


def _people(shot: Shot, crops: Mapping[int, Edges], size: Size) -> list[_Person]:
    people: list[_Person] = []
    present: list[_Person] = []
    for at, key in shot.keys.items():
        found = key.scene.heads
        likely = found.confidence >= _LEAST_CONFIDENCE
        heads, main = found.boxes[likely] * frame(size), found.main * frame(size)
        present = [person for person in present if at - next(reversed(person.heads)) <= _LONGEST_MISS]
        owners = _owners(heads, present, at)
        for number, (head, confidence) in enumerate(zip(heads, found.confidence[likely], strict=True)):
            if (person := owners.get(number)) is None:
                person = _Person()
                people.append(person)
                present.append(person)
            person.heads[at], person.weights[at] = head, confidence * np.sqrt(areas_of(head))
            if (main == head).all(axis=1).any() and overlap(head, crops[at]) > areas_of(head) / 2:
                person.shown.add(at)
    return people


def _owners(heads: Edges, people: list[_Person], at: int) -> dict[int, _Person]:
    if not (people and len(heads)):
        return {}
    expected = np.array([person.expected(at) for person in people])
    own, other = np.sqrt(areas_of(heads))[:, None], np.sqrt(areas_of(expected))
    apart: NDArray[np.float64] = np.linalg.norm(centres_of(heads)[:, None] - centres_of(expected), axis=2)
    costs = np.minimum(apart / np.maximum(own, other) + np.abs(np.log(own / other)), _REACH)
    # A stray second box on a head must not take that head from whoever has had it for long.
    newness = np.array([0.3 / len(person.heads) for person in people])
    pairs = zip(*scipy.optimize.linear_sum_assignment(np.where(costs < _REACH, costs + newness, 2)), strict=True)
    return {head: people[person] for head, person in pairs if costs[head, person] < _REACH}
