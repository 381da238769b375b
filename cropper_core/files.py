"""Finds image files, and saves changed copies without ever replacing a file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image, ImageSequence

from .errors import InputError
from .images import encoded, plain, reading
from .storage import write_whole

FORMATS = {
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jfif": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "AVIF": {"quality": 90},
    "GIF": {"disposal": 2},
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}
_KEPT_INFO = ("icc_profile", "dpi", "transparency")
_ANIMATED = ("AVIF", "GIF", "PNG", "WEBP")


def find_images(paths: Iterable[Path], skip: Iterable[Path] = ()) -> dict[Path, Path]:
    """Each image once, with its name relative to the folder that it was found under.

    Folders are searched in depth, but for hidden entries and the files and folders in `skip`.
    """
    skipped = {path.resolve() for path in skip}
    found: dict[Path, tuple[Path, Path]] = {}
    for root in paths:
        if not root.is_dir():
            found.setdefault(root.resolve(), (root, Path(root.name)))
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in sorted(folders) if _wanted(Path(folder, name), skipped)]
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix.lower() in FORMATS and _wanted(path, skipped):
                    found.setdefault(path.resolve(), (path, path.relative_to(root)))
    return dict(found.values())


def _wanted(path: Path, skipped: set[Path]) -> bool:
    return not path.name.startswith(".") and path.resolve() not in skipped


def animation_frames(picture: Image.Image, source: Path) -> list[Image.Image]:
    """All the frames of `picture`, which was read from `source`. A still picture has none."""
    if picture.format not in _ANIMATED:
        return []
    with reading(source), Image.open(source) as animation:
        moves = getattr(animation, "is_animated", False)
        return [plain(frame.copy()) for frame in ImageSequence.Iterator(animation)] if moves else []


def save_changed(
    picture: Image.Image, source: Path, change: Callable[[Image.Image], Image.Image], target: Path
) -> Path:
    """Saves `change` of `picture`, which was read from `source`, at `target` or the first free name like it."""
    kind = FORMATS.get(target.suffix.lower())
    # A file's name can lie about its format, and JPEG can't hold all that others do.
    if kind is None or (kind == "JPEG" and picture.format not in ("JPEG", "MPO")):
        kind, target = "PNG", target.with_name(f"{target.stem}.png")
    moving = animation_frames(picture, source) if kind in _ANIMATED else []
    frames, options = [change(frame) for frame in moving or [picture]], dict(_SAVE_OPTIONS.get(kind, {}))
    if moving:
        options |= {"save_all": True, "append_images": frames[1:]}
        options |= {"duration": [frame.info.get("duration", 0) for frame in frames]}
        options |= {"loop": picture.info["loop"]} if "loop" in picture.info else {}
    # The rest of the metadata can hold the place of the shot, or a thumbnail of what was cropped away.
    options |= {key: frames[0].info[key] for key in _KEPT_INFO if key in frames[0].info}
    for frame in frames:
        frame.info = {}
    return save_image(frames[0], target, kind, **options)


def save_image(image: Image.Image, target: Path, kind: str, **options: Any) -> Path:
    """A rerun finds its own earlier output and adds nothing; any other file keeps its name."""
    try:
        return _write_new(target, encoded(image, kind, **options))
    except (OSError, ValueError) as error:
        raise InputError(f"Can't write {target}: {getattr(error, 'strerror', None) or error}") from error


def _write_new(target: Path, content: bytes) -> Path:
    path, numbers = target, count(2)
    while path.exists():
        if path.is_file() and path.read_bytes() == content:
            return path
        path = target.with_stem(f"{target.stem} ({next(numbers)})")
    write_whole(path, content)
    return path
