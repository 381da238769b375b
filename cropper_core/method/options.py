"""The method's settings as one value, and its presets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from ..errors import InputError
from ..support.options import Options, option, require_choice, short_text

if TYPE_CHECKING:
    from ..imaging.reading import FilePath
    from ..library.folder import Library
    from ..support.models import Device
    from ..vlm.client import VLM

MAX_EXAMPLES, MAX_CANDIDATES, MAX_ROUNDS = 50, 10, 50
RETRIEVALS = ("similar", "random")
NOTATIONS = ("json", "tuples")
"""Whole numbers to 1000 under named keys, or the paper's tuples from 0 to 1."""
PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper": {"notation": "tuples", "rounds": 10, "patience": 0}}


@dataclass(frozen=True)
class MethodOptions(Options):
    preset: str = option("default", "paper has the paper's tuples, 10 rounds and no early stop.", choices=PRESETS)
    instruction: str = option(
        "",
        "Your wishes in words, which need a VLM. The VLM then makes the final choice, and scores are advice.",
        read=partial(short_text, "instruction"),
    )
    examples: int = option(10, "Examples to show the VLM. Each is sent with every call.", limits=(0, MAX_EXAMPLES))
    retrieval: str = option("similar", "How the examples are chosen. random is for comparison.", choices=RETRIEVALS)
    candidates: int = option(5, "Proposals to ask for in each round, and to show again.", limits=(1, MAX_CANDIDATES))
    rounds: int = option(2, "At most this many more calls to the VLM for each image.", limits=(0, MAX_ROUNDS))
    patience: int = option(1, "Stops after this many rounds with no gain. 0 never does.", limits=(0, MAX_ROUNDS))

    notation: str = NOTATIONS[0]
    opening: str = (
        "You are a photographer who is cropping pictures. $goal $notation\n"
        "Any examples come first, each followed by good crops of it."
    )
    """In this text and the next two, $goal, $notation and $count are filled in. Blank restores the default."""
    first_ask: str = "Give $count of this picture, best first."
    later_ask: str = (
        "Those are crops that you tried, with scores from an aesthetic model, where higher is better. "
        "Learn from them, and give $count of the picture to crop that would score higher still."
    )
    first_wins: bool = False
    """The first box proposed is the crop, whatever its score, as in the paper's ablations without refinement."""
    unseen: bool = False
    """Copies of the query are left out of the examples, as a benchmark needs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("notation", self.notation, NOTATIONS)
        for name in ("opening", "first_ask", "later_ask"):
            text = short_text(name, getattr(self, name))
            object.__setattr__(self, name, text or getattr(MethodOptions, name))

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> MethodOptions:
        """What is given overrides the preset."""
        given = cls.given_in(keywords)
        preset = cls(**given).preset
        return cls(**PRESETS[preset] | given)

    @property
    def vlm_ranks(self) -> bool:
        """No scorer can read an instruction, so with one the VLM's first proposal wins."""
        return self.first_wins or bool(self.instruction)

    def require_no_instruction(self) -> None:
        """For work that has no VLM."""
        if self.instruction:
            raise InputError("Only a VLM can follow an instruction. Add one, or clear the instruction.")


class KeylessKeywords(TypedDict, total=False):
    """`EngineOptions`, but for the engine's name."""

    library: FilePath | Library | None
    device: Device | None


class MethodKeywords(KeylessKeywords, total=False):
    """And `VLMOptions`, with the `MethodOptions` that crops and colour share."""

    vlm: str | VLM | None
    vlm_url: str | None
    vlm_model: str | None
    temperature: float | None
    seed: int
    instruction: str
    examples: int
    retrieval: str
    candidates: int
    rounds: int
    patience: int


class EngineKeywords(MethodKeywords, total=False):
    """And `Scoring`, with the preset."""

    preset: str
    scorer: str
    laion_weight: float
