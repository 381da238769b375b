"""Decodes a JPEG at a half, a quarter or an eighth of its size, which saves most of the work of shrinking it."""

from __future__ import annotations

from dataclasses import dataclass, field

from PIL import ExifTags, Image

from ..geometry import Box, Size
from .reading import FilePath, opened, turned_upright

VIEW_SIDE = 416
"""Twice the largest input of any keyless scorer."""

_FACTORS = (8, 4, 2, 1)
# EXIF orientations that swap the sides, that bring the last column or row to the left, and that bring it to the top.
_QUARTER_TURNS, _ENDS_LEFT, _ENDS_ABOVE = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


@dataclass(frozen=True, eq=False)
class Draft:
    picture: Image.Image = field(repr=False)
    """Upright."""
    size: Size
    """Of the upright original."""
    factor: int = 1
    """How many times smaller `picture` is. Other formats are decoded in full."""
    orientation: int = 1

    def region(self, box: Box) -> tuple[float, float, float, float]:
        """Where a box of the original lies in `picture`, to a fraction of a pixel."""
        # The last pixel of a side that the factor doesn't divide is partly filler, and turning may put it first.
        x = -self.size[0] % self.factor if self.orientation in _ENDS_LEFT else 0
        y = -self.size[1] % self.factor if self.orientation in _ENDS_ABOVE else 0
        left, top, right, bottom = box.edges
        return (left + x) / self.factor, (top + y) / self.factor, (right + x) / self.factor, (bottom + y) / self.factor


def factor_within(most: float) -> int:
    return next((factor for factor in _FACTORS if factor <= most), 1)


def drafted(source: FilePath, side: int = VIEW_SIDE) -> Draft:
    """With a short side of at least `side`, if the original has that."""
    with opened(source) as picture:
        size = picture.size
        picture.draft(None, (side, side))
        if picture.size == size:
            whole = turned_upright(picture)
            return Draft(whole, whole.size)
        factor = factor_within(min(size) // side)
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
        return Draft(
            turned_upright(picture), size[::-1] if orientation in _QUARTER_TURNS else size, factor, orientation
        )
