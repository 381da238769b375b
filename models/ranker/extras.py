"""Pictures with no crop labels, which teach the finder and the students: generated ones, titles, pairs, close-ups."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from cropper_core.geometry import Edges, centres_of, frame, largest_sides, placed, sides_of

from .marks import OTHER_HEADS, SURE, Marks
from .titles import with_titles

_TITLED_PHOTOS, _PAIRS = 2600, 700
_RATIOS = (1, 1, 4 / 5, 2 / 3, 9 / 16, 3 / 2, 16 / 9)


class Extra(NamedTuple):
    kind: str
    name: str
    picture: Image.Image
    marks: Marks


def extras(
    photos: Sequence[Path], generated: Sequence[Path], marks: dict[str, Marks], fonts: Sequence[Path]
) -> Iterator[Extra]:
    random = np.random.default_rng(0)

    def part(kind: str, path: Path, ratio: float | None, scale: float, centre: Edges | None = None) -> Extra:
        picture = Image.open(path).convert("RGB")
        sides = largest_sides(picture.size, ratio) / picture.size * scale
        corner = random.uniform(0, 1, 2) * (1 - sides) if centre is None else np.clip(centre - sides / 2, 0, 1 - sides)
        window, mirrored = placed(corner, sides), bool(random.integers(2))
        picture = picture.crop(tuple(window * frame(picture.size)))
        own = marks[path.name].seen_in(window, mirrored)
        return Extra(kind, path.name, ImageOps.mirror(picture) if mirrored else picture, own)

    def anywhere(kind: str, path: Path) -> Extra:
        return part(kind, path, random.choice(_RATIOS), random.uniform(0.7, 1))

    def titled(extra: Extra) -> Extra:
        picture, boxes = with_titles(extra.picture, fonts, random, int(random.integers(1, 4)))
        # The best ranker also looks at the mirror image.
        own = replace(extra.marks, texts=np.column_stack([boxes, np.full(len(boxes), SURE)]))
        if random.uniform() < 0.4:
            picture, own = ImageOps.mirror(picture), own.seen_in(np.array([0, 0, 1, 1]), mirrored=True)
        return Extra("titled", extra.name, picture, own)

    def around_one(kind: str, path: Path, rows: Edges, ratio: float, scale: float, stray: float) -> Extra:
        box = rows[random.choice(np.flatnonzero(rows[:, 4] == SURE)), :4]
        scale = min(1, max(scale, 1.2 * sides_of(box).max()))
        return part(kind, path, ratio, scale, centres_of(box) + random.uniform(-stray, stray, 2) * scale)

    for path in generated:
        yield from (part("generated", path, None, 1), anywhere("part", path), anywhere("part", path))
        yield titled(anywhere("part", path))
    for at in random.integers(len(photos), size=_TITLED_PHOTOS):
        yield titled(anywhere("part", photos[at]))
    others = json.loads(OTHER_HEADS.read_bytes())
    for path in (path for path in (*photos, *generated) if others.get(path.name)):
        for turn in range(4):
            close = around_one(
                "other", path, marks[path.name].heads, random.choice(_RATIOS), random.uniform(0.3, 1), 0.3
            )
            yield close._replace(picture=_as_if_drawn(close.picture)) if turn == 0 else close
    peopled = [path for path in (*photos, *generated) if marks[path.name].heads[:, 4].any()]
    for _ in range(_PAIRS):
        paths = [peopled[at] for at in random.integers(len(peopled), size=random.choice([2, 2, 3]))]
        ratios = random.uniform(0.45, 1, len(paths))
        yield _side_by_side(
            [around_one("pair", x, marks[x.name].heads, r, 1, 0.1) for x, r in zip(paths, ratios, strict=True)]
        )


def _as_if_drawn(picture: Image.Image) -> Image.Image:
    flat = picture.filter(ImageFilter.MedianFilter(5)).quantize(10, dither=Image.Dither.NONE).convert("RGB")
    flat.paste(
        (20, 20, 20), mask=flat.convert("L").filter(ImageFilter.FIND_EDGES).point(lambda level: 255 * (level > 70))
    )
    return flat


def _side_by_side(parts: Sequence[Extra], height: int = 300) -> Extra:
    pictures = [x.picture.resize((round(x.picture.width * height / x.picture.height), height)) for x in parts]
    edges = np.cumsum([0, *(picture.width for picture in pictures)]) / sum(picture.width for picture in pictures)
    first, *rest = (x.marks.placed_in(np.array([edges[at], 0, edges[at + 1], 1])) for at, x in enumerate(parts))
    return Extra("pair", parts[0].name, Image.fromarray(np.hstack(list(map(np.asarray, pictures)))), sum(rest, first))
