"""Has OWL-ViT find objects of many kinds in the training pictures. Boxes are shares of the picture.

python -m models.objects.detect DATA WORK
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import save_file
from tqdm import trange
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from .candidates import detections_path
from .pictures import training_pictures
from .vocabulary import NAMES

_MODEL = "google/owlvit-base-patch32"
_SIZE = {"height": 480, "width": 480}
_MOST_BOXES, _AT_ONCE = 64, 6


class Detector:
    def __init__(self) -> None:
        self.model = OwlViTForObjectDetection.from_pretrained(_MODEL)
        self.processor = OwlViTProcessor.from_pretrained(_MODEL)
        words = self.processor(text=list(NAMES), return_tensors="pt")
        self.queries = self.model.owlvit.get_text_features(**words).pooler_output
        self.model.owlvit.vision_model.bfloat16()

    def save_detections(self, work: Path, paths: list[Path]) -> None:
        pictures = [Image.open(path).convert("RGB") for path in paths]
        pixels = self.processor.image_processor(pictures, size=_SIZE, return_tensors="pt").pixel_values
        with torch.autocast("cpu", torch.bfloat16):
            planes = self.model.image_embedder(pixels, interpolate_pos_encoding=True)[0].float()
        tokens = planes.flatten(1, 2)
        classes: Any = self.model.class_predictor(tokens, self.queries[None])
        logits, embeddings = classes
        centres, sides = self.model.box_predictor(tokens, planes, interpolate_pos_encoding=True).split(2, dim=2)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=2)
        found = {"boxes": boxes, "scores": logits.sigmoid().half(), "embeddings": embeddings.half()}
        for at, path in enumerate(paths):
            kept = logits[at].amax(dim=1).topk(_MOST_BOXES).indices
            save_file({name: rows[at, kept] for name, rows in found.items()}, detections_path(work, path))


@torch.inference_mode()
def main(data: Path, work: Path) -> None:
    detector = Detector()
    (work / "detections").mkdir(parents=True, exist_ok=True)
    waiting = [path for path in training_pictures(data, work) if not detections_path(work, path).exists()]
    for start in trange(0, len(waiting), _AT_ONCE, mininterval=30):
        detector.save_detections(work, waiting[start : start + _AT_ONCE])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
