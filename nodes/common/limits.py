"""Builds `Constraints` from a node's inputs, and combines them with those on a link."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from math import isclose
from typing import Any

import torch

from ...cropper_core.constraints.parsing import FREE, parse_format, parse_ratio
from ...cropper_core.constraints.value import Constraints
from ...cropper_core.errors import ConstraintError, InputError
from .pairing import paired

CUSTOM = "custom"

_SHAPE_FIELDS = ("ratio", "size")


def chosen_formats(ratios: Sequence[str], custom_ratios: Sequence[str]) -> list[str]:
    return [_chosen_format(*pair) for pair in paired(ratio=ratios, custom_ratio=custom_ratios)]


def _chosen_format(ratio: str, typed: str) -> str:
    """What is typed always counts, so another ratio beside it must agree with it."""
    if not typed.strip():
        if ratio == CUSTOM:
            raise InputError("ratio is custom, but custom_ratio is empty. Type a ratio such as 7:5.")
        return ratio
    if ratio not in (CUSTOM, FREE) and not _has_ratio(typed, parse_ratio(ratio)):
        raise ConstraintError(
            f"ratio is {ratio}, but custom_ratio is {typed.strip()}. Set ratio to custom, or clear custom_ratio."
        )
    return typed


def _has_ratio(typed: str, ratio: float) -> bool:
    typed_ratio, size = parse_format(typed)
    try:
        Constraints(ratio, size)
    except ConstraintError:
        return False
    return size is not None or isclose(typed_ratio or 0, ratio, rel_tol=0.005)


def output_size(width: int, height: int) -> tuple[int, int] | None:
    if bool(width) != bool(height):
        raise InputError("An exact output size needs both width and height. Set both, or both to 0.")
    return (width, height) if width else None


def combined(own: Constraints, linked: Constraints | None, node: str) -> Constraints:
    """A node's own settings on top of a Constraints node's. Neither overrules the other in silence."""
    if linked is None:
        return own
    own_values, linked_values = _set_fields(own), _set_fields(linked)
    for name, value in own_values.items():
        if name in linked_values and not _equal(value, linked_values[name]):
            raise ConstraintError(f"{node} and Crop Constraints differ in {name}. Set it on only one of them.")
    return replace(linked, **own_values, **_combined_shape(own, linked, node))


def _set_fields(constraints: Constraints) -> dict[str, Any]:
    """Those that aren't at their defaults, but for the shape."""
    names = [each.name for each in fields(Constraints) if each.name not in _SHAPE_FIELDS]
    values, defaults = {name: getattr(constraints, name) for name in names}, Constraints()
    return {name: value for name, value in values.items() if not _equal(value, getattr(defaults, name))}


def _combined_shape(own: Constraints, linked: Constraints, node: str) -> dict[str, Any]:
    two_sizes = own.size and linked.size and own.size != linked.size
    two_ratios = own.ratio and linked.ratio and not (own.size or linked.size) and own.ratio != linked.ratio
    if two_sizes or two_ratios:
        asked = f"{node} asks for {own.describe()[0]} and Crop Constraints for {linked.describe()[0]}."
        raise ConstraintError(f"{asked} Set the ratio or size on only one of them.")
    # A size checks the ratio that it is given, so it must be given the other node's.
    first, second = (linked, own) if own.size else (own, linked)
    return {"ratio": first.ratio or second.ratio, "size": own.size or linked.size}


def _equal(first: object, second: object) -> bool:
    if isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor):
        return first.equal(second.to(first.device))
    if isinstance(first, torch.Tensor) or isinstance(second, torch.Tensor):
        return False
    return first == second
