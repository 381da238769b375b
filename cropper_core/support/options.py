"""Groups of options. Each option's default, limits and help are written once, for Python, the command and the nodes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

from ..errors import InputError

MAX_TEXT = 10_000

Group = TypeVar("Group", bound="Options")


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    kind: type
    """What the command reads it as, and which widget a node shows."""
    limits: tuple[float, float] | None = None
    choices: Collection[str] | None = None
    read: Callable[[Any], Any] | None = None
    """Turns what a user gives into the value that is kept, and refuses what it can't."""

    def checked(self, name: str, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        value = self.read(value) if self.read else value
        if self.limits:
            require_range(name, value, *self.limits, whole=self.kind is int)
        if self.choices is not None:
            require_choice(name, value, self.choices)
        return value


def option(
    default: Any,
    help: str,
    kind: type | None = None,
    *,
    limits: tuple[float, float] | None = None,
    choices: Collection[str] | None = None,
    read: Callable[[Any], Any] | None = None,
) -> Any:
    """A field of a group. `kind` is that of the default, or text. A field that has no `option` isn't shown to users."""
    kind = kind or (type(default) if isinstance(default, (int, float)) else str)
    described = Option(default, help, kind, limits, choices, read)
    return field(default=default, repr=kind in (bool, int, float, str), metadata={"option": described})


@dataclass(frozen=True, eq=False)
class Options:
    """The base of each group. A value is checked when it is made."""

    def __post_init__(self) -> None:
        for name, described in self.options().items():
            object.__setattr__(self, name, described.checked(name, getattr(self, name)))

    @classmethod
    @cache
    def options(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls) if "option" in each.metadata}

    @classmethod
    def given_in(cls, keywords: Mapping[str, object]) -> dict[str, Any]:
        """This group's share of `keywords`. None counts as not given."""
        return {name: keywords[name] for name in cls.options() if keywords.get(name) is not None}

    @classmethod
    def of(cls: type[Group], keywords: Mapping[str, object]) -> Group:
        return cls(**cls.given_in(keywords))


def require_known(function: str, keywords: Mapping[str, object], known: type) -> None:
    """Python itself doesn't hold `**options` to their TypedDict, `known`."""
    if unknown := keywords.keys() - known.__annotations__.keys():
        raise TypeError(f"{function}() has no option {', '.join(sorted(unknown))}")


def share_of(keywords: Mapping[str, object], known: type) -> dict[str, Any]:
    """Those of `keywords` that are given, and that the TypedDict `known` has."""
    return {name: value for name, value in keywords.items() if name in known.__annotations__ and value is not None}


def require_range(name: str, value: float, low: float, high: float, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= value <= high:
        kind = "whole number" if whole else "number"
        raise InputError(f"{name} must be a {kind} from {low} to {high}, not {value!r}.")


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(choices)}.")


def short_text(name: str, text: object) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT:
        raise InputError(f"{name} must be text of at most {MAX_TEXT} characters.")
    return text.strip()
