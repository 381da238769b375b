"""The rounds of a search: propose, constrain, score, and again. A candidate is a row of numbers: a box, or an edit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..results import Candidates, Proposal, Round, unique_rows

OnRound = Callable[[Round], None]


class Space(Protocol):
    def project(self, candidates: Candidates, /) -> Candidates:
        """The allowed candidate nearest to each."""


AnySpace = TypeVar("AnySpace", bound=Space)
Judge = TypeVar("Judge")


@dataclass(frozen=True)
class Run(Generic[AnySpace, Judge]):
    space: AnySpace
    proposer: Callable[[AnySpace, Sequence[Round]], Proposal | Candidates | None]
    judge: Judge
    """What scores its candidates."""
    rounds: list[Round] = field(default_factory=list)
    earlier: list[Round] = field(default_factory=list)
    """Rounds that only served to settle the space."""

    def next_proposal(self) -> Proposal | None:
        proposed = self.proposer(self.space, self.rounds)
        return Proposal(proposed) if isinstance(proposed, np.ndarray) else proposed


def run_rounds(
    runs: Sequence[Run[AnySpace, Judge]],
    score_each: Callable[[Sequence[Judge], Sequence[Candidates]], Sequence[NDArray[np.float32]]],
    on_round: OnRound | None = None,
) -> None:
    """Until every proposer has stopped. The runs go in step, so that each round is scored as one batch."""
    while True:
        start = perf_counter()
        turns = [(run, proposal) for run in runs if (proposal := run.next_proposal())]
        if not turns:
            return
        runs = [run for run, _ in turns]
        allowed = [unique_rows(run.space.project(proposal.candidates)) for run, proposal in turns]
        scores = score_each([run.judge for run in runs], allowed)
        seconds = (perf_counter() - start) / len(turns)
        for (run, proposal), candidates, own in zip(turns, allowed, scores, strict=True):
            run.rounds.append(Round(proposal, candidates, own, seconds))
            if on_round:
                on_round(run.rounds[-1])
