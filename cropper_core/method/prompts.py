"""Lays out what the VLM is shown: the examples, the query, and later its own crops with their scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import Template

from ..constraints.space import crop_space
from ..constraints.value import Constraints
from ..geometry import Edges, frame
from ..imaging.masks import Region
from ..imaging.pixels import size_of, to_pil, under
from ..imaging.thumbnails import thumbnail
from ..library.folder import THUMBNAIL_SIDE
from ..vlm.messages import Part, Request, joined, jpeg
from .notation import BoxForm, Notation
from .options import MethodOptions
from .retrieval import Query, Retrieved

_GOALS = {
    "free": "Choose the part of the picture that makes the strongest composition, in any shape.",
    "subject": "Choose the strongest composition around the given subject, and keep all of the subject in it.",
    "ratio": "Choose the strongest composition whose width is {:.3g} times its height.",
}
_SHOTS = {
    "head": "a head shot, of the head alone",
    "shoulders": "a head-and-shoulders shot",
    "half": "a half shot, from the waist up",
    "full": "a full shot, from head to feet",
}
_SQUARE_SIDE = 1000
_STRETCHED = "It is shown stretched to a square. Judge it in its true shape, and measure it as it is shown.\n"
_INSTRUCTED = (
    "The scores know nothing of the user's instruction, so take them as advice only. The first that you give "
    "is the one that will be used, and may be one that you tried. The instruction was: {}"
)


def wish(options: MethodOptions) -> str:
    """The instruction, as it follows the picture."""
    return options.instruction and f"The user's instruction, which outranks the examples: {options.instruction}\n"


def advice(options: MethodOptions) -> str:
    """The instruction again, as it follows the scores."""
    return options.instruction and "\n" + _INSTRUCTED.format(options.instruction)


@dataclass(frozen=True, eq=False)
class Prompt:
    query: Query
    examples: tuple[Retrieved, ...] = field(repr=False)
    options: MethodOptions = field(default_factory=MethodOptions, repr=False)
    square: bool = False
    """Shows the query at 1000 by 1000 pixels, where an answer in pixels and one in thousandths are the same."""

    @cached_property
    def notation(self) -> Notation:
        tuples, ratio = self.options.notation == "tuples", self.query.constraints.ratio
        width, height = size_of(self.query.pixels)
        return Notation(tuples, tuples and self.query.task == "free", width / height / ratio if ratio else None)

    @property
    def count(self) -> int:
        """The crops to ask for. The paper's subject and ratio prompts ask for one, and gather them over the rounds."""
        return 1 if self.notation.tuples and self.query.task != "free" else self.options.candidates

    def first(self) -> Request:
        return self._request([self._filled(self.options.first_ask)], 0)

    def later(self, boxes: Edges, scores: Sequence[float], ratings: Sequence[float | None], turn: int) -> Request:
        """`boxes` are in pixels, best first. They are shown best last, as in the paper."""
        rest: list[Part] = []
        for box, score, rating in reversed(list(zip(boxes, scores, ratings, strict=True))):
            written = self.notation.write(box / frame(size_of(self.query.pixels)), rating)
            cut = to_pil(thumbnail(under(self.query.pixels, box), THUMBNAIL_SIDE))
            rest += ["A crop that you tried:\n", jpeg(cut), f"{written} scored {score:.3f}\n\n"]
        rest.append(self._filled(self.options.later_ask) + advice(self.options))
        return self._request(rest, turn)

    def text(self) -> str:
        """The first request, for people to read."""
        return "".join(part if isinstance(part, str) else "[image]\n" for part in self.first().parts)

    def _request(self, rest: list[Part], turn: int) -> Request:
        # The turn keeps a round that shows the same crops as the last from getting its cached reply.
        form = BoxForm(self.notation, self.count)
        return Request(self._prefix, joined(rest), form, turn, most_tried=self.options.candidates)

    @cached_property
    def _prefix(self) -> tuple[Part, ...]:
        parts: list[Part] = [self._filled(self.options.opening) + "\n\n"]
        for number, example in enumerate(self.examples, start=1):
            items = map(self.notation.write, self._at_ratio(example), example.ratings)
            facts = self._place("The subject", example.subject) + self.notation.listing(items)
            parts += [f"Example {number}:\n", jpeg(example.picture), f"{facts}\n\n"]
        picture = self.query.picture
        facts = f"Its width is {picture.width / picture.height:.3g} times its height.\n"
        if self.square:
            facts += _STRETCHED * (picture.width != picture.height)
            picture = to_pil(thumbnail(self.query.pixels, (_SQUARE_SIDE, _SQUARE_SIDE)))
        named = f"The subject ({self.query.words})" if self.query.words else "The subject"
        facts += self._place(named, self.query.subject) + self._framing()
        facts += self._place("What must stay out of the crop", self.query.avoided)
        facts += wish(self.options)
        return joined([*parts, "The picture to crop:\n", jpeg(picture), facts + "\n"])

    def _framing(self) -> str:
        wanted = self.query.constraints
        if wanted.shot:
            return f"Frame this person as {_SHOTS[wanted.shot]}, with headroom and with room where they face.\n"
        return f"Centre the subject, so that it spans {wanted.fill:.0%} of the crop.\n" if wanted.fill else ""

    def _at_ratio(self, example: Retrieved) -> Edges:
        """A corner and a width mean the example's crop only if that has the query's ratio."""
        if not (ratio := self.query.constraints.ratio):
            return example.boxes
        # Larger than any thumbnail, so that even the most slender ratio has whole pixels.
        size = 100 * example.picture.width, 100 * example.picture.height
        space = crop_space(size, Constraints(ratio))
        return space.project(example.boxes * frame(size)) / frame(size)

    def _place(self, name: str, region: Region | None) -> str:
        if region is None:
            return ""
        numbers = map(self.notation.number, (*region.edges[[0, 2, 1, 3]], *region.centre))
        return "{} spans {} to {} across and {} to {} down, centred at {} across and {} down.\n".format(name, *numbers)

    def _filled(self, text: str) -> str:
        return Template(text).safe_substitute(
            goal=_GOALS[self.query.task].format(self.query.constraints.ratio),
            notation=self.notation.explain(),
            count="one crop" if self.count == 1 else f"{self.count} different crops",
        )
