"""Draws the README's gallery: one picture under several directions.

python docs/gallery.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from cropper_core import apply_crop, crop

DOCS = Path(__file__).parent
ROWS: list[list[dict[str, Any]]] = [
    [
        {"ratio": "9:16"},
        {"shot": "half"},
        {"shot": "shoulders"},
        {"ratio": "1:1", "subject": "the shoes"},
    ],
    [
        {"ratio": "1:1", "subject": "the handbag", "fill": 0.7},
        {"ratio": "16:9"},
        {"ratio": "16:9", "pad": "blur"},
    ],
]
HEIGHT, CAPTION, GAP = 240, 46, 12


def caption_of(direction: dict[str, Any]) -> str:
    words = [f"{name}={value!r}".replace("'", '"') for name, value in direction.items()]
    return ", ".join(words[:2]) + "".join(f"\n{word}" for word in words[2:])


def tile(picture: Image.Image, caption: str) -> Image.Image:
    width = round(HEIGHT * picture.width / picture.height)
    sheet = Image.new("RGB", (width + GAP, HEIGHT + CAPTION), "white")
    sheet.paste(picture.resize((width, HEIGHT), Image.Resampling.LANCZOS))
    ImageDraw.Draw(sheet).text((0, HEIGHT + 4), caption, "black", ImageFont.load_default(14))
    return sheet


def directed(photo: Image.Image, direction: dict[str, Any]) -> Image.Image:
    best = crop(photo, **direction)[0]
    warning = f"\ndoubt {best.doubt:.2f}: {best.notes[0]}" if best.doubt >= 0.5 else ""
    return tile(apply_crop(photo, best), caption_of(direction) + warning)


def main() -> None:
    photo = Image.open(DOCS / "samples" / "street.webp").convert("RGB")
    rows = [[directed(photo, direction) for direction in row] for row in ROWS]
    rows[0].insert(0, tile(photo, "The picture"))
    width = max(sum(each.width for each in row) for row in rows)
    gallery = Image.new("RGB", (width + GAP, len(rows) * (HEIGHT + CAPTION) + GAP), "white")
    for number, row in enumerate(rows):
        left = GAP
        for each in row:
            gallery.paste(each, (left, GAP + number * each.height))
            left += each.width
    gallery.save(DOCS / "gallery.jpg", quality=88)


if __name__ == "__main__":
    main()
