"""Which VLM is asked, and how."""

from __future__ import annotations

from dataclasses import dataclass

from ..support.options import Options, option

NO_VLM = "none"
MAX_SEED = 2**64 - 1


@dataclass(frozen=True)
class VLMOptions(Options):
    vlm: str | None = option(None, f"local, ollama, gemini, openai, one of your own endpoints, or {NO_VLM}.")
    vlm_url: str | None = option(None, "An OpenAI-compatible server, which is sent no key.")
    vlm_model: str | None = option(None, "In place of the endpoint's own model. Never a key.")
    temperature: float | None = option(None, "Otherwise the model's own. Some refuse any other.", float, limits=(0, 2))
    seed: int = option(0, "Replies are cached. Another seed asks afresh.", limits=(0, MAX_SEED))
