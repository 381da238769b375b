"""What refining crops and refining colour share: when to stop, and what becomes of a round that fails."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic

import numpy as np

from ..errors import VLMError
from ..results import Candidates, Proposal, Round, Usage, ranking
from ..search.rounds import AnySpace
from ..vlm.client import VLM, BadReply
from ..vlm.messages import Request
from .options import MethodOptions


class Refiner(ABC, Generic[AnySpace]):
    """A proposer that keeps no state but the rounds, so a search can be taken up again later."""

    def __init__(self, options: MethodOptions) -> None:
        self.options = options

    def __call__(self, space: AnySpace, rounds: Sequence[Round]) -> Proposal | None:
        failed = bool(rounds and rounds[-1].proposal.failure)
        if failed or len(rounds) > self.options.rounds or self._has_settled(rounds):
            return None
        return self.propose(space, rounds)

    def _has_settled(self, rounds: Sequence[Round]) -> bool:
        patience = self.options.patience
        if not 0 < patience < len(rounds):
            return False
        best_now, best_then = (ranking(some)[0][0] for some in (rounds, rounds[:-patience]))
        return self.same(best_now, best_then)

    @abstractmethod
    def same(self, first: Candidates, second: Candidates) -> bool: ...

    @abstractmethod
    def propose(self, space: AnySpace, rounds: Sequence[Round]) -> Proposal: ...

    def ask(
        self, vlm: VLM, request: Request, read: Callable[[str], Candidates], count: int, rounds: Sequence[Round]
    ) -> Proposal:
        """A failure ends the search, and raises only if there is no earlier round to fall back on."""
        try:
            answer = vlm.ask(request, read, count)
        except VLMError as error:
            if not rounds:
                raise
            reply, usage = (error.text, error.usage) if isinstance(error, BadReply) else ("", Usage())
            failure = f"Round {len(rounds)} failed, so this is the best of the rounds before it. {error}"
            return Proposal(np.array(rounds[0].candidates[:0]), self.options.vlm_ranks, reply, usage, failure)
        return Proposal(answer.found, self.options.vlm_ranks, answer.text, answer.usage)
