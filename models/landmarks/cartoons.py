"""Paints simple cartoon and anime heads, whose measures are known. The training pictures have few drawn characters."""

from __future__ import annotations

from random import choice, random, uniform

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from cropper_core.subjects.faces import Face

Colour = tuple[int, ...]

SIDE = 448

_SKINS = ((255, 230, 212), (244, 200, 170), (214, 160, 118), (160, 105, 70), (104, 66, 44), (74, 48, 36))
_HAIRS = ((25, 22, 30), (85, 50, 30), (230, 190, 100), (225, 225, 230))
_INK, _WHITE = (30, 20, 25), (250, 250, 250)
_TURN = np.linspace(0, 2 * np.pi, 32)


class _Brush:
    """Paints in face heights: x from the skull's middle, and y from the hairline."""

    def __init__(self, picture: Image.Image) -> None:
        self.draw, self.line_width = ImageDraw.Draw(picture), choice((0, 0, 1, 2, 3))
        self.scale = uniform(0.19, 0.25) * SIDE
        self.origin = np.array([SIDE / 2, SIDE / 2 - 0.4 * self.scale])

    def shape(self, xs: ArrayLike, ys: ArrayLike, colour: Colour, lined: bool = True) -> None:
        points = [tuple(point) for point in np.column_stack([xs, ys]) * self.scale + self.origin]
        self.draw.polygon(points, colour)
        if lined and self.line_width:
            self.draw.line(points + points[:1], _INK, self.line_width)

    def oval(self, x: float, y: float, across: float, down: float, colour: Colour, lined: bool = True) -> None:
        self.shape(x + across * np.cos(_TURN), y + down * np.sin(_TURN), colour, lined)


def _any_colour() -> Colour:
    return tuple(np.random.randint(20, 250, 3).tolist())


def _shaded(colour: Colour, gain: float) -> Colour:
    return tuple(min(int(value * gain), 255) for value in colour)


def paint_head(picture: Image.Image) -> Face:
    """In the middle of a square of `SIDE`."""
    brush, skin = _Brush(picture), choice(_SKINS)
    hair = choice((*_HAIRS, _any_colour(), _any_colour()))
    reach, eyes, top, facing = uniform(0.38, 0.6), uniform(0.4, 0.6), -uniform(0.15, 0.42), uniform(-0.6, 0.6)
    middle = 0.7 * facing * reach
    _paint_hair(brush, hair, reach, top)
    brush.oval(0, 2.3, uniform(0.5, 1.1), uniform(1.05, 1.3), _any_colour())
    brush.oval(0, 1, uniform(0.1, 0.22), 0.27, _shaded(skin, 0.85))
    for side in (-1, 1):
        brush.oval(side * reach - middle / 4, eyes + 0.08, 0.08, 0.11, skin)
    across = np.linspace(-1, 1, 21)
    jaw = (1 - np.abs(across) ** uniform(1.3, 3)) ** uniform(0.45, 0.75)
    xs = [*(reach * across + 0.6 * middle * jaw), *(-reach * across)]
    brush.shape(xs, [*(0.4 + 0.6 * jaw), *(0.4 - 0.42 * np.sqrt(1 - across**2))], skin)
    _paint_fringe(brush, hair, reach, uniform(0.05, eyes))
    _paint_features(brush, skin, middle, reach * (1 - 0.3 * abs(facing)), eyes)
    if random() < 0.2:
        hat = _any_colour()
        brush.oval(0, top / 2, reach + 0.05, 0.05 - top / 2, hat)
        brush.oval(middle, 0.08, reach * uniform(1, 1.7), 0.1, hat)
    left, right = brush.origin[0] + brush.scale * np.array([-reach, reach])
    down = brush.origin[1] + brush.scale * np.array([top, 0, eyes, 1])
    return Face._make([left, right, *down, facing, 1])


def _paint_hair(brush: _Brush, colour: Colour, reach: float, top: float) -> None:
    width, length = reach + uniform(0.02, 0.22), choice((0.6, 0.7, 1, 1.2, 1.9))
    for _ in range(choice((1, 12))):
        x = uniform(-0.8, 0.8) * width
        brush.oval(x, (length + 0.1) / 2, uniform(0.1, 0.25), (length - 0.1) / 2, _shaded(colour, uniform(0.6, 1.1)))
    tufts = 1 - choice((0, 0.08, 0.25)) * np.random.rand(len(_TURN))
    brush.shape(width * tufts * np.cos(_TURN), 0.3 + (0.3 - top) * tufts * np.sin(_TURN), colour)


def _paint_fringe(brush: _Brush, colour: Colour, reach: float, length: float) -> None:
    for x in np.random.uniform(-reach, reach, choice((0, 5, 12, 24))):
        root, width = 0.35 * (x / reach) ** 2 - 0.08, uniform(0.06, 0.16)
        xs = [0.8 * x - width, 0.8 * x + width, x + width / 2, x + uniform(-0.1, 0.1), x - width / 2]
        ys = root + length * uniform(0.7, 1.1) * np.array([0, 0, 0.6, 1, 0.6])
        brush.shape(xs, ys, _shaded(colour, uniform(0.8, 1.25)), lined=random() < 0.3)


def _paint_features(brush: _Brush, skin: Colour, middle: float, reach: float, eyes: float) -> None:
    style, iris = choice(("dot", "shut", "round", "lashed", "lashed", "lashed")), _shaded(_any_colour(), 0.7)
    width, apart = uniform(0.17, 0.3) * reach, uniform(0.42, 0.55) * reach
    height, brow = width * uniform(0.55, 1.15), uniform(0.04, 0.1)
    for x in (middle - apart, middle + apart):
        brush.oval(x, eyes - height - brow, width, 0.012, _INK, lined=False)
        brush.oval(x, eyes + height + 0.06, width, 0.04, (skin[0], *_shaded(skin, 0.9)[1:]), lined=False)
        if style == "dot":
            brush.oval(x, eyes, width / 2, width * 0.6, _INK)
        elif style == "shut":
            brush.oval(x, eyes, width, 0.035, _INK, lined=False)
            brush.oval(x, eyes + 0.025, width, 0.03, skin, lined=False)
        else:
            brush.oval(x, eyes - 0.025 * (style == "lashed"), 1.1 * width, height, _INK, lined=False)
            brush.oval(x, eyes, width, height, _WHITE, lined=False)
            brush.oval(x, eyes, 0.65 * width, 0.9 * height, iris)
            brush.oval(x, eyes, 0.35 * width, 0.5 * height, _INK, lined=False)
            brush.oval(x - width / 4, eyes - height / 3, width / 5, width / 5, _WHITE, lined=False)
    nose, mouth = eyes + (1 - eyes) * np.array([0.33, 0.6])
    brush.oval(1.25 * middle, nose, uniform(0.01, 0.06), uniform(0.01, 0.04), _shaded(skin, 0.8), lined=False)
    brush.oval(middle, mouth, uniform(0.04, 0.16), choice((0.01, 0.015, 0.04, 0.06)), (140, 50, 55), lined=False)
