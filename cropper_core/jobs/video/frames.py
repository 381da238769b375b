"""A clip's frames from any source. Those of a video file are converted only at the size that is asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ...errors import InputError
from ...geometry import Size
from ...imaging.file_formats.animations import animation_frames
from ...imaging.finding import FORMATS
from ...imaging.pixels import ImageLike, as_pixels
from ...imaging.reading import FilePath, reading, upright
from ...imaging.thumbnails import fit_within
from ...imaging.views import View, viewed
from .decoding import opened_video
from .display import Display

GLANCE_SIDE = 108
"""At this side, pixels may be picked instead of averaged."""
CLOSE_SIDE = 720
"""Enough to find a subject by words, and to measure a face."""
FIELD_ROWS = 4
"""An interlaced picture's two fields, with their colour, repeat after this many rows."""


class Frame(NamedTuple):
    size: Size
    view: Callable[[int], View]
    """Takes the least short side that will do."""
    span: tuple[float, float] | None = None
    """Its start and its end in seconds, if the source has times."""
    interlaced: bool = False


def frames_of(source: Any) -> Iterator[Frame]:
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        return _of_animation(path) if is_animation(path) else _of_video(path)
    one_image = isinstance(source, Image.Image) or (getattr(source, "ndim", 4) < 4 and source.shape[-1] <= 4)
    if one_image or not isinstance(source, Iterable):
        raise InputError("frames is a list of images, an array with a batch axis, or the path of a video.")
    return (_of_image(image, at) for at, image in enumerate(source))


def read_frames(path: FilePath) -> Iterator[ImageLike]:
    """At full size, upright, and with square pixels."""
    for frame in frames_of(path):
        view = frame.view(min(frame.size))
        yield view.picture or view.pixels.numpy()


def is_animation(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


@contextmanager
def naming_frame(at: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"Frame {at + 1}: {error}") from error


def _of_image(image: ImageLike, at: int) -> Frame:
    with naming_frame(at):
        view = viewed(image)
    return Frame(view.size, lambda side: view)


def _of_animation(path: Path) -> Iterator[Frame]:
    picture, start = upright(path), 0.0
    for at, image in enumerate(animation_frames(picture, path) or [picture]):
        end = start + image.info.get("duration", 0) / 1000
        yield _of_image(image, at)._replace(span=(start, end) if end else None)
        start = end


def _of_video(path: Path) -> Iterator[Frame]:
    with opened_video(path) as video, reading(path):
        display, tick, origin = None, video.stream.time_base, 0
        for frame, start, duration in video.timed(video.frames()):
            if display is None:
                display, origin = Display(video, frame), start
            span = float((start - origin) * tick), float((start + duration - origin) * tick)
            yield Frame(display.size, partial(_reduced, display, frame), span, display.interlaced)


def _reduced(display: Display, frame: Any, side: int) -> View:
    size = fit_within(display.size, round(side * max(display.size) / min(display.size)))
    method = "neighbor" if side == GLANCE_SIDE else "area"
    return View(as_pixels(display.pixels(frame, size, method)), display.size)
