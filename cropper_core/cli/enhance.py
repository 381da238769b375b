"""`cropper enhance`"""

from __future__ import annotations

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import torch
from PIL import Image
from tqdm import tqdm

from ..colour.editing import spread_of
from ..colour.steps import write_edit
from ..errors import InputError
from ..imaging.file_formats.animations import animation_frames
from ..imaging.pixels import as_pixels
from ..imaging.reading import upright
from ..imaging.saving import save_changed, save_image
from ..jobs.enhancing import Enhancer, Plan
from ..jobs.options import ColourOptions
from ..method.options import MethodKeywords
from ..support.options import share_of
from .batch import Batch, out_folder, say


def run(options: Namespace) -> int:
    out = out_folder(options)
    if options.preview and not out:
        raise InputError("With --json, --preview needs --out.")
    enhancer = enhancer_of(options)
    batch = Batch(options.paths, [out])
    shared = _shared_plan(enhancer, list(batch.names)) if options.same_edit else None

    def choose(path: Path) -> tuple[Image.Image, Plan]:
        picture = upright(path)
        return picture, shared or enhancer.plan(_pixels(picture, path))

    vlm = enhancer.vlm
    for path, (picture, plan) in batch.each(choose, vlm.endpoint.in_flight if vlm else 0, vlm):
        for note in plan.notes:
            say(f"{path}: {note}")
        try:
            if out:
                target = (out / batch.names[path]).with_stem(f"{path.stem}_enhanced")
                saved = save_changed(picture, path, plan.apply, target, eight_bit=options.eight_bit, moves_pixels=False)
                if options.preview:
                    beside = target.with_name(f"{path.stem}_before_after.jpg")
                    save_image(plan.preview(as_pixels(picture)), beside, "JPEG", quality=90)
        except InputError as error:
            batch.fail(path, error)
            continue
        record = {"image": str(path), "steps": list(map(str, plan.steps))} | (
            {"notes": plan.notes} if plan.notes else {}
        )
        tqdm.write(json.dumps(record) if options.json else f"{saved}: {write_edit(plan.steps)}")
    return batch.status()


def enhancer_of(options: Namespace) -> Enhancer:
    return Enhancer.load(ColourOptions.of(vars(options)), **share_of(vars(options), MethodKeywords))


def _pixels(picture: Image.Image, path: Path) -> list[torch.Tensor]:
    return [as_pixels(frame) for frame in spread_of(animation_frames(picture, path) or [picture])]


def _shared_plan(enhancer: Enhancer, paths: list[Path]) -> Plan | None:
    """A file that can't be read is passed over here, and named when its turn comes."""
    images: list[torch.Tensor] = []
    for path in spread_of(paths):
        with suppress(InputError):
            images += _pixels(upright(path), path)
    return enhancer.plan(images) if images else None
