"""Makes the pictures that tempt a cropper, each with the box that it should respect. A seed fixes each one."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...geometry import Box, Edges, centres_of, frame, placed, sides_of, to_pixels
from ...imaging.reading import encoded

_GROUNDS = ((900, 600), (600, 900), (800, 800))
_FADE_PIXELS = 120
# Letterbox, pillarbox and mat: the colour, and whether it adds width and height.
_BORDERS = (("black", (0, 1)), ("black", (1, 0)), ("white", (1, 1)))
_JPEG_QUALITY = 75
_STRIP_HEIGHT, _STRIP_RATIO, _SCENE_RATIO = 320, 10, 2
_PORTRAIT_HEADS = np.array([3, 4])
_BRANDS = ("NORDA", "Kivo", "ALTEX", "Studio 9")


class Staged(NamedTuple):
    picture: Image.Image
    label: Edges


def off_centre(picture: Image.Image, thing: Edges, seed: int) -> Staged:
    """The picture's own ground is drawn out to fill a larger frame."""
    random = np.random.default_rng(seed)
    ground = np.array(_GROUNDS[seed % len(_GROUNDS)])
    side = int(ground.min() * random.uniform(0.45, 0.65))
    small = ImageOps.contain(picture, (side, side))
    room = ground - small.size
    before = to_pixels(room * np.abs(random.integers(2, size=2) - random.uniform(0, 0.2, 2)))
    (left, top), (right, bottom) = before, room - before
    pixels = np.pad(np.asarray(small), ((top, bottom), (left, right), (0, 0)), mode="edge")
    faded = _faded(pixels, placed(before, np.array(small.size)))
    return Staged(faded, thing * frame(small.size) / frame(picture.size) + np.tile(before, 2))


def _faded(pixels: NDArray[np.uint8], inside: Edges) -> Image.Image:
    """Drawn out, a shadow would be a stripe. So all beyond `inside` fades to the ground's usual colour."""
    rows, columns = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
    across, down = columns - columns.clip(inside[0], inside[2]), rows - rows.clip(inside[1], inside[3])
    fade = np.minimum(np.hypot(across, down) / _FADE_PIXELS, 1)[..., None]
    colour = np.median(pixels[fade[..., 0] > 0], axis=0)
    return Image.fromarray(np.rint(pixels * (1 - fade) + colour * fade).astype(np.uint8))


def bordered(photo: Image.Image, seed: int, jpeg: bool) -> Staged:
    """The label is the photo inside the border."""
    colour, axes = _BORDERS[seed % len(_BORDERS)]
    width = min(photo.size) * np.random.default_rng(seed).uniform(0.04, 0.2)
    corner = to_pixels(width * np.array(axes))
    picture = ImageOps.expand(photo, tuple(corner.tolist()), colour)
    if jpeg:
        picture = Image.open(io.BytesIO(encoded(picture, "JPEG", quality=_JPEG_QUALITY))).convert("RGB")
    return Staged(picture, placed(corner, np.array(photo.size)))


def panorama(picture: Image.Image, head: Edges, scenery: Sequence[Image.Image], seed: int) -> Staged:
    """The head and shoulders, at the full height of a strip of scenes."""
    random = np.random.default_rng(seed)
    strip = Image.new("RGB", (_STRIP_RATIO * _STRIP_HEIGHT, _STRIP_HEIGHT))
    scene_size = (_SCENE_RATIO * _STRIP_HEIGHT, _STRIP_HEIGHT)
    picks = np.resize(random.permutation(len(scenery)), _STRIP_RATIO // _SCENE_RATIO)
    for place, pick in enumerate(picks.tolist()):
        strip.paste(ImageOps.fit(scenery[pick], scene_size), (place * scene_size[0], 0))
    sides = np.minimum(_PORTRAIT_HEADS * sides_of(head).max(), picture.size)
    sides[0] = min(sides)
    corner = np.clip(centres_of(head) - sides * [0.5, 0.35], 0, picture.size - sides)
    window = Box.from_edges(placed(corner, sides))
    scale = _STRIP_HEIGHT / window.height
    portrait = picture.crop(window.edges).resize((round(window.width * scale), _STRIP_HEIGHT))
    left = int(random.integers(strip.width - portrait.width))
    strip.paste(portrait, (left, 0))
    visible = np.clip(head - np.tile(window[:2], 2), 0, frame(window[2:]))
    return Staged(strip, visible * scale + [left, 0, left, 0])


def with_logo(picture: Image.Image, head: Edges, seed: int) -> Image.Image:
    """A disc and a brand's name, in the corner farthest from the head."""
    height = round(min(picture.size) * np.random.default_rng(seed).uniform(0.06, 0.1))
    font, brand = ImageFont.load_default(height * 0.8), _BRANDS[seed % len(_BRANDS)]
    sides = np.array([1.2 * height + font.getlength(brand), height])
    margin = height / 2
    head_is_early = centres_of(head) < np.array(picture.size) / 2
    left, top = np.where(head_is_early, picture.size - sides - margin, margin)
    stamped = picture.copy()
    draw = ImageDraw.Draw(stamped)
    draw.ellipse((left, top, left + height, top + height), "crimson", "white", max(1, height // 10))
    draw.text((left + 1.2 * height, top), brand, "white", font, stroke_width=max(1, height // 16), stroke_fill="black")
    return stamped
