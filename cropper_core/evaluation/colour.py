"""Measures colour enhancement: the mean CIE76 distance from a reference, at 96 px."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from ..colour.lab import distance
from ..imaging.finding import find_images
from ..imaging.pixels import as_pixels
from ..imaging.reading import upright
from ..jobs.enhancing import Enhancer
from .cases import TEST
from .metrics import Estimate, estimate

SIDE = 96
DULLING = (0.75, 0.9)

Pair = tuple[str, Image.Image, Image.Image]
"""A table's name, a picture, and what it should look like."""


def colour_pairs(data: Path, split: str, limit: int | None) -> Iterator[Pair]:
    def unsplit(folder: Path) -> list[Path]:
        return list(find_images([folder]))[:limit] if split == TEST and folder.is_dir() else []

    for path in unsplit(data / "fivek" / "input"):
        yield "FiveK", _opened(path), _opened(data / "fivek" / "expert" / path.name)
    random = np.random.default_rng(0)
    for path in sorted(data.glob(f"gaicd/images/{split}/*.jpg"))[:limit]:
        yield from dulled_and_not("GAICD", _opened(path), random)
    for path in unsplit(data / "generated"):
        yield "Generated, as they are", _opened(path), _opened(path)


def dulled_and_not(name: str, original: Image.Image, random: np.random.Generator) -> Iterator[Pair]:
    dulled = original
    for change in (ImageEnhance.Contrast, ImageEnhance.Color, ImageEnhance.Brightness):
        dulled = change(dulled).enhance(random.uniform(*DULLING))
    yield f"{name}, dulled", dulled, original
    yield f"{name}, as they are", original, original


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
    for table, picture, reference in pairs:
        size = ImageOps.contain(reference, (SIDE, SIDE)).size
        for name, method in methods.items():
            result, wanted = (as_pixels(each.resize(size)) / 255 for each in (method(picture), reference))
            distances[table][name].append([distance(result, wanted)])
    return {
        f"{table} (n={len(next(iter(columns.values())))})": {name: estimate(each) for name, each in columns.items()}
        for table, columns in distances.items()
    }


def _opened(path: Path) -> Image.Image:
    return upright(path).convert("RGB")
