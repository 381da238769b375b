"""Has OWL-ViT find heads and figures in the training pictures. Boxes are shares of the picture.

python -m models.ranker.detect DATA WORK
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import torch
from PIL import Image
from tqdm import tqdm
from transformers import OwlViTForObjectDetection, OwlViTProcessor

from ..photos import training_samples

DETECTIONS = "detections.json"
QUERIES = (
    *("human head", "human face", "person"),
    *("animal", "dog", "cat", "bird", "horse", "cattle", "insect", "fish", "cartoon character"),
)

_MODEL = "google/owlvit-base-patch32"
# Finds as much as the model's own 768 does, in 40% of the time.
_SIZE = {"height": 480, "width": 480}
_LEAST_SCORE = 0.02


@torch.inference_mode()
def main(data: Path, work: Path) -> None:
    model, processor = OwlViTForObjectDetection.from_pretrained(_MODEL), OwlViTProcessor.from_pretrained(_MODEL)
    queries = model.owlvit.get_text_features(**processor(text=list(QUERIES), return_tensors="pt")).pooler_output
    paths = sorted(work.glob("generated/*.png")) + [sample.path for part in training_samples(data) for sample in part]
    found = {}
    for path in tqdm(paths, mininterval=30):
        pixels = processor.image_processor(Image.open(path).convert("RGB"), size=_SIZE, return_tensors="pt")
        planes = model.image_embedder(pixels.pixel_values, interpolate_pos_encoding=True)[0]
        scores = model.class_predictor(planes.flatten(1, 2), queries[None])[0][0].sigmoid()
        centres, sides = model.box_predictor(planes.flatten(1, 2), planes, interpolate_pos_encoding=True)[0].split(2, 1)
        rows = torch.cat([centres - sides / 2, centres + sides / 2, scores], dim=1)
        found[path.name] = rows[scores.amax(dim=1) >= _LEAST_SCORE].double().round(decimals=3).tolist()
    (work / DETECTIONS).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
