"""Builds a library from the user's own crops: pairs of pictures, a list of boxes, or one choice at a time."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ..constraints.parsing import RatioLike, parse_ratio
from ..errors import InputError
from ..geometry import Box, Edges, Size, frame, sides_of
from ..imaging.finding import find_images
from ..imaging.pixels import ImageLike
from ..imaging.reading import FilePath
from ..imaging.views import viewed
from ..support.models import Device, Models
from .box_lists import WHOLE, Row, read_rows
from .examples import Label
from .folder import THUMBNAIL_SIDE
from .forgetting import restore
from .matching import find_crop
from .writing import Entry, Outcome, add_examples

LICENCE = "the user's own"

# Rounding in another program can put a box this many pixels outside.
_OVERHANG = 2

Maker = Callable[[], Iterable[Entry | InputError]]
"""Does the slow work for one picture. It may refuse some of its crops, or raise to refuse them all."""


def add_pairs(library: FilePath, before: FilePath, after: FilePath, *, device: Device | None = None) -> Outcome:
    """Makes or extends `library` from originals and their cropped copies: two files, or two folders.

    A copy has its original's name, perhaps with an ending. A pair that doesn't match is listed in `.refused`.
    """
    return add_own(Path(library), pair_makers(Path(before), Path(after)), Models.on(device))


def add_boxes(
    library: FilePath, boxes: FilePath, images: FilePath | None = None, *, device: Device | None = None
) -> Outcome:
    """Makes or extends `library` from a CSV or JSON Lines file. Its paths start from `images`, or from its folder."""
    return add_own(Path(library), box_makers(Path(boxes), Path(images) if images else None), Models.on(device))


def remember(
    library: FilePath, image: ImageLike, box: Box, ratio: RatioLike | None = None, *, device: Device | None = None
) -> Outcome:
    """Adds one crop to `library`, even one that was forgotten. Give `ratio` if the shape was imposed, not chosen."""
    view = viewed(image, THUMBNAIL_SIDE)
    shares = _shares(np.array(Box(*box).edges), view.size, str(box))
    entry = own_entry(
        Path(image) if isinstance(image, (str, os.PathLike)) else view.pixels,
        [shares],
        None if ratio is None else parse_ratio(ratio),
    )
    outcome = add_examples(Path(library), [entry], Models.on(device))
    return Outcome(added=len(restore(library, *outcome.forgotten))) if outcome.forgotten else outcome


def own_entry(
    image: Path | torch.Tensor, crops: Sequence[Edges], ratio: float | None = None, variant: str = ""
) -> Entry:
    """`crops` are in shares."""
    labels = [Label._make([*edges.tolist(), None, ratio, None]) for edges in crops]
    return Entry(
        image,
        labels,
        source=image.name if isinstance(image, Path) else "chosen",
        licence=LICENCE,
        own=True,
        variant=variant,
    )


def add_own(folder: Path, makers: Iterable[Maker], models: Models, encoder: str | None = None) -> Outcome:
    refused: list[InputError] = []

    def entries() -> Iterator[Entry]:
        for make in makers:
            try:
                for made in make():
                    if isinstance(made, Entry):
                        yield made
                    else:
                        refused.append(made)
            except InputError as error:
                refused.append(error)

    outcome = add_examples(folder, entries(), models, encoder, on_error=refused.append)
    outcome.refused = list(map(str, refused))
    return outcome


def pair_makers(before: Path, after: Path) -> list[Maker]:
    if before.is_file() and after.is_file():
        return [partial(_matched, [before], after)]
    if not (before.is_dir() and after.is_dir()) or before.resolve() == after.resolve():
        raise InputError(f"{before} and {after} must be two folders, or two files.")
    originals = defaultdict(list)
    for path in find_images([before], [after]):
        originals[_name(path)].append(path)
    copies = find_images([after], [before])
    if not copies:
        raise InputError(f"There are no images in {after}.")
    makers: list[Maker] = []
    for path, relative in copies.items():
        name = _name(path)
        # Any name that the copy's starts with, up to a separator: a for a_crop and "a (2)". The likeliest come first.
        starts = [name, *(name[: gap.start()] for gap in reversed(list(re.finditer(r"[\W_]", name))))]
        namesakes = [original for start in starts for original in originals.get(start, [])]
        beside = [original for original in namesakes if original.parent == before / relative.parent]
        makers.append(partial(_matched, list(dict.fromkeys(beside + namesakes)), path))
    return makers


def _name(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem).casefold()


def _matched(originals: Sequence[Path], copy: Path) -> list[Entry]:
    pixels, reasons = viewed(copy).pixels, []
    for original in originals:
        try:
            return [pair_entry(original, viewed(original, 2 * THUMBNAIL_SIDE).pixels, pixels)]
        except InputError as refusal:
            reasons.append(str(refusal))
    raise InputError(f"{copy}: {reasons[0] if reasons else 'No original has its name.'}")


def pair_entry(image: Path | torch.Tensor, before: torch.Tensor, after: torch.Tensor) -> Entry:
    """Copies of other shapes stand beside this one."""
    return own_entry(image, [find_crop(before, after)], variant=f"{after.shape[1] / after.shape[0]:.1f}")


def box_makers(path: Path, images: Path | None) -> list[Maker]:
    by_picture = defaultdict(list)
    for row in read_rows(path):
        by_picture[(images or path.parent) / row.image, row.ratio].append(row)
    return [partial(_listed, path, picture, rows) for (picture, _), rows in by_picture.items()]


def _listed(path: Path, picture: Path, rows: Sequence[Row]) -> Iterator[Entry | InputError]:
    size, crops = viewed(picture, 1).size, []
    for row in rows:
        try:
            box = row.edges.clip(None, 1) * frame(size) if row.edges.max() <= WHOLE else row.edges
            crops.append(_shares(box, size, f"{path}, line {row.line}: the box"))
        except InputError as refusal:
            yield refusal
    if crops:
        yield own_entry(picture, crops, rows[0].ratio)


def _shares(edges: Edges, size: Size, name: str) -> Edges:
    inside = np.clip(edges, 0, frame(size))
    if np.abs(inside - edges).max() > _OVERHANG or sides_of(inside).min() < 1:
        raise InputError("{} is empty, or not inside its {}x{} image.".format(name, *size))
    return inside / frame(size)
