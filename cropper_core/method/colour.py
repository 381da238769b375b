"""The paper's section 5: the same retrieval, VLM and refinement, with a sequence of edits in place of a box."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..colour.editing import edited_alone
from ..colour.scorer import ColourAnalysis
from ..colour.steps import PAPER_LENGTH, SMALL_STEPS, Edit, parse_edit
from ..errors import InputError
from ..imaging.pixels import as_pixels, to_pil
from ..imaging.thumbnails import thumbnail
from ..library.examples import Example
from ..library.folder import THUMBNAIL_SIDE
from ..results import Candidates, Proposal, Round, ranking, top_candidates
from ..search.rounds import Run, run_rounds
from ..vlm.client import VLM
from ..vlm.messages import Choose, Part, Request, answer_in, joined, jpeg, strict_object
from .method import Method
from .prompts import advice, wish
from .refinement import Refiner
from .retrieval import nearest_examples

_OPENING = (
    "You are a photographer who is correcting the colour of pictures. An edit is a list of {length} steps, each one "
    "of: {steps}. Steps are small, so repeat one for a larger change, and pair opposites for none. "
    "Warmth and tint are the white balance: +warmth cures a blue cast and -warmth an orange one, +tint a green cast "
    "and -tint a magenta one. A plain cast takes three or four. Leave them out where the colour is the mood, as in "
    "a sunset or a deliberate grade. Don't brighten skin until it loses its colour. "
    'Reply with only {{"edits": [[...], ...]}}.\nAny examples come first, each followed by a good edit of it.\n\n'
)
_FIRST_ASK = "Give {} for this picture, best first."
_LATER_ASK = (
    "Those are edits that you tried, with scores from a colour model, where 0 is the best possible. "
    "Learn from them, and give {} for the original picture that would score higher still."
)
_STEPS, _NO_STEP = tuple(SMALL_STEPS.values()), -1
_STEP = re.compile(r"([-+\N{MINUS SIGN}\N{EN DASH}]) ?(contrast|saturation|brightness|warmth|tint)")


@dataclass(frozen=True)
class EditForm:
    """A reply of `count` edits."""

    count: int
    noun = "edit"

    @property
    def schema(self) -> dict[str, Any]:
        step = {"type": "string", "enum": list(SMALL_STEPS)}
        edit = {"type": "array", "items": step, "minItems": PAPER_LENGTH, "maxItems": PAPER_LENGTH}
        return strict_object(
            {"edits": {"type": "array", "items": edit, "minItems": self.count, "maxItems": self.count}}
        )

    def fill(self, choose: Choose) -> str:
        text, *between = json.dumps({"edits": [["?"] * PAPER_LENGTH] * self.count}).split("?")
        for following in between:
            text += choose(text, list(SMALL_STEPS), following) + following
        return text


def read_edits(reply: str) -> list[Edit]:
    """Each bracketed list of steps or, if there is none, each line of them. An edit ends after eight steps."""
    text = answer_in(reply, "edits")
    groups = [group for group in re.findall(r"[(\[]([^()\[\]]*)[)\]]", text) if _STEP.search(group)]
    found = (_STEP.findall(group)[:PAPER_LENGTH] for group in groups or text.splitlines())
    return [parse_edit(map("".join, steps)) for steps in found if steps]


class AnyEdit:
    """The space of edits, in which all are allowed. An edit is a row of places in `_STEPS`."""

    def project(self, candidates: Candidates) -> Candidates:
        return candidates


def _rows(edits: Sequence[Edit]) -> Candidates:
    rows = np.full((len(edits), PAPER_LENGTH), _NO_STEP)
    for row, edit in zip(rows, edits, strict=True):
        row[: len(edit)] = [_STEPS.index(step) for step in edit]
    return rows


def _edit(row: Candidates) -> Edit:
    return tuple(_STEPS[at] for at in row if at != _NO_STEP)


class AskForEdits(Refiner[AnyEdit]):
    def __init__(self, picture: Image.Image, method: Method, vlm: VLM) -> None:
        super().__init__(method.options)
        self._picture, self._vlm, self._prefix = picture, vlm, _prefix(picture, method, vlm.seed)

    def same(self, first: Candidates, second: Candidates) -> bool:
        return np.array_equal(first, second)

    def propose(self, space: AnyEdit, rounds: Sequence[Round]) -> Proposal:
        most = self.options.candidates
        count = "one edit" if most == 1 else f"{most} different edits"
        rest: list[Part] = [_FIRST_ASK.format(count)]
        if rounds:
            rest = [*self._tried(rounds), _LATER_ASK.format(count) + advice(self.options)]
        request = Request(self._prefix, joined(rest), EditForm(most), len(rounds), most_tried=most)
        return self.ask(self._vlm, request, lambda reply: _rows(read_edits(reply)[:most]), most, rounds)

    def _tried(self, rounds: Sequence[Round]) -> Iterator[Part]:
        """The best so far, best last."""
        rows, scores = top_candidates(rounds, self.options.candidates)
        for edit, score in zip(map(_edit, rows[::-1]), scores[::-1], strict=True):
            yield "An edit that you tried:\n"
            yield jpeg(_shown(self._picture, edit))
            yield f"{_listed(edit)} scored {score:.2f}\n\n"


def ask_for_edit(
    pixels: torch.Tensor, analysis: ColourAnalysis, method: Method, vlm: VLM
) -> tuple[Edit, tuple[Round, ...]]:
    """The best-scoring edit that the VLM proposed or, with an instruction, its last first choice."""
    run = Run(AnyEdit(), AskForEdits(to_pil(thumbnail(pixels, THUMBNAIL_SIDE)), method, vlm), analysis)
    run_rounds([run], lambda _, rows: [np.array(analysis.score(map(_edit, own))) for own in rows])
    return _edit(ranking(run.rounds)[0][0]), tuple(run.rounds)


def _prefix(picture: Image.Image, method: Method, seed: int) -> tuple[Part, ...]:
    library, options, examples = method.library, method.options, list[Example]()
    if (embedding := method.embed(as_pixels(picture))) is not None:
        found = nearest_examples(library, embedding, picture, options.examples, options.retrieval, seed)
        examples = [example for example, _ in found if example.edit]
        if not examples:
            raise InputError(f"The examples in {library.folder} have no colour edits.")
    parts: list[Part] = [_OPENING.format(length=PAPER_LENGTH, steps=", ".join(SMALL_STEPS))]
    for number, example in enumerate(examples, start=1):
        shown = _shown(library.thumbnail(example), parse_edit(example.spoilt_by))
        parts += [f"Example {number}:\n", jpeg(shown), f'{{"edits": [{_listed(parse_edit(example.edit))}]}}\n\n']
    return joined([*parts, "The picture to correct:\n", jpeg(picture), wish(options) + "\n"])


def _shown(picture: Image.Image, edit: Edit) -> Image.Image:
    return Image.fromarray(edited_alone(as_pixels(picture), edit).numpy())


def _listed(edit: Edit) -> str:
    return json.dumps(list(map(str, edit)))
