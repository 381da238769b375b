"""The paper's section 3.3: a VLM proposes and refines. Without one, the examples' own boxes are refined."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np

from ..constraints import require_range
from ..errors import InputError, VLMError
from ..geometry import Edges, centres_of, first_distinct, frame, iou, largest_sides, placed, sides_of
from ..proposers.dense import neighbours
from ..results import Proposal, Round, Usage, leaders, standings
from ..space import CropSpace
from ..vlm.client import VLM, BadReply
from .prompts import Prompt
from .replies import read_boxes
from .retrieval import Retrieved

MAX_ROUNDS = 50

# A best crop that overlaps the one before by more than this hasn't moved.
_SETTLED_IOU = 0.98
_LOCAL_STEPS = (0.06, 0.02)


@dataclass(frozen=True)
class Schedule:
    rounds: int = 2
    """Rounds of refinement after the first proposal."""
    patience: int = 1
    """Stop after this many rounds in a row that leave the best crop where it was. 0 never stops early."""

    def __post_init__(self) -> None:
        require_range("rounds", self.rounds, 0, MAX_ROUNDS, whole=True)
        require_range("patience", self.patience, 0, MAX_ROUNDS, whole=True)

    def is_spent(self, done: int, same_as: Callable[[int], bool]) -> bool:
        """After `done` rounds, the first included. `same_as(n)` says if the best is as it was n rounds ago."""
        return done > self.rounds or (0 < self.patience < done and same_as(self.patience))


def lost_round(error: VLMError, number: int) -> tuple[str, Usage, str]:
    """The reply, its cost and a note for the user. With no earlier round to fall back on, it raises `error`."""
    if not number:
        raise error
    reply, usage = (error.text, error.usage) if isinstance(error, BadReply) else ("", Usage())
    return reply, usage, f"Round {number} failed, so this is the best of the rounds before it. {error}"


@dataclass(frozen=True)
class Refiner(ABC):
    """A proposer that keeps no state but the rounds, so a search can be taken up again later."""

    prompt: Prompt
    schedule: Schedule
    ranked: bool

    def __call__(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal | None:
        def same_as(back: int) -> bool:
            return bool(iou(standings(rounds)[0][0], standings(rounds[:-back])[0][0]) > _SETTLED_IOU)

        if (rounds and rounds[-1].proposal.failure) or self.schedule.is_spent(len(rounds), same_as):
            return None
        return self.propose(space, rounds)

    @abstractmethod
    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal: ...


@dataclass(frozen=True)
class AskVLM(Refiner):
    vlm: VLM

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal:
        prompt, most = self.prompt, self.prompt.wording.candidates
        request, tried = prompt.first(), np.empty((0, 4))
        if rounds:
            boxes, scores = leaders(rounds, most)
            ratings = self._own_ratings(boxes, space, rounds)
            request = prompt.later(boxes, scores.tolist(), ratings, len(rounds))
            tried = boxes / frame(space.image_size)

        def read(reply: str) -> Edges:
            found = read_boxes(reply, prompt.notation)[0]
            if len(found) > most and not self.ranked:
                # A reply may go over the crops that it was shown before it gives new ones.
                gaps = np.abs(found[:, None] - tried).max(axis=2).min(axis=1, initial=1)
                repeats = gaps <= 1.5 / prompt.notation.steps
                found = found[np.argsort(repeats, kind="stable")]
            return found[:most]

        try:
            answer = self.vlm.ask(request, read, prompt.count)
        except VLMError as error:
            return Proposal(np.empty((0, 4)), self.ranked, *lost_round(error, len(rounds)))
        return Proposal(answer.found * frame(space.image_size), self.ranked, answer.text, answer.usage)

    def _own_ratings(self, boxes: Edges, space: CropSpace, rounds: Sequence[Round]) -> list[float | None]:
        """What the VLM predicted for each box, which the paper shows it again beside the real score."""
        given: dict[tuple[int, ...], float | None] = {}
        for turn in rounds:
            found, ratings = read_boxes(turn.proposal.reply or "", self.prompt.notation)
            given |= dict(
                zip(map(tuple, space.project(found * frame(space.image_size)).tolist()), ratings, strict=True)
            )
        return [given.get(tuple(box)) for box in boxes.tolist()]


class CarryOver(Refiner):
    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal:
        if rounds:
            best = standings(rounds)[0][:1]
            return Proposal(np.concatenate([neighbours(best, space, step, at_once=2) for step in _LOCAL_STEPS]))
        # Every example's best box comes before any example's second.
        by_rank = zip_longest(*(self._carried(example, space) for example in self.prompt.examples))
        boxes = np.array([box for box in chain(*by_rank) if box is not None])
        return Proposal(boxes[first_distinct(space.project(boxes), self.prompt.wording.candidates)], self.ranked)

    def _carried(self, example: Retrieved, space: CropSpace) -> Edges:
        """The example's boxes on the query, at the same share of the largest crop and the same place."""
        own_size, subject = example.picture.size, self.prompt.query.subject
        scale = sides_of(example.boxes) * own_size / largest_sides(own_size, space.ratio)
        sides, centres = scale * largest_sides(space.image_size, space.ratio), centres_of(example.boxes)
        if subject is not None and example.subject is not None:
            centres = centres + subject.centre - example.subject.centre
        return placed(centres * space.image_size - sides / 2, sides)


def refiner(prompt: Prompt, vlm: VLM | None, schedule: Schedule, first_wins: bool = False) -> Refiner:
    """No scorer can read an instruction, so with one the VLM's first box is the crop."""
    if vlm is not None:
        prompt = replace(prompt, square=vlm.endpoint.may_answer_in_pixels)
        return AskVLM(prompt, schedule, first_wins or bool(prompt.wording.instruction), vlm)
    prompt.wording.require_no_instruction()
    if not prompt.examples:
        raise InputError("With no VLM the crops come from the examples, so at least one is needed.")
    return CarryOver(prompt, schedule, first_wins)
