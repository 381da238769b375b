"""Files that hold several pictures: the frames of an animation, or pages."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence

from ...errors import InputError
from ..pixels import as_pixels
from ..reading import opened, plain, upright
from ..thumbnails import thumbnail

MAX_ANIMATION_FRAMES = 5000
MAX_ANIMATION_PIXELS = 500_000_000
"""Of all the frames together, which are held in memory."""
ANIMATED = ("AVIF", "GIF", "PNG", "WEBP")

_GLIMPSE = (32, 32)
# Browsers show a frame that claims no time for this long.
_DEFAULT_MILLISECONDS = 100
_PREVIEW_OR_MASK = 0b101


def animation_frames(picture: Image.Image, source: Path) -> list[Image.Image]:
    """All the frames of `picture`, which was read from `source`. A still picture has none."""
    if not is_animation(picture, source):
        return []
    with opened(source) as animation:
        return [_frame(animation, number) for number in _frame_numbers(animation, source)]


def typical_frame(picture: Image.Image, source: Path) -> Image.Image:
    """The one most like what is on screen most of the time, leaving out fades and blanks. A still is its own."""
    if not is_animation(picture, source):
        return picture
    with opened(source) as animation:
        numbers = _frame_numbers(animation, source)
        glimpses, durations = map(np.array, zip(*_glimpses(animation, numbers), strict=True))
    detail = sum(np.abs(np.diff(glimpses, axis=axis)).mean(axis=(1, 2, 3)) for axis in (1, 2))
    [showing] = np.nonzero(detail >= np.max(detail) / 2)
    usual = np.average(glimpses[showing], axis=0, weights=durations[showing])
    nearest = showing[np.square(glimpses[showing] - usual).mean(axis=(1, 2, 3)).argmin()]
    with opened(source) as animation:
        return _frame(animation, numbers[nearest])


def require_one_page(header: Image.Image, source: Path) -> None:
    """Pages are separate pictures, which one box or one edit wouldn't suit. It leaves `header` at the last."""
    if header.format not in ("TIFF", "HEIF"):
        return
    pages = 0
    for page in ImageSequence.Iterator(header):
        role = getattr(page, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0)
        pages += not role & _PREVIEW_OR_MASK
    if pages > 1:
        raise InputError(f"{source} has {pages} pages, and all but one would be lost. Save each as a file of its own.")


def is_animation(picture: Image.Image, source: Path) -> bool:
    if picture.format != "GIF":
        return picture.format in ANIMATED and getattr(picture, "is_animated", False)
    # A GIF's header doesn't say, and by now its file is closed.
    with opened(source) as header:
        return getattr(header, "is_animated", False)


def _frame_numbers(animation: Image.Image, source: Path) -> range:
    count = getattr(animation, "n_frames", 1)
    if count > MAX_ANIMATION_FRAMES or count * animation.width * animation.height > MAX_ANIMATION_PIXELS:
        raise InputError(
            f"{source} has {count} frames of {animation.width}x{animation.height}. The limit for an animation is "
            f"{MAX_ANIMATION_FRAMES} frames, and {MAX_ANIMATION_PIXELS / 1e6:.0f} megapixels in all. "
            "Shorten it, or make it a video for `cropper reframe`."
        )
    # A PNG may begin with a still for viewers that can't play it.
    return range(1 if animation.info.get("default_image") else 0, count)


def _frame(animation: Image.Image, number: int) -> Image.Image:
    animation.seek(number)
    return plain(upright(animation.copy()))


def _glimpses(animation: Image.Image, numbers: range) -> Iterator[tuple[NDArray[np.float32], float]]:
    for number in numbers:
        frame = _frame(animation, number)
        small = as_pixels(frame.resize(_GLIMPSE, Image.Resampling.BOX))
        yield thumbnail(small, _GLIMPSE).numpy(), frame.info.get("duration") or _DEFAULT_MILLISECONDS
