"""Saves changed copies of image files, without ever replacing a file."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

from ..errors import CropperError, DiskFullError, InputError
from ..support.storage import draft_for, keep_as_new
from .file_formats.conversion import JPEG_MODES, require_nothing_lost
from .file_formats.encoding import ChangedCopy
from .finding import FORMATS
from .reading import encoded

_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Make room and run again.",
    errno.EACCES: "Close any program that has it open, or choose a folder that you may write to.",
    errno.ENAMETOOLONG: "Give the source a shorter name.",
}


def save_changed(
    picture: Image.Image,
    source: Path,
    change: Callable[[Any], Any],
    target: Path,
    *,
    eight_bit: bool = False,
    file_type: str | None = None,
    quality: int | None = None,
    moves_pixels: bool = True,
) -> Path:
    """Saves `change` of `picture`, which was read from `source`, at `target` or the first free name like it.

    `change` is given each frame in turn: a PIL image or, for more than 8 bits of colour, an array.
    If it `moves_pixels`, and doesn't just recolour them, it is given an HDR photo's gain map too.
    A `file_type`, such as "jpg", replaces `target`'s. A picture that would lose something by it is refused.
    """
    named = FORMATS.get(target.suffix.lower())
    suffix = f".{file_type}" if file_type else target.suffix if _holds(named, picture) else ".png"
    kind = FORMATS[suffix.lower()]
    if kind != named:
        target = target.with_name(target.stem + suffix)
    with writing(target):
        if file_type:
            require_nothing_lost(picture, source, kind, eight_bit)
        copy = ChangedCopy(picture, source, change, kind, eight_bit, moves_pixels, quality)
        return save_bytes(copy.encoded(), target)


def _holds(kind: str | None, picture: Image.Image) -> bool:
    """A file's name can lie about its format, and JPEG can't hold all that others do."""
    if kind == "JPEG":
        return picture.mode in JPEG_MODES and not picture.has_transparency_data
    return kind is not None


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
        code = getattr(error, "errno", None)
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        remedy = _REMEDIES.get(code, "Choose another folder." if code else "Try another format, such as PNG or TIFF.")
        failure = DiskFullError if code == errno.ENOSPC else InputError
        raise failure(f"Can't write {target}: {cause}. {remedy}") from error
