"""The settings that a training set was made with. Crops of two kinds must not mix in one set."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...imaging.finding import is_system_folder
from ...imaging.saving import writing
from ...support.storage import write_whole
from .options import ContentOptions

SETTINGS = ".cropper-settings"


def claim(out: Path, settings: dict[str, Any]) -> None:
    """Marks `out` as a training set with these settings, unless it has others."""
    path, text = out / SETTINGS, json.dumps(settings)
    with writing(out):
        if not path.exists():
            if not all(map(is_system_folder, out.glob("[!.]*"))):
                raise InputError(f"{out} holds other files. Give a new or empty folder.")
            write_whole(path, text.encode())
        earlier = vars(ContentOptions()) | _read(path)
    changes = [
        _change(name, earlier.get(name), now) for name, now in json.loads(text).items() if earlier.get(name) != now
    ]
    if changes:
        raise InputError(
            f"{out} was made with other settings: {'; '.join(changes)}. Give the earlier ones, or a new folder."
        )


def _read(path: Path) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    raise InputError(f"{path} is damaged, so the set can't be resumed. Give a new folder.")


def _change(name: str, earlier: object, now: object) -> str:
    if name == "source":
        return "source was another folder"
    origin = ", which buckets sets," if name in ("pixels", "multiple") else ""
    return f"{name}{origin} was {_shown(earlier)} and is now {_shown(now)}"


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(value) if isinstance(value, list) else str(value or "not set")
