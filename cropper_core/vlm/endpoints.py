"""The places that images may be sent to, each with its own key. Only the user's own set-up adds to them."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError, VLMError
from ..support.storage import home
from ..support.text_files import NotUnicode, read_text
from .sections import BEFORE_ANY_NAME, Section, sections_in


class Defaults(NamedTuple):
    model: str = ""
    key_variables: tuple[str, ...] = ()
    timeout: float = 120
    in_flight: int = 4
    max_tokens: int = 16384
    """Hosted models spend most of these on reasoning."""


class BackendKind(NamedTuple):
    module: str
    """Of this package. Its `connect` gives an object with one method, `send`."""
    defaults: Defaults
    in_process: bool = False
    """It holds weights that a host may manage, and isn't tried again."""


BACKENDS = {
    "gemini": BackendKind("gemini", Defaults("gemini-4-hydrogen", ("GOOGLE_API_KEY", "GEMINI_API_KEY"))),
    "vertex": BackendKind("gemini", Defaults("gemini-4-hydrogen")),
    "openai": BackendKind("openai_chat", Defaults("gpt-6.2-sol", ("OPENAI_API_KEY",))),
    "compatible": BackendKind("openai_chat", Defaults(timeout=300, in_flight=2, max_tokens=1024)),
    "ollama": BackendKind("ollama", Defaults("qwen3-vl:4b-instruct", timeout=300, in_flight=1, max_tokens=1024)),
    "transformers": BackendKind("local", Defaults("Qwen/Qwen3-VL-4B-Instruct", in_flight=1), in_process=True),
}
BUILT_IN = {"local": "transformers", "ollama": "ollama", "gemini": "gemini", "openai": "openai"}
"""Endpoints that need no entry in the file, with their back ends."""

UNNAMED = "server"
"""The name of an endpoint that is only a URL."""

# The SDKs' own variables. They go with the SDKs' own key variables, and with no other key.
_URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#@]*)?")
_NUMBERS = {"timeout": (0.1, 86400), "in_flight": (1, 64), "max_tokens": (1, 10**6), "context": (256, 10**7)}
_TEXTS = ("backend", "url", "model", "key", "key_variable", "project", "location")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Families that are trained to give boxes from 0 to 1000, whatever the picture's size.
_THOUSANDTHS_MODELS = re.compile(r"gemini|qwen-?(?:2-?vl|3)", re.IGNORECASE)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Endpoint:
    name: str
    backend: str
    model: str
    timeout: float
    in_flight: int
    max_tokens: int
    context: int | None = None
    """The tokens that Ollama makes room for. None sizes it from the request."""
    url: str | None = None
    """None is the back end's own service."""
    project: str | None = None
    location: str = "global"
    key_variables: tuple[str, ...] = field(default=(), repr=False)
    stored_key: str = field(default="", repr=False)

    @classmethod
    def make(cls, name: str, backend: str, **settings: Any) -> Endpoint:
        if backend not in BACKENDS:
            raise VLMError(f"The endpoint {name!r} needs a backend from: {', '.join(BACKENDS)}.")
        url = settings.get("url")
        sdk_url = os.environ.get(_URL_VARIABLES.get(backend, ""))
        has_own_key = "stored_key" in settings or "key_variables" in settings
        if url is not None:
            # A password or a key in the URL would show in every error, so this one doesn't repeat it.
            if not _URL.fullmatch(url):
                raise VLMError(f"The URL of {name!r} must look like http://localhost:8000/v1, with no password or ?.")
            # The service's own key must not follow a URL to another host.
            settings = {"key_variables": (), **settings, "url": url.rstrip("/")}
        elif backend == "compatible":
            raise VLMError(f"The endpoint {name!r} needs a url.")
        elif sdk_url and not has_own_key:
            settings |= {"url": sdk_url.rstrip("/")} if _URL.fullmatch(sdk_url) else {"key_variables": ()}
        if backend == "vertex" and not settings.get("project"):
            raise VLMError(f"The endpoint {name!r} needs a project.")
        return cls(name, backend, **BACKENDS[backend].defaults._asdict() | settings)

    @property
    def on_this_machine(self) -> bool:
        return urlsplit(self.url or "").hostname in _LOOPBACK

    @property
    def may_answer_in_pixels(self) -> bool:
        return not _THOUSANDTHS_MODELS.search(re.split(r"[/\\]", self.model.rstrip("/\\"))[-1])

    @property
    def written_key(self) -> str:
        return self.stored_key or next(filter(None, map(os.environ.get, self.key_variables)), "")

    def how_to_raise(self, setting: str) -> str:
        start = "Make it an endpoint, and raise" if self.name == UNNAMED else "Raise"
        return f"{start} its {setting} ({getattr(self, setting):g}) in {endpoints_file()}"

    def key(self) -> str:
        """Empty if the endpoint needs none."""
        key = self.written_key.strip(" \t\r\n\"'")
        if not key and (self.key_variables or self.backend in ("gemini", "openai")):
            # The file's key_variable isn't quoted, since a key may have been pasted there.
            usual = self.key_variables and self.key_variables == BACKENDS[self.backend].defaults.key_variables
            remedy = f"Set {self.key_variables[-1]} and restart, or give" if usual else "Give"
            raise VLMError(
                f"The endpoint {self.name!r} has no key. {remedy} it a key in {endpoints_file()}, "
                "or a key_variable that is set."
            )
        # An HTTP library would refuse it with a message that quotes it.
        if not re.fullmatch(r"[!-~]*", key):
            raise VLMError(f"The key of {self.name!r} holds a space or a character that no key has. Copy it again.")
        return key


