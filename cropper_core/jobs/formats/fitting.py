"""Fits a picture to each format: by a cut, by a cut with room for a title, or on a larger canvas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from ...constraints.value import NO_PAD, Constraints, SubjectKeywords
from ...engines import AnalysedImage, load_engine
from ...errors import ConstraintError
from ...geometry import Box
from ...imaging.masks import MaskLike, decoded_masks
from ...imaging.pixels import ImageLike
from ...method.options import KeylessKeywords
from ...results import Crop
from ...search.options import EngineOptions
from ...support.options import require_known, share_of
from ..cutting import apply_crop, padding_mask, placement
from .lists import DEFAULT_FORMATS, Format, FormatsLike, parse_formats
from .titles import beside_title


class FormatKeywords(SubjectKeywords, KeylessKeywords):
    """What the crops are about, and the engine's settings."""


@dataclass(frozen=True, eq=False)
class Formatted:
    format: Format
    crop: Crop
    """The part of the source that is used."""
    image: Any = field(default=None, repr=False)
    """In the type that the source came in. A path gives PIL."""

    @property
    def name(self) -> str:
        return self.format.name

    @property
    def title(self) -> Box | None:
        return self.format.title

    @property
    def placement(self) -> Box:
        """Where the crop lies in the output: all of it, unless the canvas was extended."""
        return placement(self.crop)

    @property
    def extended(self) -> bool:
        return self.placement[2:] != self.format.size

    @property
    def mask(self) -> NDArray[np.bool_]:
        """True where the canvas is new."""
        return padding_mask(self.crop)

    def apply(self, image: ImageLike) -> Any:
        return apply_crop(image, self.crop)


def format_set(
    image: ImageLike,
    formats: FormatsLike = DEFAULT_FORMATS,
    *,
    mask: MaskLike | None = None,
    extend: bool = False,
    engine: str = EngineOptions.engine,
    **options: Unpack[FormatKeywords],
) -> list[Formatted]:
    """`image` in each format, at its exact size, with `.name`, `.image`, `.mask` and `.title`.

    A format is a line like "story = 9:16 title auto 20%". `mask` and `options` direct the crops as for `crop`.
    `extend` is short for `pad="outpaint"`.
    """
    require_known("format_set", options, FormatKeywords)
    wanted = parse_formats(formats)
    constraints = extending(Constraints.of(decoded_masks({"mask": mask, **options})), extend)
    analysed = load_engine(engine, **share_of(options, KeylessKeywords)).analyse(image)
    source = analysed.view.original(image)
    return [replace(each, image=each.apply(source)) for each in fit_formats(analysed, wanted, constraints)[0]]


def extending(constraints: Constraints, extend: bool) -> Constraints:
    if extend and constraints.pad not in (NO_PAD, "outpaint"):
        raise ConstraintError(f"extend pads for outpainting, and pad is {constraints.pad}. Give only one.")
    return replace(constraints, pad="outpaint") if extend else constraints


def fit_formats(
    image: AnalysedImage, formats: Sequence[Format], constraints: Constraints
) -> tuple[list[Formatted], tuple[str, ...]]:
    """One for each format or, if the picture is skipped, none and why. The formats set the sizes."""
    fitted = []
    for wanted in formats:
        direction = image.direct(_sized(constraints, wanted))
        if direction.skipped:
            return [], direction.notes
        if wanted.title_side:
            fitted.append(Formatted(*beside_title(image, direction, wanted)))
        else:
            fitted.append(Formatted(wanted, image.search(direction)[0]))
    return fitted, ()


def plan_of(formats: Sequence[Format], constraints: Constraints) -> list[Constraints]:
    """The searches of `fit_formats` that can be made ahead."""
    return [_sized(constraints, each) for each in formats if not each.title_side]


def _sized(constraints: Constraints, wanted: Format) -> Constraints:
    return replace(constraints, ratio=None, size=wanted.size)
