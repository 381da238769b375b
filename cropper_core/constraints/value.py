"""What a crop must satisfy, as one frozen value."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ..errors import ConstraintError
from ..support.options import Options, option
from .parsing import RatioLike, SizeLike, describe_ratio, parse_format, parse_least_size, parse_size

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..geometry import Size
    from ..imaging.masks import MaskLike
    from ..subjects.subject import Subject

SHOTS = ("head", "shoulders", "half", "full")
NO_PAD = "none"
PADS = (NO_PAD, "blur", "colour", "outpaint")
IF_MISSING = ("error", "skip", "crop")

_EXCLUSIVE = {
    ("mask", "subject"): "each says what the crop is about. To only protect the mask, give it as keep",
    ("shot", "fill"): "each says how close the crop is",
    ("shot", "tightness"): "each says how close the crop is",
    ("fill", "tightness"): "each says how close the crop is",
}
_FINE = 10**7
"""A height at which any ratio is whole pixels."""


def _read_subject(value: Any) -> str | Subject | None:
    # Imported here, so that the command's help doesn't wait for numpy.
    from ..subjects.phrases import read_words

    return value if hasattr(value, "source_size") else read_words(value)


def _lower_case(value: Any) -> Any:
    return value.strip().lower().replace("color", "colour") if isinstance(value, str) else value


class SubjectKeywords(TypedDict, total=False):
    """What users may give for the fields of `Constraints` that say what a crop is about, beside the mask."""

    subject: str | Subject | None
    keep: MaskLike | None
    shot: Literal["head", "shoulders", "half", "full"] | None
    fill: float | None
    pad: Literal["none", "blur", "colour", "outpaint"]
    if_missing: Literal["error", "skip", "crop"]


class ConstraintKeywords(SubjectKeywords, total=False):
    """And for the other fields, beside the ratio."""

    size: SizeLike | None
    avoid: MaskLike | None
    margin: float
    min_size: int | SizeLike
    multiple_of: int
    tightness: float


@dataclass(frozen=True, eq=False)
class Constraints(Options):
    """Free-form, subject-aware and ratio-locked cropping are all values of this, and they combine."""

    ratio: float | None = option(None, "Width to height, like 16:9. With free, the shape is chosen too.")
    size: Size | None = option(None, "Exact output pixels, like 1200x630. It sets the ratio.", read=parse_size)
    mask: MaskLike | None = option(None, "The subject. The crop is composed around it.", Path)
    avoid: MaskLike | None = option(None, "What must stay out, such as a watermark.", Path)
    margin: float = option(
        0.05, "Room around the subject, as a share of its longer side. It shrinks if it doesn't fit.", limits=(0, 10)
    )
    min_size: Size = option(
        (1, 1), "The least crop size, in pixels of the source. One number sets both sides.", read=parse_least_size
    )
    multiple_of: int = option(
        1, "Makes both sides multiples of this, such as 8 or 64 for a VAE. It wins over the ratio.", limits=(1, 4096)
    )
    tightness: float = option(
        0.0, "0 is the model's choice. 1 crops as close as allowed, and -1 keeps as much as possible.", limits=(-1, 1)
    )
    keep: MaskLike | None = option(None, "What must not be cut, such as a logo. The crop needn't be about it.", Path)
    subject: str | Subject | None = option(
        None, "The subject in words, like: the dog, the left person, all the cars.", read=_read_subject
    )
    shot: str | None = option(None, "How much of a person to show.", choices=SHOTS, read=_lower_case)
    fill: float | None = option(
        None, "Centres the subject, spanning this share of the frame, like 0.85.", float, limits=(0.01, 1)
    )
    pad: str = option(
        NO_PAD, "Where the subject can't fit, grows the canvas instead of cutting.", choices=PADS, read=_lower_case
    )
    if_missing: str = option(
        "error", "What becomes of a picture that lacks the subject. crop gives an ordinary crop.", choices=IF_MISSING
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for first, second in _EXCLUSIVE:
            if self._is_set(first) and self._is_set(second):
                raise ConstraintError(f"{first} and {second} can't be combined: {_EXCLUSIVE[first, second]}.")
        if self.size is None:
            return
        # Imported here, so that the command's help doesn't wait for numpy.
        from ..geometry import same_shape

        width, height = self.size
        # People call 1344x768 16:9, and mean the size.
        if self.ratio and not same_shape(self.size, (round(_FINE * self.ratio), _FINE)):
            raise ConstraintError(
                f"The size {width}x{height} conflicts with the ratio {describe_ratio(self.ratio)}. Give only one."
            )
        object.__setattr__(self, "ratio", width / height)
        if width % self.multiple_of or height % self.multiple_of:
            raise ConstraintError(f"The size {width}x{height} conflicts with multiple_of {self.multiple_of}.")

    def _is_set(self, name: str) -> bool:
        value = getattr(self, name)
        return bool(value) if isinstance(value, (int, float)) else value is not None

    @property
    def is_directed(self) -> bool:
        """Whether the crop depends on finding or framing a subject."""
        return self.pad != NO_PAD or any(map(self._is_set, ("mask", "subject", "shot", "fill")))

    @property
    def plain_key(self) -> Hashable | None:
        """The same for equal constraints. None for those with a mask or a subject."""
        is_plain = not self.is_directed and self.keep is None and self.avoid is None
        return tuple(vars(self).values()) if is_plain else None

    @classmethod
    def parse(
        cls,
        ratio: RatioLike | SizeLike | None = None,
        mask: MaskLike | None = None,
        **options: Unpack[ConstraintKeywords],
    ) -> Constraints:
        """`ratio` may be any format: a ratio, a size, or None for free-form."""
        number, size = parse_format(ratio)
        given = options.get("size")
        if size and given is not None and parse_size(given) != size:
            raise ConstraintError(f"The sizes {ratio!r} and {given!r} conflict. Give only one.")
        return cls.of({**options, "ratio": number, "size": size or given, "mask": mask})

    def describe(self) -> list[str]:
        """The limits on a crop's shape, in the words that errors use."""
        terms = []
        if self.size:
            terms.append("size {}x{}".format(*self.size))
        elif self.ratio:
            terms.append(f"ratio {describe_ratio(self.ratio)}")
        if self.shot:
            terms.append(f"the {self.shot} shot")
        if self.min_size != (1, 1):
            terms.append("least size (min_size) {}x{}".format(*self.min_size))
        if self.multiple_of > 1:
            terms.append(f"multiple_of {self.multiple_of}")
        return terms
