"""Makes training views: windows on a picture, and its subject cut out and put on another ground."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from cropper_core.geometry import Edges, areas_of, around, frame, largest_sides, placed, sides_of

from ..ranker.titles import with_titles
from .subjects import Subject, box_of

Random = np.random.Generator

_RATIOS = (1, 1, 1, 4 / 5, 2 / 3, 9 / 16, 4 / 3, 3 / 2, 16 / 9)
_GROUND_AREA = 256**2
_LEAST_CUT_OUT = 0.015
# With less than the first of these shares in view, a subject is no longer one.
_SHOWN = (0.15, 0.5)


class View(NamedTuple):
    picture: Image.Image
    subjects: list[Subject]

    def changed(self, change: Callable[[Image.Image], Image.Image]) -> View:
        return View(change(self.picture), [each._replace(mask=change(each.mask)) for each in self.subjects])


def varied(view: View, random: Random) -> View:
    picture = ImageEnhance.Color(view.picture).enhance(0 if random.uniform() < 0.07 else random.uniform(0.7, 1.3))
    view = view._replace(picture=ImageEnhance.Brightness(picture).enhance(random.uniform(0.7, 1.2)))
    return view.changed(ImageOps.mirror) if random.integers(2) else view


def window_on(view: View, random: Random) -> View:
    """Most windows hold the subjects whole, anywhere in the frame, so that the middle gives nothing away."""
    size = view.picture.size
    sides = largest_sides(size, random.choice(_RATIOS)) / size * random.uniform(0.55, 1)
    corner = random.uniform(0, 1, 2) * (1 - sides)
    if view.subjects and random.uniform() < 0.85:
        box = around(np.array([box_of(each.mask) for each in view.subjects]))
        sides = np.maximum(sides, sides_of(box) * random.uniform(1, 1.3, 2)).clip(max=1)
        first, last = np.maximum(box[2:] - sides, 0), np.minimum(box[:2], 1 - sides)
        corner = first + (last - first) * random.beta(0.6, 0.6, 2)
    edges = tuple((placed(corner, sides) * frame(size)).round().astype(int).tolist())
    part = view.changed(lambda layer: layer.crop(edges))
    return part._replace(subjects=_still_shown(view.subjects, part.subjects))


def cut_out(view: View) -> View | None:
    """The picture's one clear subject. The frame may cut it at the bottom, as it does a portrait."""
    if len(view.subjects) != 1 or view.subjects[0].probability < 1 or not view.subjects[0].outlined:
        return None
    box = box_of(view.subjects[0].mask)
    if areas_of(box) < _LEAST_CUT_OUT or min(box[0], box[1], 1 - box[2]) < 0.005:
        return None
    edges = view.subjects[0].mask.getbbox()
    return view.changed(lambda layer: layer.crop(edges))


def plain_ground(random: Random) -> View:
    ratio = random.choice(_RATIOS)
    size = round((_GROUND_AREA * ratio) ** 0.5), round((_GROUND_AREA / ratio) ** 0.5)
    tone = random.choice([random.uniform(215, 260), random.uniform(0, 40), random.uniform(40, 230)], p=[0.4, 0.2, 0.4])
    colour = tone + random.normal(0, random.choice([3, 15, 60]), 3)
    knots = random.integers(1, 4, 2)
    shades = colour + random.normal(0, 15, (*knots, 1)) + random.normal(0, 6, (*knots, 3))
    return View(Image.fromarray(shades.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC), [])


def pasted(piece: View, ground: View, random: Random, largest: float = 0.92) -> View:
    if random.uniform() < 0.25:
        angle = random.normal(0, 20)
        piece = piece.changed(lambda layer: layer.rotate(angle, Image.Resampling.BILINEAR, expand=True))
    size, own = np.array(ground.picture.size), np.array(piece.picture.size)
    sides = np.maximum(own * (size / own).min() * random.uniform(0.2, largest), 4).astype(int)
    corner = ((size - sides) * random.uniform(0, 1, 2)).astype(int)
    piece = piece.changed(lambda layer: layer.resize(tuple(sides), Image.Resampling.BILINEAR))
    picture, mask = ground.picture.copy(), Image.new("L", ground.picture.size)
    mask.paste(piece.subjects[0].mask, tuple(corner.tolist()))
    if random.uniform() < 0.4:
        picture.paste((0, 0, 0), mask=_shadow(box_of(mask) * frame(mask.size), mask.size, random))
    picture.paste(piece.picture, tuple(corner.tolist()), piece.subjects[0].mask)
    behind = [each._replace(mask=ImageChops.subtract(each.mask, mask)) for each in ground.subjects]
    return View(picture, [*_still_shown(ground.subjects, behind), piece.subjects[0]._replace(mask=mask)])


def captioned(view: View, fonts: Sequence[Path], random: Random) -> View:
    """Captions and logos, often faint, which are never the subject."""
    titled = with_titles(view.picture, fonts, random, int(random.integers(1, 3)))[0]
    picture = Image.blend(view.picture, titled, min(random.uniform(0.2, 1.6), 1))
    for subject in view.subjects:
        picture.paste(view.picture, mask=subject.mask)
    return view._replace(picture=picture)


def _shadow(box: Edges, size: tuple[int, int], random: Random) -> Image.Image:
    shadow, width = Image.new("L", size), sides_of(box)[0]
    depth, lean = width * random.uniform(0.03, 0.12), width * random.uniform(-0.2, 0.2)
    edges = box[0] + lean, box[3] - depth, box[2] + lean, box[3] + depth
    ImageDraw.Draw(shadow).ellipse(edges, int(random.integers(30, 130)))
    return shadow.filter(ImageFilter.BoxBlur(random.uniform(2, 7)))


def _still_shown(before: Sequence[Subject], after: Sequence[Subject]) -> list[Subject]:
    shown = []
    for whole, part in zip(before, after, strict=True):
        share = np.count_nonzero(np.asarray(part.mask)) / max(int(np.count_nonzero(np.asarray(whole.mask))), 1)
        if share > _SHOWN[0] and areas_of(box_of(part.mask)):
            shown.append(part._replace(probability=part.probability * float(np.interp(share, _SHOWN, (0, 1)))))
    return shown
