"""Gathers unlabelled generated pictures from Comfy Org's template packages, less any that resemble a test picture.

python -m models.ranker.generated DATA WORK WHEEL...
"""

from __future__ import annotations

import sys
from pathlib import Path
from zipfile import ZipFile

import timm
import torch
from PIL import Image

from cropper_core.imaging.finding import find_images
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.thumbnails import thumbnail
from cropper_core.scorers.ranker.backbone import INPUT_SIZE, STOCK_WEIGHTS

_LEAST_SIDE = 300
_LIKE_A_TEST_PICTURE, _REPEAT = 0.6, 0.8


@torch.inference_mode()
def main(data: Path, work: Path, *wheels: Path) -> None:
    model = timm.create_model(STOCK_WEIGHTS.repository.split("/")[1], pretrained=True, img_size=INPUT_SIZE).eval()

    def embed(picture: Path | Image.Image) -> torch.Tensor:
        planes = thumbnail(as_pixels(picture), INPUT_SIZE).permute(2, 0, 1)[None]
        return torch.nn.functional.normalize(model((planes - 0.45) / 0.225))

    tests = torch.cat([embed(path) for path in find_images([data / "generated"])])
    kept = tests
    (work / "generated").mkdir(parents=True, exist_ok=True)
    for wheel in map(ZipFile, sorted(wheels)):
        for name in sorted(name for name in wheel.namelist() if name.endswith(".webp")):
            picture = Image.open(wheel.open(name)).convert("RGB")
            own = embed(picture)
            new = (tests @ own.T).max() < _LIKE_A_TEST_PICTURE and (kept @ own.T).max() < _REPEAT
            if new and min(picture.size) >= _LEAST_SIDE:
                kept = torch.cat([kept, own])
                picture.thumbnail((448, 448))
                picture.save(work / "generated" / f"{Path(name).stem}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
