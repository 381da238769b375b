"""Finds the pictures in folders, and tells them from what only looks like one."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import InputError
from .reading import HEIC_SUFFIXES, RAW_SUFFIXES

FORMATS = {
    ".apng": "PNG",
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
} | dict.fromkeys(HEIC_SUFFIXES, "HEIF")
OTHER_PICTURES = {
    *RAW_SUFFIXES,
    *(".psd", ".psb", ".xcf", ".kra", ".ora", ".clip", ".afphoto"),
    *(".jxl", ".jxr", ".wdp", ".jp2", ".j2k", ".jpf", ".jpx", ".bpg", ".mpo", ".heics", ".avifs"),
    *(".exr", ".hdr", ".dpx", ".dds", ".tga", ".qoi", ".pcx", ".ppm", ".pgm", ".pbm", ".pnm", ".pfm"),
}
"""Formats that Cropper can't save, and mostly can't read. A folder's are named, so that none is missed unseen."""
ALL_PICTURES = FORMATS.keys() | OTHER_PICTURES

# Thumbnails, bins and snapshots, as NAS boxes, Windows and macOS keep them. In lower case.
_SYSTEM_FOLDERS = {
    *("@eadir", "@tmp", "@sharesnap", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb"),
    *("$recycle.bin", "recycler", "system volume information", "~snapshot"),
    *("__macosx", "network trash folder", "lost+found"),
}
_USUAL_TAGS = (
    r"[\d.]+x[\d.]+",
    "crop",
    "free",
    "subject",
    "pasted",
    "enhanced",
    "before_after",
    "square",
    "portrait",
    "story",
    "wide",
    "link",
)

logger = logging.getLogger(__name__)


def find_images(paths: Iterable[Path], skip: Iterable[Path] = (), kinds: Container[str] = FORMATS) -> dict[Path, Path]:
    """Each image once, with its name relative to the folder that it was found under.

    Folders are searched in depth, but for hidden entries, systems' own folders, and the files and folders in `skip`.
    """
    found: dict[str, tuple[Path, Path]] = {}
    for path, name in each_image(paths, skip, kinds, _warn_of_link):
        found.setdefault(os.path.realpath(path), (path, name))
    return dict(found.values())


def each_image(
    paths: Iterable[Path],
    skip: Iterable[Path] = (),
    kinds: Container[str] = FORMATS,
    on_link: Callable[[Path], None] = lambda link: None,
) -> Iterator[tuple[Path, Path]]:
    """As `find_images`, but as they are found, and with any repeats."""
    skipped = {os.path.realpath(path) for path in skip}
    roots = list(paths)
    # Among other paths, a system's folder came from a wildcard.
    for root in [root for root in roots if not is_system_folder(root)] or roots:
        if not root.is_dir():
            yield root, Path(root.name)
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in sorted(folders) if _wanted(Path(folder, name), skipped)]
            for link in filter(os.path.islink, (Path(folder, name) for name in folders)):
                on_link(link)
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix.lower() in kinds and _wanted(path, skipped):
                    yield path, path.relative_to(root)


def _warn_of_link(link: Path) -> None:
    logger.warning("Cropper: %s is a link, which isn't followed. Name it to have it done.", link)


def is_system_folder(path: Path) -> bool:
    return path.name.lower() in _SYSTEM_FOLDERS


def _wanted(path: Path, skipped: set[str]) -> bool:
    return not (path.name.startswith(".") or is_system_folder(path) or os.path.realpath(path) in skipped)


def require_usual_format(path: Path) -> None:
    if path.suffix.lower() in OTHER_PICTURES:
        raise InputError(f"Can't read {path}: {path.suffix} files aren't supported. Export it as TIFF, PNG or JPEG.")


def earlier_outputs(names: Mapping[Path, Path], out: Path, tags: Iterable[str] = ()) -> list[Path]:
    """The files among `names` that lie where a run into `out` puts another one's output, and are named like it.

    `tags` are what a command adds to a name, beside the usual ones.
    """
    known = "|".join([*_USUAL_TAGS, *map(re.escape, tags)])
    ending = re.compile(rf"_({known})(_\d+){{0,2}}( \(\d+\))?(_mask)?( \(\d+\))?")
    beginnings = {os.path.realpath((out / name).with_suffix("")) for name in names.values()}

    def is_output(path: Path) -> bool:
        stem = os.path.realpath(path.with_suffix(""))
        joints = (match.start() for match in re.finditer("_", stem))
        return any(stem[:at] in beginnings and ending.fullmatch(stem[at:]) for at in joints)

    return list(filter(is_output, names))
