"""Keeps the files that describe a whole set up to date, unless the user has edited them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...imaging.saving import writing
from ...support.storage import remove, write_whole
from .edits import is_edited, offer, set_aside
from .manifest import digest_of

_DIGESTS = ".cropper-files"


def update_shared_files(source: Path, out: Path, files: Mapping[str, bytes]) -> tuple[list[str], dict[str, str]]:
    """Returns those that are out of date but were left alone, and where any were set aside."""
    digests = _read_digests(out)
    left_alone, moved = [], {}
    for name, content in sorted(files.items()):
        ours = [digests[name]] if name in digests else _as_copied(source / name)
        if name not in digests and is_edited(out / name, ours) and _is_older(out / name, source / name):
            # Version 0.4.0 kept no digest, so whether it was edited before it went stale can't be told.
            moved[name] = set_aside(out, name)
        if offer(out / name, content, ours):
            digests[name] = digest_of(content)
        elif digests.setdefault(name, "") != digest_of(content):
            left_alone.append(name)
    with writing(out):
        for name in digests.keys() - files.keys():
            if not is_edited(out / name, [digests.pop(name)]):
                remove(out / name)
        write_whole(out / _DIGESTS, json.dumps(digests, sort_keys=True).encode())
    return left_alone, moved


def _read_digests(out: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        digests = json.loads((out / _DIGESTS).read_bytes())
        return {name: each for name, each in digests.items() if (out / name).resolve().is_relative_to(out.resolve())}
    return {}


def _as_copied(original: Path) -> list[str]:
    return [digest_of(original.read_bytes())] if original.is_file() else []


def _is_older(copy: Path, original: Path) -> bool:
    return original.is_file() and copy.stat().st_mtime_ns < original.stat().st_mtime_ns
