"""One model at one endpoint, with what all back ends share: the cache, retries and the checks on a reply."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib import import_module
from threading import Lock
from typing import Generic, TypeVar

import torch

from ..errors import InputError, ReplyError, RequestError, VLMError
from ..results import Usage
from . import cache
from .declining import declines
from .endpoints import BACKENDS, UNNAMED, Endpoint, endpoints_file, find_endpoint
from .messages import Backend, Refusal, Reply, Request, without_reasoning
from .options import VLMOptions
from .retries import persist, without_key

MAX_REPLY_CHARACTERS = 100_000
LOCAL_MODELS = (
    "Qwen/Qwen3-VL-2B-Instruct",
    "Qwen/Qwen3-VL-4B-Instruct",
    "Qwen/Qwen3-VL-8B-Instruct",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
)
"""What a workflow may load in-process without the user's having set it up."""

_QUOTED = 200
_ABOUT_SCHEMAS = re.compile("response.?format|schema|json", re.IGNORECASE)
_STARTS_WITH_ANSWER = re.compile(r"\s*(```\w*\s*)?[(\[{](?!think)", re.IGNORECASE)

Found = TypeVar("Found", bound=Sized)


@dataclass(frozen=True)
class Answer(Generic[Found]):
    found: Found
    text: str
    usage: Usage


class BadReply(ReplyError):
    """Holds what the reply cost, since it was paid for all the same."""

    text = ""
    usage = Usage()


