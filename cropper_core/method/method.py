"""The method, ready to run: its settings, its examples and its VLM."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import InputError
from ..library.folder import Library, open_library
from ..scorers import Scoring
from ..scorers.encoders import load_encoder
from ..search.protocols import Proposer
from ..support.models import Models
from ..vlm.client import VLM, chosen_endpoint
from ..vlm.options import NO_VLM, VLMOptions
from .options import MethodKeywords, MethodOptions
from .prompts import Prompt
from .proposers import refiner
from .retrieval import Query, Retrieved, retrieve


@dataclass(frozen=True, eq=False)
class Method:
    models: Models
    vlm: VLM | None
    """With none, the examples' own boxes are carried over."""
    library: Library
    options: MethodOptions
    seed: int = 0
    """For random retrieval."""

    @classmethod
    def load(cls, models: Models, keywords: MethodKeywords) -> Method | None:
        """None if no VLM is named, and then none of the method's settings may be given."""
        vlm = keywords.get("vlm")
        if vlm is None and keywords.get("vlm_url") is None:
            _require_no_settings(keywords)
            return None
        choice = VLMOptions.of(keywords)
        if vlm == NO_VLM:
            vlm = None
        elif not isinstance(vlm, VLM):
            endpoint = chosen_endpoint(vlm, choice.vlm_url, choice.vlm_model)
            vlm = VLM(endpoint, models.device, choice.temperature, choice.seed)
        return cls(models, vlm, open_library(keywords.get("library")), MethodOptions.of(keywords), choice.seed)

    @property
    def in_flight(self) -> int:
        return self.vlm.endpoint.in_flight if self.vlm else 1

    def embed(self, pixels: torch.Tensor) -> NDArray[np.float32] | None:
        """None if no examples are wanted."""
        return load_encoder(self.models, self.library.encoder).embed([pixels])[0] if self.options.examples else None

    def proposer(self, query: Query, embedding: NDArray[np.float32] | None) -> Proposer:
        options, examples = self.options, tuple[Retrieved, ...]()
        if embedding is not None:
            examples = retrieve(
                self.library, embedding, query, options.examples, options.retrieval, self.seed, options.unseen
            )
        return refiner(Prompt(query, examples, options), self.vlm)


def settings_in(keywords: Mapping[str, object]) -> list[str]:
    """The names of the method's settings that are given."""
    return [name for group in (VLMOptions, MethodOptions, Scoring) for name in group.given_in(keywords)]


def _require_no_settings(keywords: Mapping[str, object]) -> None:
    if given := settings_in(keywords):
        raise InputError(f"{', '.join(given)} can be used only with a VLM. Name one with vlm, or give its URL.")
