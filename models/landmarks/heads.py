"""Lists the training pictures, with the heads that the finder sees in them. Boxes are in pixels.

python -m models.landmarks.heads DATA WORK
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from zlib import crc32

import torch

from cropper_core.engines import Engine
from cropper_core.geometry import frame
from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.ranker.scorer import Ranker

from ..photos import training_samples

HEADS = "heads.json"


def is_held_out(path: Path) -> bool:
    """One picture in five. A template's pictures stay together, as they often show one face."""
    return crc32(path.stem.rsplit("-", 1)[0].encode()) % 5 == 0


def heads_in(path: Path, ranker: Ranker) -> list[list[float]]:
    analysis = Engine(ranker).analyse(as_pixels(path)).analysis
    return (analysis.detections.heads.boxes * frame(analysis.image_size)).round(1).tolist()


def main(data: Path, work: Path) -> None:
    ranker = Ranker.load("fast", torch.device("cpu"))
    photos = [sample.path for part in training_samples(data) for sample in part]
    paths = photos + sorted(work.glob("generated/*.png"))
    (work / HEADS).write_text(json.dumps({str(path): heads_in(path, ranker) for path in paths}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
