"""Ollama, through its own API: only that one can set the context and forbid truncation."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import requests

from ..errors import VLMError
from .endpoints import Endpoint
from .limits import limit_size
from .messages import Backend, Part, Refusal, Reply, Request

DEFAULT_URL = "http://127.0.0.1:11434"

# Earlier versions ignore `truncate` and `shift`.
_OLDEST = (0, 12, 6)

# From 0.30, Ollama enlarges each of Qwen's images to 1,024 tokens, and then rounds both its sides up.
_IMAGE_TOKENS = 1150
# Each digit of a box is a token of its own.
_BYTES_PER_TOKEN = 1.5
_CAPTION_TOKENS, _ASK_TOKENS = 80, 400
# Ollama reloads the model whenever the context changes, so similar requests must come to the same size.
_LEAST_CONTEXT, _CONTEXT_STEP = 16384, 4096


class _Overflow(Exception):
    def __init__(self, detail: str) -> None:
        counted = re.search(r"request \((\d{1,7}) tokens\)", detail)
        self.prompt_tokens = int(counted[1]) if counted else 0


class Ollama:
    def __init__(self, endpoint: Endpoint, temperature: float | None) -> None:
        self._endpoint = replace(endpoint, url=(endpoint.url or DEFAULT_URL).removesuffix("/v1"))
        self._temperature, self._checked = temperature, False
        self._largest_context = _LEAST_CONTEXT

    def send(self, request: Request) -> Reply:
        if not self._checked:
            self._check()
        return self._fitted(request, _longest_round_tokens(request))

    def _fitted(self, request: Request, prompt_tokens: int) -> Reply:
        endpoint, context = self._endpoint, self._context_for(prompt_tokens)
        try:
            return self._chat(request, context)
        except _Overflow as overflow:
            # Some models spend more on an image than we reckon, and then so will the later rounds.
            needed = ceil(overflow.prompt_tokens * _longest_round_tokens(request) / _tokens(request.parts))
        if self._context_for(needed) > context:
            return self._fitted(request, needed)
        remedy = "Use fewer examples or candidates, or set its context in endpoints.ini."
        if endpoint.context:
            remedy = f"{endpoint.how_to_raise('context')}, or remove that setting, or use fewer examples."
        raise VLMError(
            f"The prompt doesn't fit the {context} tokens of context that Ollama has for {endpoint.model}, "
            f"or the model's own limit. {remedy}"
        )

    def _context_for(self, prompt_tokens: int) -> int:
        """The user's own setting or, failing that, a size that only grows."""
        steps = ceil((prompt_tokens + self._endpoint.max_tokens) / _CONTEXT_STEP)
        self._largest_context = max(self._largest_context, steps * _CONTEXT_STEP)
        return self._endpoint.context or self._largest_context

    def _chat(self, request: Request, context: int) -> Reply:
        endpoint = self._endpoint
        options: dict[str, float] = {"num_ctx": context, "num_predict": endpoint.max_tokens}
        if self._temperature is not None:
            options["temperature"] = self._temperature
        body: dict[str, Any] = {"model": endpoint.model, "messages": _messages(request), "options": options}
        body |= {"stream": False, "think": False, "truncate": False, "shift": False}
        answer = self._call("chat", body | ({"format": request.schema} if request.schema else {}))
        return Reply(
            str((answer.get("message") or {}).get("content") or ""),
            answer.get("prompt_eval_count") or 0,
            answer.get("eval_count") or 0,
            cut_off=answer.get("done_reason") == "length" or not answer.get("done", True),
        )

    def _check(self) -> None:
        version = str(self._call("version").get("version"))
        model = self._endpoint.model
        if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
            raise VLMError("Ollama {} cuts long prompts in silence. Update it to {}.{}.{}.".format(version, *_OLDEST))
        if "vision" not in self._call("show", {"model": model}).get("capabilities", ["vision"]):
            raise VLMError(f"Ollama's {model} can't see images. Choose a vision model.")
        self._checked = True

    def _call(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        endpoint, key = self._endpoint, self._endpoint.key()
        try:
            with requests.Session() as session:
                session.trust_env = not endpoint.on_this_machine
                response = session.request(
                    "POST" if body else "GET",
                    f"{endpoint.url}/api/{path}",
                    json=body,
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    timeout=endpoint.timeout,
                    allow_redirects=False,
                    hooks={"response": limit_size},
                )
        except requests.ReadTimeout:
            raise TimeoutError from None
        except requests.RequestException:
            raise Refusal(None, f"no Ollama answers at {endpoint.url}") from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {"error": response.text}
        if response.status_code == 200 and "error" not in answer:
            return answer
        detail = str(answer.get("error", ""))
        if re.search(r"exceeds? .*context|longer than the context", detail):
            raise _Overflow(detail)
        if response.status_code == 404 and path != "version":
            raise VLMError(f"Ollama has no model {endpoint.model!r}. Get it with `ollama pull`, or name another.")
        raise Refusal(response.status_code, detail, response.headers.get("Retry-After"))


def _tokens(parts: Sequence[Part]) -> int:
    images = sum(isinstance(part, bytes) for part in parts)
    text = "".join(part for part in parts if isinstance(part, str))
    return images * _IMAGE_TOKENS + ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


def _longest_round_tokens(request: Request) -> int:
    later = request.most_tried * (_IMAGE_TOKENS + _CAPTION_TOKENS) + _ASK_TOKENS
    return _tokens(request.prefix) + max(_tokens(request.rest), later)


def _messages(request: Request) -> list[dict[str, Any]]:
    """Ollama puts a message's images before its text, so each image starts a message, to keep the order."""
    messages: list[dict[str, Any]] = []
    for part in request.parts:
        if isinstance(part, bytes):
            messages.append({"role": "user", "content": "", "images": [b64encode(part).decode()]})
        elif messages:
            messages[-1]["content"] += part
        else:
            messages.append({"role": "user", "content": part})
    return messages


def connect(endpoint: Endpoint, temperature: float | None, device: object) -> Backend:
    return Ollama(endpoint, temperature)