def endpoints_file() -> Path:
    return home() / "endpoints.ini"


class Endpoints(Mapping[str, Endpoint]):
    """Endpoints by name. One whose section is at fault is listed too, and looking it up raises its `VLMError`."""

    def __init__(self, sections: Mapping[str, Section]) -> None:
        self._sections = {name: Section() for name in BUILT_IN} | dict(sections)
        stray = self._sections.pop(BEFORE_ANY_NAME, Section()).slip
        self.stray = stray and f"In {endpoints_file()}, {stray}, so it isn't used."
        """A sentence about lines that belong to no endpoint, if there are any."""

    def __getitem__(self, name: str) -> Endpoint:
        section = self._sections[name]
        if section.slip:
            raise VLMError(f"[{name}] in {endpoints_file()} can't be used: {section.slip}.")
        return _endpoint(name, {"backend": BUILT_IN.get(name, "compatible")} | section.settings)

    def __contains__(self, name: object) -> bool:
        return name in self._sections

    def __iter__(self) -> Iterator[str]:
        return iter(self._sections)

    def __len__(self) -> int:
        return len(self._sections)


def endpoints() -> Endpoints:
    """The built-in endpoints and the user's own."""
    path = endpoints_file()
    try:
        return Endpoints(sections_in(_stored_text(path), BUILT_IN) if os.path.exists(path) else {})
    except InputError as error:
        # The file may point a built-in name elsewhere, so not even those can be used without it.
        raise VLMError(str(error)) from None


def _stored_text(path: Path) -> str:
    try:
        return read_text(path)
    except NotUnicode:
        # The file's format allows this one code page too.
        return path.read_text("cp1252", errors="replace")


def find_endpoint(name: str) -> Endpoint:
    known = endpoints()
    if name not in known:
        remedy = f"Choose from {', '.join(known)}, or add it to {endpoints_file()}. {known.stray}"
        raise VLMError(f"No endpoint named {name!r} is set up. {remedy.strip()}")
    if known.stray:
        logger.warning("Cropper: %s", known.stray)
    return known[name]


def _endpoint(name: str, written: dict[str, str]) -> Endpoint:
    place = f"[{name}] in {endpoints_file()}"
    settings = dict[str, Any](written)
    if settings.keys() - {*_TEXTS, *_NUMBERS}:
        raise VLMError(f"{place} has an unknown setting. The settings are {', '.join([*_TEXTS, *_NUMBERS])}.")
    for setting in settings.keys() & _NUMBERS.keys():
        low, high = _NUMBERS[setting]
        text = written[setting]
        if not (re.fullmatch(r"\d{1,9}(\.\d{1,2})?", text) and low <= float(text) <= high):
            raise VLMError(f"{setting} of {place} must be a number from {low} to {high}.")
        settings[setting] = type(low)(float(text))
    if "key" in settings:
        settings["stored_key"] = settings.pop("key")
    if "key_variable" in settings:
        settings["key_variables"] = (settings.pop("key_variable"),)
    return Endpoint.make(name, settings.pop("backend").lower(), **settings)
