"""`cropper reframe`"""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..constraints.parsing import in_pixels, tag_of
from ..errors import InputError
from ..imaging.finding import find_images
from ..imaging.masks import MaskLike, decoded_mask
from ..jobs.options import CameraOptions
from ..jobs.video.doubts import Stretch
from ..jobs.video.files import VIDEO_SUFFIXES, Saver
from ..jobs.video.frames import frames_of
from ..jobs.video.options import ClipOptions
from ..jobs.video.reframing import Reframer, clip_constraints
from ..jobs.video.result import Reframing
from .batch import Batch, engine_of, out_folder


def run(options: Namespace) -> int:
    label = options.size or options.ratio
    constraints = clip_constraints(
        in_pixels(label) if options.size else label, subject=options.subject, shot=options.shot
    )
    out = out_folder(options)
    batch = Batch(options.paths, [out], VIDEO_SUFFIXES, tags=[tag_of(label)], quiet=options.quiet)
    engine = engine_of(options)
    reframer = Reframer(engine, constraints, CameraOptions.of(vars(options)), ClipOptions.of(vars(options)))
    masks = _masks(options.mask)

    def work(path: Path) -> tuple[Reframing, Path | None]:
        saver = None if out is None else Saver(path, constraints.size)
        with tqdm(frames_of(path), unit="frame", leave=False, delay=1, disable=options.quiet or None) as frames:
            found = reframer.reframe(iter(frames), masks)
        if out is None or saver is None:
            return found, None
        target = (out / batch.names[path]).with_stem(f"{path.stem}_{tag_of(label)}")
        return found, saver.save(found.crops, target)

    for path, (found, saved) in batch.each(work):
        if options.json:
            tqdm.write(json.dumps({"video": str(path), "ratio": label, **_record(found)}))
            continue
        batch.show(saved)
        for note in (*found.notes, *found.doubts):
            batch.note(f"{path}: {note}")
    return batch.status()


def _record(found: Reframing) -> dict[str, Any]:
    record: dict[str, Any] = {"boxes": [box._asdict() for box in found]}
    if any(crop.canvas for crop in found.crops):
        record["canvases"] = [crop.frame._asdict() for crop in found.crops]
    return record | {"notes": found.notes, "doubts": list(map(_stretch_record, found.doubts))}


def _stretch_record(stretch: Stretch) -> dict[str, Any]:
    return vars(stretch) | {"frames": [stretch.frames.start, stretch.frames.stop]}


def _masks(path: Path | None) -> list[MaskLike | None]:
    if path is None or not path.is_dir():
        return [decoded_mask(path)]
    # Shorter names first, so that 9.png comes before 10.png.
    if not (masks := sorted(find_images([path]), key=lambda mask: (len(mask.name), mask.name))):
        raise InputError(f"There are no masks in {path}.")
    return [*masks]
