"""`cropper reframe`"""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from ..constraints.parsing import in_pixels, tag_of
from ..errors import InputError
from ..geometry import Box
from ..imaging.finding import find_images
from ..imaging.masks import MaskLike, decoded_mask
from ..jobs.options import CameraOptions
from ..jobs.video.files import CONTAINERS, read_frames, save_reframed
from ..jobs.video.reframing import Reframer, clip_constraints
from .batch import Batch, engine_of, out_folder


def run(options: Namespace) -> int:
    label = options.size or options.ratio
    constraints = clip_constraints(in_pixels(label) if options.size else label)
    out = out_folder(options)
    batch = Batch(options.paths, [out], CONTAINERS, tags=[tag_of(label)])
    engine = engine_of(options)
    reframer = Reframer(engine, constraints, CameraOptions.of(vars(options)))
    masks = _masks(options.mask)

    def work(path: Path) -> tuple[list[Box], Path | None]:
        with tqdm(read_frames(path), unit="frame", leave=False, delay=1) as frames:
            boxes = reframer.boxes(frames, masks)
        if out is None:
            return boxes, None
        target = (out / batch.names[path]).with_stem(f"{path.stem}_{tag_of(label)}")
        return boxes, save_reframed(path, boxes, constraints.size, target)

    for path, (boxes, saved) in batch.each(work):
        record = {"video": str(path), "ratio": label, "boxes": [box._asdict() for box in boxes]}
        tqdm.write(json.dumps(record) if options.json else str(saved))
    return batch.status()


def _masks(path: Path | None) -> list[MaskLike | None]:
    if path is None or not path.is_dir():
        return [decoded_mask(path)]
    # Shorter names first, so that 9.png comes before 10.png.
    if not (masks := sorted(find_images([path]), key=lambda mask: (len(mask.name), mask.name))):
        raise InputError(f"There are no masks in {path}.")
    return [*masks]
