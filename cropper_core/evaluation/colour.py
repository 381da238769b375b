"""Measures colour enhancement against a reference: overall, under a colour cast, and on faces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from ..colour.lab import distance, to_lab
from ..geometry import Box, Edges, frame
from ..imaging.finding import find_images
from ..imaging.pixels import as_pixels, size_of
from ..imaging.reading import upright
from ..jobs.enhancing import Enhancer
from ..subjects.detections import padded
from .cases import TEST, unseen_boxes
from .metrics import Estimate, estimate

SIDE = 96
DULLING = (0.75, 0.9)
CASTS = {"warm": (1.14, 1.0, 0.82), "cool": (0.84, 1.0, 1.16), "green": (0.9, 1.07, 0.9)}
"""Gains on red, green and blue."""
STRONG_COLOUR = 15
"""A picture whose mean colour is this far from grey has a mood, as a sunset does."""

_HEADS_FILE = "heads.json"
# The middle of a head's box is nearly all skin.
_SKIN = (0.2, 0.25, -0.2, -0.15)
_LIGHT_FACE = 50
_BURNT = 250

Measure = Callable[[Image.Image, Image.Image], float]
"""Of a result and its reference."""


def overall_distance(result: Image.Image, reference: Image.Image) -> float:
    return distance(*_small_pair(result, reference))


def colour_distance(result: Image.Image, reference: Image.Image) -> float:
    """In a* and b* alone."""
    got, wanted = map(to_lab, _small_pair(result, reference))
    return float((got - wanted)[..., 1:].norm(dim=-1).mean())


def burnt_percent(result: Image.Image, reference: Image.Image) -> float:
    """Of the pixels, those with a channel at white that the reference doesn't have there."""
    now, before = (np.asarray(each).max(axis=2) >= _BURNT for each in (result, reference))
    return 100 * float((now & ~before).mean())


_ENDINGS: dict[Measure, str] = {
    overall_distance: "",
    colour_distance: ", a*b* only",
    burnt_percent: ", % burnt",
}


class Pair(NamedTuple):
    table: str
    picture: Image.Image
    reference: Image.Image
    """What the picture should look like."""
    measures: Sequence[Measure] = (overall_distance,)
    region: Box | None = None
    """Only this part is measured."""


def colour_pairs(data: Path, split: str, limit: int | None) -> Iterator[Pair]:
    def unsplit(folder: Path) -> list[Path]:
        return list(find_images([folder]))[:limit] if split == TEST and folder.is_dir() else []

    for path in unsplit(data / "fivek" / "input"):
        yield Pair("FiveK", _opened(path), _opened(data / "fivek" / "expert" / path.name))
    random = np.random.default_rng(0)
    for path in sorted(data.glob(f"gaicd/images/{split}/*.jpg"))[:limit]:
        yield from dulled_and_not("GAICD", _opened(path), random)
        yield from with_casts("GAICD", _opened(path))
    for path in unsplit(data / "generated"):
        yield from as_it_is("Generated", _opened(path))
    heads = unseen_boxes(data, _HEADS_FILE) if split == TEST and (data / _HEADS_FILE).exists() else {}
    for path, head in list(heads.items())[:limit]:
        yield from on_the_face(_opened(path), head, random)


def dulled_and_not(name: str, original: Image.Image, random: np.random.Generator) -> Iterator[Pair]:
    yield Pair(f"{name}, dulled", _dulled(original, random), original, (overall_distance, burnt_percent))
    yield from as_it_is(name, original)


def as_it_is(name: str, picture: Image.Image) -> Iterator[Pair]:
    yield Pair(f"{name}, as they are", picture, picture)
    if to_lab(_small(picture))[..., 1:].mean(dim=(0, 1)).norm() >= STRONG_COLOUR:
        yield Pair(f"{name}, those with a strong colour", picture, picture, (colour_distance,))


def with_casts(name: str, original: Image.Image) -> Iterator[Pair]:
    for kind, gains in CASTS.items():
        yield Pair(f"{name}, {kind} cast", with_cast(original, gains), original, (colour_distance,))


def with_cast(picture: Image.Image, gains: Sequence[float]) -> Image.Image:
    return picture.point([min(round(level * gain), 255) for gain in gains for level in range(256)])


def on_the_face(original: Image.Image, head: Edges, random: np.random.Generator) -> Iterator[Pair]:
    whole = frame(original.size)
    skin = Box.from_edges(padded(head[None] / whole, _SKIN)[0] * whole)
    lightness = to_lab(_small(original.crop(skin.edges)))[..., 0].median()
    name = "Light faces" if lightness >= _LIGHT_FACE else "Dark faces"
    for state, picture in (("dulled", _dulled(original, random)), ("as they are", original)):
        yield Pair(f"{name}, {state}", picture, original, (overall_distance, burnt_percent), skin)


def enhancers(enhancer: Enhancer) -> dict[str, Callable[[Image.Image], Image.Image]]:
    return {
        "Cropper": lambda picture: enhancer.plan([as_pixels(picture)]).apply(picture),
        "untouched": lambda picture: picture,
        "PIL autocontrast": lambda picture: ImageOps.autocontrast(picture, cutoff=0.5, preserve_tone=True),
    }


def measure(
    pairs: Iterator[Pair], methods: dict[str, Callable[[Image.Image], Image.Image]]
) -> dict[str, dict[str, Estimate]]:
    """By table, then by method."""
    distances: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        region = pair.region and pair.region.edges
        for name, method in methods.items():
            result, wanted = method(pair.picture).crop(region), pair.reference.crop(region)
            for each in pair.measures:
                distances[pair.table + _ENDINGS[each]][name].append([each(result, wanted)])
    return {
        f"{table} (n={len(next(iter(columns.values())))})": {name: estimate(each) for name, each in columns.items()}
        for table, columns in distances.items()
    }


def _opened(path: Path) -> Image.Image:
    return upright(path).convert("RGB")


def _dulled(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    for change in (ImageEnhance.Contrast, ImageEnhance.Color, ImageEnhance.Brightness):
        picture = change(picture).enhance(random.uniform(*DULLING))
    return picture


def _small_pair(result: Image.Image, reference: Image.Image) -> tuple[Tensor, Tensor]:
    """An expert's copy may differ in size by a pixel."""
    wanted = _small(reference)
    return as_pixels(result.resize(size_of(wanted))) / 255, wanted


def _small(picture: Image.Image) -> Tensor:
    return as_pixels(ImageOps.contain(picture, (SIDE, SIDE))) / 255
