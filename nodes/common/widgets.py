"""Makes a widget from an option of the core, whose group holds its default, limits and help."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from comfy_api.latest import io

from ...cropper_core.support.options import Group, Option, Options

_INPUTS = {bool: io.Boolean.Input, int: io.Int.Input, float: io.Float.Input, str: io.String.Input}
_NO_CHOICE = "not set"


def widget(group: type[Options], name: str, **overrides: Any) -> io.Input:
    """`overrides` are ComfyUI's own keywords, such as `advanced` and `step`."""
    option = group.options()[name]
    settings: dict[str, Any] = {"default": widget_default(group, name), "tooltip": option.help, "optional": True}
    if option.choices is not None:
        blank = [_NO_CHOICE] if option.default is None else []
        settings["options"] = [*blank, *option.choices]
        return io.Combo.Input(name, **settings | overrides)
    if option.limits:
        settings["min"], settings["max"] = map(option.kind, option.limits)
    if option.default is None and option.kind in (int, float):
        settings["min"] = settings["default"]
        settings["tooltip"] += f" {settings['default']:g}: not set."
    if option.kind is float:
        settings["step"] = 0.05
    return _INPUTS[option.kind](name, **settings | overrides)


def has_widget(option: Option) -> bool:
    return option.kind in _INPUTS


def help_of(group: type[Options], name: str) -> str:
    return group.options()[name].help


def widget_default(group: type[Options], name: str) -> Any:
    """A widget can't hold None, so a value that the option would refuse stands for it."""
    option = group.options()[name]
    if option.default is not None:
        return option.default
    if option.choices is not None:
        return _NO_CHOICE
    if option.limits and option.limits[0] <= 0:
        return option.kind(option.limits[0] - 1)
    return option.kind()


def option_value(group: type[Options], name: str, shown: Any) -> Any:
    """What a widget's value means to the core: None where it stands for that."""
    option = group.options()[name]
    if option.default is not None or shown is None:
        return shown
    blank = widget_default(group, name)
    if option.limits and blank < 0:
        return None if shown < option.limits[0] else shown
    trimmed = shown.strip() if isinstance(shown, str) else shown
    return None if trimmed == blank else shown


def from_widgets(group: type[Group], shown: Mapping[str, Any]) -> Group:
    return group.of({name: option_value(group, name, value) for name, value in shown.items()})
