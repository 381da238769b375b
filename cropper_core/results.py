"""What a search returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .geometry import Box, Edges, Size

Candidates = NDArray[Any]
"""A row for each: a box's edges in pixels, or a colour edit's steps."""

DOUBTFUL = 0.5
"""A crop with this much doubt or more is worth a look."""


@dataclass(frozen=True)
class Crop:
    box: Box
    score: float
    """What `score` gives this box. Higher is better, among crops of one image."""
    source_size: Size
    """The size of the upright image that `box` is measured in."""
    output_size: Size | None = None
    """The exact size that was asked for, which `apply_crop` resizes to."""
    subject_cut: bool = False
    """True if the subject couldn't fit, and only its most important part was kept."""
    notes: tuple[str, ...] = ()
    """Each way in which the crop gives less than was asked for, as a sentence."""
    cues: dict[str, float] = field(default_factory=dict, hash=False)
    """The parts of the score, by name, if the scorer has any."""
    doubt: float = 0.0
    """From 0 to 1: how likely it is to be a blunder. At 0.5 or over it is worth a look, and `notes` says why."""
    canvas: Box | None = None
    """If the picture is padded: the whole frame, in the source's pixels. It holds `box` and reaches past the image."""
    pad: str = "none"
    """What fills the canvas outside `box`: "blur", "colour" or "outpaint"."""

    @property
    def frame(self) -> Box:
        """All that the output shows."""
        return self.canvas or self.box


@dataclass(frozen=True)
class Usage:
    """What was asked of a VLM. Cached replies are free, and in none of the other counts. Tokens are the server's."""

    calls: int = 0
    images: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_replies: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, earlier: Usage) -> Usage:
        return Usage(*(now - then for now, then in zip(astuple(self), astuple(earlier), strict=True)))

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __str__(self) -> str:
        cost = f", images sent: {self.images}, tokens in: {self.input_tokens}, out: {self.output_tokens}"
        free = f" Free replies from the cache: {self.cached_replies}."
        return f"New VLM calls: {self.calls}{cost * bool(self.calls)}.{free * bool(self.cached_replies)}"


@dataclass(frozen=True, eq=False)
class Proposal:
    """Candidates, and how they came about."""

    candidates: Candidates
    ranked: bool = False
    """If so, the proposer's order chooses the crop, and scores are only advice."""
    reply: str | None = None
    """The VLM's words, if one was asked."""
    usage: Usage = field(default_factory=Usage)
    failure: str = ""
    """Why there are no candidates. The search ends here, and keeps its earlier rounds."""
    note: str = ""
    """A compromise that the proposer made."""


@dataclass(frozen=True, eq=False)
class Round:
    """One turn of the loop."""

    proposal: Proposal
    candidates: Candidates
    """What the constraints made of those proposed, less repeats."""
    scores: NDArray[np.float32]
    seconds: float

    @property
    def proposed(self) -> Edges:
        return self.proposal.candidates

    @property
    def boxes(self) -> Edges:
        """A crop search's candidates."""
        return self.candidates


class Crops(list[Crop]):
    """Distinct crops of one image, best first, with the rounds that found them in `trace`."""

    def __init__(self, crops: Iterable[Crop] = (), trace: Sequence[Round] = (), notes: Sequence[str] = ()) -> None:
        super().__init__(crops)
        self.trace, self._notes = tuple(trace), tuple(notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """The best crop's or, for a picture that was skipped, why."""
        return self[0].notes if self else self._notes

    @property
    def usage(self) -> Usage:
        return sum((turn.proposal.usage for turn in self.trace), Usage())


def pool(rounds: Sequence[Round]) -> tuple[Candidates, NDArray[np.float32]]:
    """All the candidates of `rounds`, and their scores."""
    return np.concatenate([turn.candidates for turn in rounds]), np.concatenate([turn.scores for turn in rounds])


def ranking(rounds: Sequence[Round]) -> tuple[Candidates, NDArray[np.float32]]:
    """As `pool`, best first: by score or, where the proposer ranks, by its latest word."""
    if rounds[0].proposal.ranked:
        return pool(rounds[::-1])
    candidates, scores = pool(rounds)
    order = np.argsort(-scores, kind="stable")
    return candidates[order], scores[order]


def top_candidates(rounds: Sequence[Round], count: int) -> tuple[Candidates, NDArray[np.float32]]:
    """The first `count` of `ranking`, less repeats."""
    candidates, scores = ranking(rounds)
    first = np.sort(np.unique(candidates, axis=0, return_index=True)[1])[:count]
    return candidates[first], scores[first]


def unique_rows(candidates: Candidates) -> Candidates:
    """Keeps the proposer's order, which settles ties, and is several times faster than np.unique on rows."""
    width = candidates.shape[1]
    rows = np.ascontiguousarray(candidates).view(f"V{width * candidates.itemsize}").ravel().tolist()
    return np.frombuffer(bytearray().join(dict.fromkeys(rows)), candidates.dtype).reshape(-1, width)
