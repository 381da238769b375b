"""What a crop must satisfy, as one frozen value."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Integral, Real

from .errors import ConstraintError, InputError
from .geometry import Size, same_shape
from .masks import MaskLike
from .parsing import RatioLike, SizeLike, describe_ratio, parse_format, parse_least_size, parse_size

DEFAULT_MARGIN = 0.05
_FINE = 10**7
"""A height at which any ratio is whole pixels."""


@dataclass(frozen=True, eq=False)
class Constraints:
    """Free-form, subject-aware and ratio-locked cropping are all values of this, and they combine."""

    ratio: float | None = None
    """Width over height."""
    size: Size | None = None
    """Exact output pixels. Sets the ratio and, where the source is large enough, a least crop size."""
    keep: MaskLike | None = field(default=None, repr=False)
    """The subject, which is never cut if it can fit."""
    avoid: MaskLike | None = field(default=None, repr=False)
    """Pixels that must stay out of the crop."""
    margin: float = DEFAULT_MARGIN
    """Room around the subject, as a share of its longer side. It gives way before the subject does."""
    min_size: Size = (1, 1)
    multiple_of: int = 1
    tightness: float = 0.0
    """From -1 (as much of the image as possible) through 0 (the scorer's choice) to 1 (as close as allowed)."""

    def __post_init__(self) -> None:
        require_range("margin", self.margin, 0, 10)
        require_range("tightness", self.tightness, -1, 1)
        require_range("multiple_of", self.multiple_of, 1, 4096, whole=True)
        if self.size is None:
            return
        width, height = self.size
        # People call 1344x768 16:9, and mean the size.
        if self.ratio and not same_shape(self.size, (round(_FINE * self.ratio), _FINE)):
            raise ConstraintError(
                f"The size {width}x{height} conflicts with the ratio {describe_ratio(self.ratio)}. Give only one."
            )
        object.__setattr__(self, "ratio", width / height)
        if width % self.multiple_of or height % self.multiple_of:
            raise ConstraintError(f"The size {width}x{height} conflicts with multiple_of {self.multiple_of}.")

    @classmethod
    def parse(
        cls,
        ratio: RatioLike | SizeLike | None = None,
        mask: MaskLike | None = None,
        *,
        size: SizeLike | None = None,
        avoid: MaskLike | None = None,
        margin: float = DEFAULT_MARGIN,
        min_size: int | SizeLike = 1,
        multiple_of: int = 1,
        tightness: float = 0.0,
    ) -> Constraints:
        """From the arguments as `crop` takes them."""
        value, format_size = parse_format(ratio)
        output_size = format_size if size is None else parse_size(size)
        if format_size not in (None, output_size):
            raise ConstraintError(f"The sizes {ratio!r} and {size!r} conflict. Give only one.")
        return cls(value, output_size, mask, avoid, margin, parse_least_size(min_size), multiple_of, tightness)

    def describe(self) -> list[str]:
        """The limits on a crop's shape, in the words that errors use."""
        terms = []
        if self.size:
            terms.append("size {}x{}".format(*self.size))
        elif self.ratio:
            terms.append(f"ratio {describe_ratio(self.ratio)}")
        if self.min_size != (1, 1):
            terms.append("least size (min_size) {}x{}".format(*self.min_size))
        if self.multiple_of > 1:
            terms.append(f"multiple_of {self.multiple_of}")
        return terms


def require_range(name: str, value: float, low: float, high: float, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= value <= high:
        raise InputError(f"{name} must be a {'whole ' * whole}number from {low} to {high}, not {value!r}.")


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(choices)}.")
