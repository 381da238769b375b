"""The Python entry points."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from typing_extensions import Unpack

from .constraints.parsing import RatioLike, SizeLike, plain_ratio
from .constraints.value import ConstraintKeywords, Constraints
from .engines import Engine, load_engine
from .errors import InputError
from .geometry import Box, frame, placed
from .imaging.masks import MaskLike, decoded_masks
from .imaging.pixels import ImageLike
from .imaging.reading import FilePath, upright
from .imaging.saving import save_changed
from .jobs.cutting import apply_crop
from .jobs.options import SaveOptions
from .method.options import EngineKeywords
from .results import Crop, Crops
from .scorers import Scoring
from .search.options import KEYLESS_ENGINES, EngineOptions, Selection
from .subjects.phrases import read_words
from .subjects.subject import Subject
from .support.models import Device, Models
from .support.options import require_known, share_of


class CropKeywords(ConstraintKeywords, EngineKeywords):
    """The constraints, and the engine's settings."""


def crop(
    image: ImageLike,
    ratio: RatioLike | None = None,
    mask: MaskLike | None = None,
    top: int = Selection.top,
    engine: str = EngineOptions.engine,
    **options: Unpack[CropKeywords],
) -> Crops:
    """The best crops of `image`, best first. Each has a `.box` in pixels and a `.score`.

    `image` and `mask` are a path, a PIL image, an array or a tensor (uint8, or floats from 0 to 1).
    `ratio` is "16:9", "1.91:1" or a number; None crops free-form.
    Say what the crop is about with `mask`, or `subject="the dog"`; and how close with `shot` or `fill`.
    Fewer than `top` crops come back if the constraints leave no more that are distinct.

    `options` are the other `Constraints`, such as `size`, `keep` and `pad`, and the engine's settings:
    `library` steers it towards a folder of examples, and `vlm="gemini"` has that model propose the crops.
    """
    require_known("crop", options, CropKeywords)
    return crop_formats(image, [plain_ratio(ratio)], engine, mask=mask, top=top, **options)[0]


def crop_formats(
    image: ImageLike,
    formats: Iterable[RatioLike | SizeLike | None],
    engine: str = EngineOptions.engine,
    *,
    mask: MaskLike | None = None,
    top: int = Selection.top,
    **options: Unpack[CropKeywords],
) -> list[Crops]:
    """What `crop` gives for each format, in order, from one analysis of the image.

    A format is a ratio, an output size such as "1200x630" or (1200, 630), or None for free-form.
    """
    require_known("crop_formats", options, CropKeywords)
    if isinstance(formats, str):
        raise InputError(f"formats is a list, like [{formats!r}].")
    selection = Selection(top)
    limits = decoded_masks({"mask": mask, **share_of(options, ConstraintKeywords)})
    wanted = [Constraints.parse(entry, **limits) for entry in formats]
    chosen = load_engine(engine, **share_of(options, EngineKeywords))
    return chosen.analyse(image).crop(wanted, selection.top)


def find_subjects(
    image: ImageLike, words: str | None = None, engine: str = EngineOptions.engine, *, device: Device | None = None
) -> list[Subject]:
    """Everyone and everything that `image` is about or, with `words` such as "dogs", every match. The main one first.

    Each has a `.box`, a `.label`, a `.score` from 0 to 1 and a `.mask`, and can be given to `crop` as `subject`.
    """
    words = read_words(words)
    return load_engine(engine, device=device).analyse(image).locator.find(words)


def score(
    image: ImageLike,
    boxes: Iterable[Box],
    engine: str = EngineOptions.engine,
    *,
    device: Device | None = None,
    scorer: str | None = None,
    laion_weight: float = Scoring.laion_weight,
) -> list[float]:
    """The number that `crop` chooses by, for each box. Higher is better, among boxes of one image.

    `scorer` replaces the engine's own: "ranker", "fang", "laion" (from 1 to 10, comparable between images) or "blend".
    """
    engines_own = KEYLESS_ENGINES.get(EngineOptions(engine).engine, Scoring.scorer)
    given = list(boxes)
    try:
        numbers = np.array(given, dtype=np.float64).reshape(len(given), 4)
    except (TypeError, ValueError) as error:
        raise InputError("boxes is a list of Box(x, y, width, height).") from error
    loaded = Scoring(scorer or engines_own, laion_weight).load(Models.on(device))
    analysis = Engine(loaded).analyse(image).analysis
    edges, size = placed(numbers[:, :2], numbers[:, 2:]), analysis.image_size
    usable = ((edges >= 0) & (edges <= frame(size))).all(axis=1) & (numbers[:, 2:] > 0).all(axis=1)
    if not usable.all():
        raise InputError("{} is empty, or not inside the {}x{} image.".format(given[usable.argmin()], *size))
    return [float(value) for value in analysis.score(edges)]


def save_crop(
    source: FilePath,
    crop: Crop,
    target: FilePath,
    *,
    eight_bit: bool = SaveOptions.eight_bit,
    file_type: str | None = None,
    quality: int | None = None,
) -> Path:
    """Saves `crop` of the file `source` as the command does: with its colours, depth, frames and credits, and no GPS.

    A depth that can't be kept is refused, unless `eight_bit` asks for 8 bits a channel.
    `file_type`, such as "webp", replaces `target`'s extension. `quality`, from 1 to 100, is for the lossy formats.
    No file is replaced, so the path that comes back may have a number added.
    """
    cut = partial(apply_crop, crop=crop)
    saving = SaveOptions(eight_bit, file_type, quality)
    return save_changed(upright(source), Path(source), cut, Path(target), **asdict(saving))
