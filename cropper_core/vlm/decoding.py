"""Feeds a transformers model piece by piece, and constrains what it writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from inspect import signature
from typing import Any

import torch

from ..errors import VLMError


class Transcript:
    """What a model has read so far: its KV cache, and its logits for the next token."""

    logits: torch.Tensor

    def __init__(self, model: Any) -> None:
        self._model, self._cache = model, None
        self.length = self._position = 0
        # transformers renamed this in 5.x.
        self._cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"

    def fork(self) -> Transcript:
        twin = copy(self)
        twin._cache = deepcopy(self._cache)
        return twin

    def read(self, inputs: Mapping[str, torch.Tensor]) -> None:
        """`inputs` are a processor's output for the next piece of one sequence."""
        given = {name: value.to(self._model.device) for name, value in inputs.items() if name != "attention_mask"}
        positions = self._position + self._own_positions(given)
        self.length += positions.shape[-1]
        self._position = int(positions.max()) + 1
        limit = getattr(self._model.config.get_text_config(), "max_position_embeddings", self._position)
        if self._position > limit:
            raise VLMError(f"The prompt is longer than the local VLM's {limit} tokens. Use fewer examples.")
        output = self._model(
            **given, **{self._cache_name: self._cache}, position_ids=positions, use_cache=True, logits_to_keep=1
        )
        self._cache = output[self._cache_name]
        self.logits = output.logits[0, -1]

    def _own_positions(self, given: Mapping[str, torch.Tensor]) -> torch.Tensor:
        """Qwen's models place image tokens on a grid, and work that out themselves only with an empty cache."""
        ids = given["input_ids"]
        on_grid = getattr(self._model.base_model, "get_rope_index", None)
        if on_grid and "pixel_values" in given:
            return on_grid(**{name: given[name] for name in signature(on_grid).parameters if name in given})[0]
        in_line = torch.arange(ids.shape[1], device=ids.device)[None]
        return in_line.expand(3, 1, -1) if on_grid else in_line


class ConstrainedDecoder:
    """Samples only among tokens that lead to an allowed text. Fixed text is read in one pass, not generated."""

    def __init__(self, transcript: Transcript, tokenizer: Any, temperature: float, seed: int) -> None:
        self._transcript = transcript
        self._tokenizer = tokenizer
        self._temperature = temperature
        self._random = torch.Generator().manual_seed(seed)
        self._written = ""
        self._unread = list[int]()

    def choose(self, so_far: str, options: Sequence[str], following: str) -> str:
        fixed, ending, *spellings = self._tokenizer(
            [so_far[len(self._written) :], following, *options], add_special_tokens=False
        )["input_ids"]
        self._unread += fixed
        # The token after an option is part of its path: that is how "12" competes with "125".
        paths = {option: [*tokens, ending[0]] for option, tokens in zip(options, spellings, strict=True)}
        depth = 0
        while len(paths) > 1:
            token = self._pick(sorted({path[depth] for path in paths.values()}))
            paths = {option: path for option, path in paths.items() if path[depth] == token}
            if len(paths) > 1:
                self._unread.append(token)
                depth += 1
        [(option, path)] = paths.items()
        self._unread += path[depth:-1]
        self._written = so_far + option
        return option

    def _pick(self, allowed: list[int]) -> int:
        if len(allowed) == 1:
            return allowed[0]
        if self._unread:
            self._transcript.read({"input_ids": torch.tensor([self._unread])})
            self._unread = []
        logits = self._transcript.logits[allowed].float().cpu()
        if not logits.isfinite().all():
            raise VLMError("The local VLM's numbers overflowed. It needs a GPU with bfloat16, or the CPU.")
        chances = (logits / max(self._temperature, 1e-4)).softmax(dim=0)
        return allowed[int(torch.multinomial(chances, 1, generator=self._random))]