class VLM:
    def __init__(
        self, endpoint: Endpoint, device: torch.device, temperature: float | None = None, seed: int = 0
    ) -> None:
        """Nothing is loaded or contacted until the first question that the cache can't answer."""
        VLMOptions(temperature=temperature, seed=seed)
        if not endpoint.model:
            raise VLMError(f"The VLM {endpoint.name!r} needs a model's name.")
        endpoint.key()
        self.endpoint = endpoint
        self.device = device
        self.temperature = temperature
        self.seed = seed
        self._backend: Backend | None = None
        self._connecting, self._counting = Lock(), Lock()
        self._takes_schema = True
        self.usage = Usage()
        """All that this object has asked."""
        self.waiting = ""
        """A sentence while a call waits to be tried again, for a host to show. Otherwise empty."""
        self._waits: list[str] = []
        self.failures: dict[str, RequestError] | None = None
        """Set this to a dict, and a request that failed fails again without being sent, as comparisons need."""

    def __repr__(self) -> str:
        return f"VLM({self.endpoint.name!r}, {self.endpoint.model!r})"

    @property
    def in_process(self) -> bool:
        return BACKENDS[self.endpoint.backend].in_process

    def backend(self) -> Backend:
        with self._connecting:
            if self._backend is None:
                try:
                    module = import_module(f".{BACKENDS[self.endpoint.backend].module}", __package__)
                except ImportError as error:
                    raise VLMError(
                        f"{self} lacks a package ({error}). `cropper doctor` says what to install."
                    ) from error
                self._backend = module.connect(self.endpoint, self.temperature, self.device)
            return self._backend

    def ask(self, request: Request, read: Callable[[str], Found], wanted: int = 1) -> Answer[Found]:
        """What `read` finds in the reply. One that was cut off counts only if it opens with all `wanted`."""
        key = self._key(request)
        text = cache.recall(key)
        if text is not None and len(found := read(text)):
            return Answer(found, text, self._counted(Usage(cached_replies=1)))
        if self.failures and key in self.failures:
            raise self.failures[key]
        backend = self.backend()
        request = replace(request, seed=int(key[:12], 16))

        def attempt() -> Answer[Found]:
            # One step, so that a reply which comes after its job was abandoned is cached all the same.
            return self._accepted(key, request, self._sent(backend, request), read, wanted)

        try:
            return attempt() if self.in_process else persist(self.endpoint, attempt, self._announced)
        except RequestError as error:
            if self.failures is not None:
                self.failures[key] = error
            raise

    @contextmanager
    def _announced(self, wait: str) -> Iterator[None]:
        """Several images may wait at once, and `waiting` is empty only when none does."""
        with self._counting:
            self._waits.append(wait)
            self.waiting = wait
        try:
            yield
        finally:
            with self._counting:
                self._waits.remove(wait)
                self.waiting = self._waits[-1] if self._waits else ""

    def _sent(self, backend: Backend, request: Request) -> Reply:
        """Some servers and models refuse a schema, and are then asked without one."""
        if self._takes_schema and request.schema:
            try:
                return backend.send(request)
            except Refusal as refusal:
                if refusal.status not in (400, 422) or not _ABOUT_SCHEMAS.search(str(refusal)):
                    raise
            self._takes_schema = False
        return backend.send(replace(request, with_schema=False))

    def _counted(self, usage: Usage) -> Usage:
        with self._counting:
            self.usage += usage
        return usage

    def _accepted(
        self, key: str, request: Request, reply: Reply, read: Callable[[str], Found], wanted: int
    ) -> Answer[Found]:
        reply = replace(
            reply, text=without_key(reply.text, self.endpoint), blocked=without_key(reply.blocked, self.endpoint)
        )
        images = sum(isinstance(part, bytes) for part in request.parts)
        usage = self._counted(Usage(1, images, reply.input_tokens, reply.output_tokens))
        text = reply.text[:MAX_REPLY_CHARACTERS]
        found = read(text)
        if problem := self._problem(reply, len(found), wanted, request.form.noun):
            error = BadReply(f"The VLM {self.endpoint.name!r} ({self.endpoint.model}) {problem}")
            error.text, error.usage = text, usage
            raise error
        cache.remember(key, text)
        return Answer(found, text, usage)

    def _problem(self, reply: Reply, found: int, wanted: int, noun: str) -> str:
        if reply.blocked:
            return f"blocked the request ({reply.blocked[:_QUOTED]}). Try another model, such as a local one."
        if len(reply.text) > MAX_REPLY_CHARACTERS:
            return f"gave a reply of over {MAX_REPLY_CHARACTERS} characters, which isn't read."
        # Reasoning that was cut off quotes the examples, which are no answer.
        if reply.cut_off and not (found >= wanted and _STARTS_WITH_ANSWER.match(reply.text)):
            return (
                f"was cut off before it finished. {self.endpoint.how_to_raise('max_tokens')}, "
                "or its server's context, or use a model that reasons less."
            )
        if not reply.text.strip():
            return "gave an empty reply. Run again, or try another model."
        if declines(without_reasoning(reply.text)):
            return f"declined, and gave no usable {noun}: {reply.text[:_QUOTED]!r}. Try another model."
        if not found:
            return f"gave a reply with no usable {noun}: {reply.text[:_QUOTED]!r}. Run again, or try a larger model."
        return ""

    def _key(self, request: Request) -> str:
        endpoint = self.endpoint
        asked = endpoint.backend, endpoint.url, endpoint.model, self.temperature, self.seed, request.seed
        return sha256(repr((asked, request.form.schema, request.parts)).encode(errors="replace")).hexdigest()


def chosen_endpoint(name: str | None, url: str | None = None, model: str | None = None) -> Endpoint:
    """For the user's own arguments. A URL is an OpenAI-compatible server, and is sent no key."""
    if (name is None) == (url is None):
        raise InputError("Give either the name of a VLM's endpoint, or its URL.")
    endpoint = Endpoint.make(UNNAMED, "compatible", url=url) if name is None else find_endpoint(name)
    return _with_model(endpoint, model)


def _with_model(endpoint: Endpoint, model: str | None) -> Endpoint:
    return replace(endpoint, model=(model or "").strip() or endpoint.model)


def workflow_endpoint(name: str, model: str) -> Endpoint:
    """For a workflow, which may be a stranger's. Its model name must not reach a file or another host."""
    own = find_endpoint(name)
    endpoint = _with_model(own, model)
    remedy = f"To use it, set it as an endpoint's model in {endpoints_file()}."
    if endpoint.model == own.model:
        return endpoint
    if own.backend == "transformers" and endpoint.model not in LOCAL_MODELS:
        raise VLMError(f"A workflow can load only {', '.join(LOCAL_MODELS)}, not {endpoint.model!r}. {remedy}")
    if own.backend in ("ollama", "compatible") and endpoint.model.lower().rstrip().endswith("cloud"):
        raise VLMError(f"Ollama would pass your images on to its cloud for {endpoint.model!r}. {remedy}")
    return endpoint
