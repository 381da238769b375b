"""The paper's section 3.3: a VLM proposes and refines. Without one, the examples' own boxes are refined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from ..constraints.space import CropSpace
from ..errors import InputError
from ..geometry import Edges, centres_of, first_distinct, frame, iou, largest_sides, placed, sides_of
from ..results import Proposal, Round, ranking, top_candidates
from ..search.dense import neighbours
from ..vlm.client import VLM
from .prompts import Prompt
from .refinement import Refiner
from .replies import read_boxes
from .retrieval import Retrieved

# A best crop that overlaps the one before by more than this hasn't moved.
_SETTLED_IOU = 0.98
_LOCAL_STEPS = (0.06, 0.02)


class BoxRefiner(Refiner[CropSpace]):
    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt.options)
        self.prompt = prompt

    def same(self, first: Edges, second: Edges) -> bool:
        return bool(iou(first, second) > _SETTLED_IOU)


class AskVLM(BoxRefiner):
    def __init__(self, prompt: Prompt, vlm: VLM) -> None:
        super().__init__(replace(prompt, square=vlm.endpoint.may_answer_in_pixels))
        self.vlm = vlm

    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal:
        prompt, most = self.prompt, self.options.candidates
        request, tried = prompt.first(), np.empty((0, 4))
        if rounds:
            boxes, scores = top_candidates(rounds, most)
            ratings = self._own_ratings(boxes, space, rounds)
            request = prompt.later(boxes, scores.tolist(), ratings, len(rounds))
            tried = boxes / frame(space.image_size)

        def read(reply: str) -> Edges:
            found = read_boxes(reply, prompt.notation)[0]
            if len(found) > most and not self.options.vlm_ranks:
                # A reply may go over the crops that it was shown before it gives new ones.
                gaps = np.abs(found[:, None] - tried).max(axis=2).min(axis=1, initial=1)
                repeats = gaps <= 1.5 / prompt.notation.steps
                found = found[np.argsort(repeats, kind="stable")]
            return found[:most] * frame(space.image_size)

        return self.ask(self.vlm, request, read, prompt.count, rounds)

    def _own_ratings(self, boxes: Edges, space: CropSpace, rounds: Sequence[Round]) -> list[float | None]:
        """What the VLM predicted for each box, which the paper shows it again beside the real score."""
        given: dict[tuple[int, ...], float | None] = {}
        for turn in rounds:
            found, ratings = read_boxes(turn.proposal.reply or "", self.prompt.notation)
            allowed = space.project(found * frame(space.image_size))
            given |= dict(zip(map(tuple, allowed.tolist()), ratings, strict=True))
        return [given.get(tuple(box)) for box in boxes.tolist()]


class CarryOver(BoxRefiner):
    def propose(self, space: CropSpace, rounds: Sequence[Round]) -> Proposal:
        if rounds:
            best = ranking(rounds)[0][:1]
            return Proposal(np.concatenate([neighbours(best, space, step, at_once=2) for step in _LOCAL_STEPS]))
        # Every example's best box comes before any example's second.
        by_rank = zip_longest(*(self._carried(example, space) for example in self.prompt.examples))
        boxes = np.array([box for box in chain(*by_rank) if box is not None])
        return Proposal(boxes[first_distinct(space.project(boxes), self.options.candidates)], self.options.vlm_ranks)

    def _carried(self, example: Retrieved, space: CropSpace) -> Edges:
        """The example's boxes on the query, at the same share of the largest crop and the same place."""
        own_size, subject = example.picture.size, self.prompt.query.subject
        scale = sides_of(example.boxes) * own_size / largest_sides(own_size, space.ratio)
        sides, centres = scale * largest_sides(space.image_size, space.ratio), centres_of(example.boxes)
        if subject is not None and example.subject is not None:
            centres = centres + subject.centre - example.subject.centre
        return placed(centres * space.image_size - sides / 2, sides)


def refiner(prompt: Prompt, vlm: VLM | None) -> BoxRefiner:
    if vlm is not None:
        return AskVLM(prompt, vlm)
    prompt.options.require_no_instruction()
    if not prompt.examples:
        raise InputError("With no VLM the crops come from the examples, so at least one is needed.")
    return CarryOver(prompt)
