"""Has SAM outline each chosen subject, since the detector's boxes are loose.

python -m models.objects.segment DATA WORK
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm
from transformers import Sam2Config, Sam2Model

from .pictures import training_pictures
from .subjects import masks_path, read_choices

_MODEL = "facebook/sam2.1-hiera-tiny"
# A fifth of the model's own pixels, and its attention windows need no padding.
_SIDE = 448
_MEAN, _STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def _small_sam() -> Sam2Model:
    config: Any = Sam2Config.from_pretrained(_MODEL)
    config.prompt_encoder_config.image_size = _SIDE
    config.vision_config.backbone_feature_sizes = [[_SIDE // stride] * 2 for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(_MODEL, config=config)


@torch.no_grad()
def main(data: Path, work: Path) -> None:
    model, choices = _small_sam(), read_choices()
    (work / "masks").mkdir(exist_ok=True)
    chosen = [path for path in training_pictures(data, work) if len(choices.get(path.name, ()))]
    waiting = [path for path in chosen if not masks_path(work, path).exists()]
    with torch.autocast("cpu", torch.bfloat16):
        for path in tqdm(waiting, mininterval=30):
            picture = Image.open(path).convert("RGB").resize((_SIDE, _SIDE))
            pixels = (torch.tensor(np.array(picture)) / 255 - _MEAN) / _STD
            boxes = torch.tensor(choices[path.name][None, :, :4] * _SIDE).float()
            found = model(pixel_values=pixels.permute(2, 0, 1)[None], input_boxes=boxes, multimask_output=False)
            np.save(masks_path(work, path), found.pred_masks[0, :, 0].half().numpy())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
