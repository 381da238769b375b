"""Renders titles, captions and logos onto pictures, so that where the text lies is known exactly."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cropper_core.geometry import Edges, frame, overlap

_WORDS = """the of and a to in for new night summer sale city open last journey wild blue coffee studio festival love
story 2024 50% off live music photo art design grand tour quiet morning beyond light shadow kingdom happy birthday
welcome fresh market volume 3 chapter one magazine travel guide dream big jazz weekly express © www.example.com"""
_HANZI = "春夏秋冬山水花月風雪新年快樂夢想之旅東京物語天空城市咖啡音楽祭"


def fonts_in(folder: Path, held_out: bool) -> list[Path]:
    """Every third family is kept out of training, to measure with."""
    files = sorted(path for path in folder.rglob("*.[ot]t[fc]") if "Math" not in path.name)
    families = sorted({path.parent for path in files})
    return [path for path in files if (families.index(path.parent) % 3 == 2) == held_out]


def with_titles(
    picture: Image.Image, fonts: Sequence[Path], random: np.random.Generator, count: int = 1
) -> tuple[Image.Image, Edges]:
    """The picture with up to `count` pieces of text, and their boxes in shares of it."""
    result, boxes = picture.convert("RGB"), np.empty((0, 4))
    for _ in range(count):
        size = np.array(picture.size)
        letters = _lettering(fonts, random)
        # From a watermark to a poster's title.
        height = np.sqrt(size.prod()) * np.exp(random.uniform(np.log(0.03), np.log(0.2)))
        scale = min(height / 64, random.uniform(0.6, 0.95) * size[0] / letters.width, 0.45 * size[1] / letters.height)
        sides = np.maximum(np.array(letters.size) * scale, 4).astype(int)
        place = [random.choice([0.5, random.uniform(), random.beta(0.4, 0.4)]), random.beta(0.5, 0.5)]
        corner = ((size - sides) * (0.02 + 0.96 * np.array(place))).astype(int)
        box = np.concatenate([corner, corner + sides])
        if not overlap(boxes, box).any():
            _paint(result, letters.resize(tuple(sides), Image.Resampling.LANCZOS), box, random)
            boxes = np.vstack([boxes, box])
    return result, boxes / frame(picture.size)


def _lettering(fonts: Sequence[Path], random: np.random.Generator) -> Image.Image:
    """The letters in red and their outline in green."""
    families = sorted({path.parent for path in fonts})
    family = families[random.integers(len(families))]
    path = random.choice([str(path) for path in fonts if path.parent == family])
    case = (str.upper, str.title, str.lower)[random.choice(3, p=[0.5, 0.35, 0.15])]
    words, gap = (list(_HANZI), "") if "wqy" in path else (_WORDS.split(), " ")
    lines = [
        gap.join(random.choice(words, random.integers(1 if gap else 2, 5))) for _ in range(random.choice([1, 1, 2, 3]))
    ]
    canvas = Image.new("RGB", (2400, 420))
    draw = ImageDraw.Draw(canvas)
    style: dict[str, Any] = {"font": ImageFont.truetype(path, 80), "align": random.choice(["left", "center"])}
    draw.multiline_text((140, 30), case("\n".join(lines)), "red", stroke_width=3, stroke_fill="lime", **style)
    if len(lines) == 1 and random.uniform() < 0.3:
        draw.regular_polygon((75, 80, 50), int(random.choice([3, 4, 6, 40])), int(random.integers(90)), "red")
        draw.text((55, 45), str(random.choice(list("ACMSX+"))), "black", font_size=60)
    if random.uniform() < 0.1:
        canvas = canvas.crop(canvas.getbbox()).rotate(random.uniform(-10, 10), Image.Resampling.BILINEAR, expand=True)
    return canvas.crop(canvas.getbbox())


def _paint(picture: Image.Image, letters: Image.Image, box: Edges, random: np.random.Generator) -> None:
    edges = tuple(box.tolist())
    dark = np.asarray(picture.crop(edges)).mean() < random.uniform(90, 170)
    plate = random.uniform() < 0.2
    dark = random.uniform() < 0.6 if plate else dark
    tint = random.integers(0, 2, 3) * random.integers(0, 200, 3) * (random.uniform() < 0.5)
    ink, ground = (tuple(255 - tint), (15, 15, 20)) if dark else (tuple(tint), (245, 245, 240))
    if plate:
        pad = 0.25 * min(letters.size) * np.array([-1, -1, 1, 1])
        fill = (*ground, int(random.integers(100, 256)))
        ImageDraw.Draw(picture, "RGBA").rounded_rectangle((box + pad).tolist(), random.uniform(0, pad[2] * 2), fill)
    elif random.uniform() < 0.3:
        picture.paste(ground, edges, letters.getchannel("G"))
    opacity = min(random.uniform(0.6, 2), 1)
    picture.paste(tuple(map(int, ink)), edges, letters.getchannel("R").point(lambda level: level * opacity))
