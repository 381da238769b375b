"""The Python entry points."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .constraints import Constraints, require_choice
from .cutting import apply_crop
from .engines import ENGINES, METHOD_OPTIONS, load_engine
from .errors import InputError
from .files import save_changed
from .geometry import Box, frame, placed
from .images import FilePath, ImageLike, upright
from .loading import Device, Models, Scoring
from .masks import MaskLike, decoded_mask
from .parsing import RatioLike, SizeLike, plain_ratio
from .pipeline import require_top
from .results import Crop, Crops
from .viewing import VIEW_SIDE, WHOLE, viewed


def crop(
    image: ImageLike,
    ratio: RatioLike | None = None,
    mask: MaskLike | None = None,
    top: int = 1,
    engine: str = "best",
    *,
    device: Device | None = None,
    **options: Any,
) -> Crops:
    """The best crops of `image`, best first. Each has a `.box` in pixels and a `.score`.

    `image` and `mask` are a path, a PIL image, an array or a tensor (uint8, or floats from 0 to 1).
    `ratio` is "16:9", "1.91:1" or a number; None crops free-form. `mask` marks a subject to keep.
    Fewer than `top` crops come back if the constraints leave no more that are distinct.

    `options` are the constraints `size`, `avoid`, `margin`, `min_size`, `multiple_of` and `tightness`
    (see `Constraints`) and, for the engine "vlm", those in `METHOD_OPTIONS`, such as `vlm="gemini"`.
    `library`, a folder of examples, steers the engine towards their style.
    """
    return crop_formats(image, [plain_ratio(ratio)], mask=mask, top=top, engine=engine, device=device, **options)[0]


def crop_formats(
    image: ImageLike,
    formats: Iterable[RatioLike | SizeLike | None],
    engine: str = "best",
    *,
    mask: MaskLike | None = None,
    top: int = 1,
    device: Device | None = None,
    **options: Any,
) -> list[Crops]:
    """What `crop` gives for each format, in order, from one look at the image.

    A format is a ratio, an output size such as "1200x630" or (1200, 630), or None for free-form.
    """
    if isinstance(formats, str):
        raise InputError(f"formats is a list, like [{formats!r}].")
    require_top(top)
    method = {name: options.pop(name) for name in METHOD_OPTIONS if name in options}
    options |= {"avoid": decoded_mask(options.get("avoid")), "mask": decoded_mask(mask)}
    wanted = [Constraints.parse(entry, **options) for entry in formats]
    return load_engine(engine, Models.on(device), **method).open(image)(wanted, top)


def score(
    image: ImageLike,
    boxes: Iterable[Box],
    engine: str = "best",
    *,
    device: Device | None = None,
    scorer: str | None = None,
    laion_weight: float = 0.5,
) -> list[float]:
    """The number that `crop` chooses by, for each box. Higher is better, among boxes of one image.

    `scorer` replaces the engine's own: "ranker", "fang", "laion" (from 1 to 10, comparable between images) or "blend".
    """
    require_choice("engine", engine, ENGINES)
    given = list(boxes)
    try:
        numbers = np.array(given, dtype=np.float64).reshape(len(given), 4)
    except (TypeError, ValueError) as error:
        raise InputError("boxes is a list of Box(x, y, width, height).") from error
    scoring = Scoring(scorer or (engine if engine in ("fast", "fang") else "ranker"), laion_weight)
    view = viewed(image, WHOLE if scoring.scorer in ("laion", "blend") else VIEW_SIDE)
    look = Models.on(device).scorer(scoring).look(view.pixels, view.size)
    edges = placed(numbers[:, :2], numbers[:, 2:])
    inside = ((edges >= 0) & (edges <= frame(look.image_size))).all(axis=1) & (numbers[:, 2:] > 0).all(axis=1)
    if not inside.all():
        raise InputError("{} is empty, or not inside the {}x{} image.".format(given[inside.argmin()], *look.image_size))
    return [float(value) for value in look.score(edges)]


def save_crop(source: FilePath, crop: Crop, target: FilePath, *, eight_bit: bool = False) -> Path:
    """Saves `crop` of the file `source` as the command does: with its colours, depth, frames and credits, and no GPS.

    A depth that can't be kept is refused, unless `eight_bit` asks for 8 bits a channel.
    No file is replaced, so the path that comes back may have a number added.
    """
    cut = partial(apply_crop, crop=crop)
    return save_changed(upright(source), Path(source), cut, Path(target), eight_bit=eight_bit)
