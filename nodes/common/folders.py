"""Keeps a workflow's paths inside ComfyUI's folders."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ...cropper_core.errors import InputError


def folder_within(root: str, name: str, what: str) -> Path:
    """A workflow may be a stranger's, so it can name only a folder below `root`."""
    relative = PureWindowsPath(name.strip())
    # Resolving a network path would already contact its host.
    if relative.parts and not relative.anchor and ".." not in relative.parts and "\0" not in name:
        base = Path(root).resolve()
        with suppress(OSError):
            if base in (folder := base.joinpath(*relative.parts).resolve()).parents:
                return folder
    raise InputError(
        f"{what} must name a folder within {root}, not {name!r}. Give its path from there, like sets/cats."
    )
