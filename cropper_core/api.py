"""The Python entry points."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .constraints import Constraints
from .engines import Device, load_scorer
from .errors import InputError
from .geometry import Box, frame, placed
from .images import ImageLike, as_pixels
from .masks import MaskLike
from .parsing import RatioLike, SizeLike
from .pipeline import search_formats
from .results import Crops
from .scorers import Look


def crop(
    image: ImageLike,
    ratio: RatioLike | None = None,
    mask: MaskLike | None = None,
    top: int = 1,
    engine: str = "best",
    *,
    device: Device | None = None,
    **constraints: Any,
) -> Crops:
    """The best crops of `image`, best first. Each has a `.box` in pixels and a `.score`.

    `image` and `mask` are a path, a PIL image, an array or a tensor (uint8, or floats from 0 to 1).
    `ratio` is "16:9", "1.91:1" or a number; None crops free-form. `mask` marks a subject to keep.
    Fewer than `top` crops come back if the constraints leave no more that are distinct.

    `constraints` are `size`, `avoid`, `margin`, `min_size`, `multiple_of` and `tightness`:
    see `Constraints`.
    """
    return crop_formats(image, [ratio], mask=mask, top=top, engine=engine, device=device, **constraints)[0]


def crop_formats(
    image: ImageLike,
    formats: Iterable[RatioLike | SizeLike | None],
    engine: str = "best",
    *,
    mask: MaskLike | None = None,
    top: int = 1,
    device: Device | None = None,
    **constraints: Any,
) -> list[Crops]:
    """What `crop` gives for each format, in order, from one look at the image.

    A format is a ratio, an output size such as "1200x630" or (1200, 630), or None for free-form.
    """
    if isinstance(formats, str):
        raise InputError(f"formats is a list, like [{formats!r}].")
    wanted = [Constraints.parse(entry, mask, **constraints) for entry in formats]
    return search_formats(_look(image, engine, device), wanted, top)


def score(image: ImageLike, boxes: Iterable[Box], engine: str = "best", *, device: Device | None = None) -> list[float]:
    """The number that `crop` chooses by, for each box. Higher is better, among boxes of one image."""
    given = list(boxes)
    try:
        numbers = np.array(given, dtype=np.float64).reshape(len(given), 4)
    except (TypeError, ValueError) as error:
        raise InputError("boxes is a list of Box(x, y, width, height).") from error
    look = _look(image, engine, device)
    edges = placed(numbers[:, :2], numbers[:, 2:])
    inside = ((edges >= 0) & (edges <= frame(look.image_size))).all(axis=1) & (numbers[:, 2:] > 0).all(axis=1)
    if not inside.all():
        raise InputError("{} is empty, or not inside the {}x{} image.".format(given[inside.argmin()], *look.image_size))
    return [float(value) for value in look.score(edges)]


def _look(image: ImageLike, engine: str, device: Device | None) -> Look:
    pixels = as_pixels(image)
    return load_scorer(engine, device).look(pixels)
