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
    moves_pixels: bool = True,
) -> Path:
    """Saves `change` of `picture`, which was read from `source`, at `target` or the first free name like it.

    `change` is given each frame in turn: a PIL image or, for more than 8 bits of colour, an array.
    If it `moves_pixels`, and doesn't just recolour them, it is given an HDR photo's gain map too.
    """
    kind = FORMATS.get(target.suffix.lower())
    # A file's name can lie about its format, and JPEG can't hold all that others do.
    if kind is None or (kind == "JPEG" and (picture.mode not in ("RGB", "L", "CMYK") or picture.has_transparency_data)):
        kind, target = "PNG", target.with_name(f"{target.stem}.png")
    with writing(target):
        return save_bytes(ChangedCopy(picture, source, change, kind, eight_bit, moves_pixels).encoded(), target)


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
