"""What goes to a back end and what comes back."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol, TypeAlias

from PIL import Image

from ..imaging.reading import encoded
from .declining import declines

Part: TypeAlias = str | bytes
"""Text, or a JPEG."""

Choose: TypeAlias = Callable[[str, Sequence[str], str], str]
"""From the reply so far, the texts that may come next and the fixed text after them, to the model's pick."""


class Form(Protocol):
    """The shape that a reply should have."""

    @property
    def noun(self) -> str:
        """What a reply lists, for errors."""

    @property
    def schema(self) -> dict[str, Any] | None:
        """For servers that can hold a reply to a JSON schema."""

    def fill(self, choose: Choose) -> str:
        """A valid reply, for models whose every token we pick."""


@dataclass(frozen=True, repr=False)
class Request:
    """One turn from the user."""

    prefix: tuple[Part, ...]
    """The same in each call about one image, so that caches of the prompt hit."""
    rest: tuple[Part, ...]
    form: Form
    seed: int = 0
    with_schema: bool = True
    most_tried: int = 0
    """The most pictures that `rest` holds in any round, so that a server can make room for them once."""

    @property
    def schema(self) -> dict[str, Any] | None:
        return self.form.schema if self.with_schema else None

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.prefix + self.rest


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False
    blocked: str = ""
    """The server's reason, if it held the reply back."""


class Refusal(Exception):
    """An error from a server, in one shape for every SDK."""

    def __init__(self, status: int | None, detail: str, retry_after: str | None = None, final: bool = False) -> None:
        """`status` is None if no answer came. `final` marks an error that waiting won't cure, whatever its status."""
        super().__init__(detail)
        self.status, self.retry_after, self.final = status, retry_after, final


class Backend(Protocol):
    def send(self, request: Request) -> Reply:
        """One attempt. It raises `Refusal`, `TimeoutError` or a `CropperError`."""


def without_reasoning(reply: str) -> str:
    """In lower case."""
    text = re.split(r"</think>|</thinking>|</thought>|\[/think\]", reply.lower())[-1]
    return re.split(r"<think>|<thinking>|<thought>|\[think\]", text)[0]


def answer_in(reply: str, key: str) -> str:
    """`without_reasoning`, less whatever it quotes before its last JSON list under `key`. A refusal has none."""
    text = without_reasoning(reply)
    if declines(text):
        return ""
    starts = [match.start() for match in re.finditer(rf'"{key}"\s{{0,9}}:\s{{0,9}}\[(?!\.\.\.)', text)]
    return text[starts[-1] :] if starts else text


def jpeg(picture: Image.Image) -> bytes:
    return encoded(picture, "JPEG", quality=85)


def joined(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Texts that follow each other become one part."""
    result: list[Part] = []
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
        same = list(run)
        result += ["".join(map(str, same))] if is_text else same
    return tuple(result)


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema as OpenAI's strict mode wants it."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
