"""Finds image files, and saves changed copies without ever replacing a file."""

from __future__ import annotations

import errno
import logging
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image, ImageSequence

from .deep import can_keep_depth, encoded_deep, is_deep, read_deep
from .errors import CropperError, DiskFullError, InputError
from .images import HEIC_SUFFIXES, encoded, opened, plain, upright
from .storage import draft_for, keep_as_new
from .viewing import in_srgb

MAX_ANIMATION_FRAMES = 5000
MAX_ANIMATION_PIXELS = 500_000_000
"""Of all the frames together, which are held in memory."""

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
} | dict.fromkeys(HEIC_SUFFIXES, "HEIF")

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "AVIF": {"quality": 90},
    "GIF": {"disposal": 2},
    "HEIF": {"quality": 90},
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 95},
}
_CLEAR = 255
_KEPT_INFO = ("icc_profile", "dpi", "transparency")
_ANIMATED = ("AVIF", "GIF", "PNG", "WEBP")

logger = logging.getLogger(__name__)


def find_images(paths: Iterable[Path], skip: Iterable[Path] = (), kinds: Container[str] = FORMATS) -> dict[Path, Path]:
    """Each image once, with its name relative to the folder that it was found under.

    Folders are searched in depth, but for hidden entries and the files and folders in `skip`.
    """
    skipped = {os.path.realpath(path) for path in skip}
    found: dict[str, tuple[Path, Path]] = {}
    for root in paths:
        if not root.is_dir():
            found.setdefault(os.path.realpath(root), (root, Path(root.name)))
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in sorted(folders) if _wanted(Path(folder, name), skipped)]
            for link in filter(os.path.islink, (Path(folder, name) for name in folders)):
                logger.warning("Cropper: %s is a link, which isn't followed. Name it to have it done.", link)
            for path in (Path(folder, name) for name in sorted(names)):
                if path.suffix.lower() in kinds and _wanted(path, skipped):
                    found.setdefault(os.path.realpath(path), (path, path.relative_to(root)))
    return dict(found.values())


def _wanted(path: Path, skipped: set[str]) -> bool:
    return not path.name.startswith(".") and os.path.realpath(path) not in skipped


def animation_frames(picture: Image.Image, source: Path) -> list[Image.Image]:
    """All the frames of `picture`, which was read from `source`. A still picture has none."""
    if picture.format not in _ANIMATED:
        return []
    with opened(source) as animation:
        count = getattr(animation, "n_frames", 1)
        if count == 1:
            return []
        if count > MAX_ANIMATION_FRAMES or count * animation.width * animation.height > MAX_ANIMATION_PIXELS:
            raise InputError(
                f"{source} has {count} frames of {animation.width}x{animation.height}. The limit for an animation is "
                f"{MAX_ANIMATION_FRAMES} frames, and {MAX_ANIMATION_PIXELS / 1e6:.0f} megapixels in all."
            )
        return [plain(upright(frame.copy())) for frame in ImageSequence.Iterator(animation)]


def save_changed(picture: Image.Image, source: Path, change: Callable[[Any], Any], target: Path) -> Path:
    """Saves `change` of `picture`, which was read from `source`, at `target` or the first free name like it.

    `change` is given each frame in turn: a PIL image or, for 16-bit colour, an array.
    """
    kind = FORMATS.get(target.suffix.lower())
    # A file's name can lie about its format, and JPEG can't hold all that others do.
    if kind is None or (kind == "JPEG" and (picture.mode not in ("RGB", "L", "CMYK") or picture.has_transparency_data)):
        kind, target = "PNG", target.with_name(f"{target.stem}.png")
    moving = animation_frames(picture, source) if kind in _ANIMATED else []
    if kind in ("PNG", "TIFF") and not moving and is_deep(picture, source):
        if can_keep_depth(picture):
            return save_bytes(encoded_deep(change(read_deep(source)), kind, picture.info.get("icc_profile")), target)
        logger.warning('Cropper: %s is saved at 8 bits a channel. `pip install "pyvips[binary]"` keeps 16.', source)
    frames, options = [change(frame) for frame in moving or [picture]], dict(_SAVE_OPTIONS.get(kind, {}))
    if frames[0].mode == "CMYK" and kind not in ("JPEG", "TIFF"):
        frames = [plain(in_srgb(frames[0], frames[0].info.pop("icc_profile", None)))]
    if moving and kind == "GIF":
        frames = [_indexed(frame) for frame in frames]
    if moving:
        options |= {"save_all": True, "append_images": frames[1:]}
        options |= {"duration": [frame.info.get("duration", 0) for frame in moving]}
        # A GIF with no count plays once, and the other formats would take none for ever.
        options |= {"loop": picture.info.get("loop", 1)} if "loop" in picture.info or kind != "GIF" else {}
    if kind == "WEBP" and _is_lossless(picture, source):
        options |= {"lossless": True, "quality": 25, "exact": True}
    if kind in ("AVIF", "HEIF") and frames[0].has_transparency_data:
        # These give alpha the colours' quality.
        options["quality"] = 100 if kind == "AVIF" else -1
    # The rest of the metadata can hold the place of the shot, or a thumbnail of what was cropped away.
    options |= {key: frames[0].info[key] for key in _KEPT_INFO if frames[0].info.get(key) is not None}
    if not all(0 < each < 1e6 for each in options.get("dpi", ())):
        del options["dpi"]
    for frame in frames:
        frame.info = {key: value for key, value in frame.info.items() if key == "transparency"}
    return save_image(frames[0], target, kind, **options)


def _indexed(frame: Image.Image) -> Image.Image:
    """Pillow's own palette for a frame with transparency shifts its colours, even when they would all fit."""
    if frame.mode != "RGBA":
        return frame
    indexed = frame.convert("RGB").quantize(_CLEAR)
    indexed.putpalette([*(indexed.getpalette() or []), *[0] * 768][:768])
    indexed.paste(_CLEAR, mask=frame.getchannel("A").point(lambda opacity: 255 * (opacity < 128)))
    indexed.info = {"transparency": _CLEAR}
    return indexed


def _is_lossless(picture: Image.Image, source: Path) -> bool:
    if picture.format != "WEBP":
        return picture.format not in ("JPEG", "MPO", "AVIF", "HEIF")
    chunk = re.search(rb"VP8[L ]", source.read_bytes())
    return chunk is not None and chunk[0] == b"VP8L"


def save_image(image: Image.Image, target: Path, kind: str, **options: Any) -> Path:
    with writing(target):
        # Given a real file, Pillow's encoders take a short write on a full disk for success.
        return save_bytes(encoded(image, kind, **options), target)


def save_bytes(content: bytes, target: Path) -> Path:
    with writing(target), draft_for(target) as draft:
        draft.write_bytes(content)
        return keep_as_new(draft, target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except CropperError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        full = getattr(error, "errno", None) == errno.ENOSPC
        raise (DiskFullError if full else InputError)(
            f"Can't write {target}: {getattr(error, 'strerror', None) or error}" + ". Make room and run again." * full
        ) from error
