"""The paper's section 5: the same retrieval, VLM and refinement, with a sequence of edits in place of a box."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image

from ..colour.editing import edited, edited_sample, sample_of
from ..colour.scorer import ColourLook
from ..colour.steps import PAPER_LENGTH, PAPER_STEPS, Edit, parse_edit
from ..errors import InputError, VLMError
from ..images import as_pixels, small_copy
from ..library.examples import Example
from ..library.folder import THUMBNAIL_SIDE, Library
from ..loading import Models
from ..results import Usage
from ..vlm.client import VLM
from ..vlm.messages import Choose, Part, Request, answer_in, joined, jpeg, strict_object
from .proposers import lost_round
from .retrieval import nearest_examples
from .settings import Method

_OPENING = (
    "You are a photographer who is correcting the colour of pictures. An edit is a list of {length} steps, each one "
    "of: {steps}. Steps are small, so repeat one for a larger change, and pair opposites for none. "
    'Reply with only {{"edits": [[...], ...]}}.\nAny examples come first, each followed by a good edit of it.\n\n'
)
_FIRST_ASK = "Give {} for this picture, best first."
_LATER_ASK = (
    "Those are edits that you tried, with scores from a colour model, where 0 is the best possible. "
    "Learn from them, and give {} for the original picture that would score higher still."
)
_STEP = re.compile(r"([-+\N{MINUS SIGN}\N{EN DASH}]) ?(contrast|saturation|brightness)")


@dataclass(frozen=True)
class EditForm:
    """A reply of `count` edits."""

    count: int
    noun = "edit"

    @property
    def schema(self) -> dict[str, Any]:
        step = {"type": "string", "enum": list(PAPER_STEPS)}
        edit = {"type": "array", "items": step, "minItems": PAPER_LENGTH, "maxItems": PAPER_LENGTH}
        return strict_object(
            {"edits": {"type": "array", "items": edit, "minItems": self.count, "maxItems": self.count}}
        )

    def fill(self, choose: Choose) -> str:
        text, *between = json.dumps({"edits": [["?"] * PAPER_LENGTH] * self.count}).split("?")
        for following in between:
            text += choose(text, list(PAPER_STEPS), following) + following
        return text


@dataclass(frozen=True)
class EditRound:
    edits: tuple[Edit, ...]
    scores: tuple[float, ...]
    reply: str | None = None
    usage: Usage = field(default_factory=Usage)
    failure: str = ""


def read_edits(reply: str) -> list[Edit]:
    """Each bracketed list of steps or, if there is none, each line of them. An edit ends after eight steps."""
    text = answer_in(reply, "edits")
    groups = [group for group in re.findall(r"[(\[]([^()\[\]]*)[)\]]", text) if _STEP.search(group)]
    found = (_STEP.findall(group)[:PAPER_LENGTH] for group in groups or text.splitlines())
    return [parse_edit(map("".join, steps)) for steps in found if steps]


def ask_for_edit(
    pixels: torch.Tensor, look: ColourLook, vlm: VLM, library: Library, method: Method, models: Models
) -> tuple[Edit, tuple[EditRound, ...]]:
    """The best-scoring edit that the VLM proposed or, with an instruction, its last first choice."""
    picture, wording, schedule = small_copy(pixels, THUMBNAIL_SIDE), method.wording, method.schedule
    prefix, form = _prefix(picture, library, method, models, vlm.seed), EditForm(wording.candidates)
    count = "one edit" if form.count == 1 else f"{form.count} different edits"
    rounds: list[EditRound] = []
    leaders: list[Edit] = []
    while not schedule.is_spent(len(rounds), lambda back: leaders[-1] == leaders[-1 - back]):
        rest: list[Part] = []
        for edit, score in _standings(rounds, bool(wording.instruction))[: form.count][::-1]:
            rest += [
                "An edit that you tried:\n",
                jpeg(_shown(picture, edit)),
                f"{_listed(edit)} scored {score:.2f}\n\n",
            ]
        rest.append(_LATER_ASK.format(count) + wording.advice if rounds else _FIRST_ASK.format(count))
        try:
            request = Request(prefix, joined(rest), form, len(rounds), most_tried=form.count)
            answer = vlm.ask(request, lambda reply: read_edits(reply)[: form.count], form.count)
        except VLMError as error:
            rounds.append(EditRound((), (), *lost_round(error, len(rounds))))
            break
        rounds.append(EditRound(tuple(answer.found), tuple(look.score(answer.found)), answer.text, answer.usage))
        leaders.append(_standings(rounds, bool(wording.instruction))[0][0])
    return leaders[-1], tuple(rounds)


def _standings(rounds: Sequence[EditRound], ranked: bool) -> list[tuple[Edit, float]]:
    tried = {edit: score for turn in reversed(rounds) for edit, score in zip(turn.edits, turn.scores, strict=True)}
    return list(tried.items()) if ranked else sorted(tried.items(), key=lambda pair: -pair[1])


def _prefix(picture: Image.Image, library: Library, method: Method, models: Models, seed: int) -> tuple[Part, ...]:
    examples: list[Example] = []
    if method.examples:
        embedding = models.encoder(library.encoder).embed([as_pixels(picture)])[0]
        found = nearest_examples(library, embedding, picture, method.examples, method.retrieval, seed)
        examples = [example for example, _ in found if example.edit]
        if not examples:
            raise InputError(f"The examples in {library.folder} have no colour edits.")
    parts: list[Part] = [_OPENING.format(length=PAPER_LENGTH, steps=", ".join(PAPER_STEPS))]
    for number, example in enumerate(examples, start=1):
        shown = _shown(library.thumbnail(example), parse_edit(example.spoilt_by))
        parts += [f"Example {number}:\n", jpeg(shown), f'{{"edits": [{_listed(parse_edit(example.edit))}]}}\n\n']
    return joined([*parts, "The picture to correct:\n", jpeg(picture), method.wording.wish + "\n"])


def _shown(picture: Image.Image, edit: Edit) -> Image.Image:
    pixels = as_pixels(picture)
    return Image.fromarray(edited(pixels, edit, edited_sample(sample_of([pixels]), edit)[1]).numpy())


def _listed(edit: Edit) -> str:
    return json.dumps(list(map(str, edit)))
