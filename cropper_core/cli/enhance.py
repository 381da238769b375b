"""`cropper enhance`"""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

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
from ..jobs.enhancing import Enhancer, Plan, for_each_image, notes_of, shots_in
from ..jobs.options import ColourOptions, SaveOptions
from ..method.options import MethodKeywords
from ..support.options import share_of
from .batch import Batch, out_folder


class Edits(NamedTuple):
    """A file's plans, and the frames that each is for. A still picture is one shot of one frame."""

    plans: list[Plan]
    shots: list[list[int]]

    @property
    def main(self) -> Plan:
        """The longest shot's."""
        return self.plans[self.shots.index(max(self.shots, key=len))]

    def frame_by_frame(self) -> Callable[[Any], Any]:
        """A change to be given each frame once, in order."""
        if len(self.plans) == 1:
            return self.main.apply
        waiting = iter(for_each_image(self.plans, self.shots))
        return lambda frame: next(waiting).apply(frame)

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"steps": list(map(str, self.main.steps))}
        if len(self.plans) > 1:
            by_shot = zip(self.plans, self.shots, strict=True)
            record["shots"] = [{"frames": shot, "steps": list(map(str, plan.steps))} for plan, shot in by_shot]
        if notes := notes_of(self.plans, self.shots):
            record["notes"] = notes
        return record

    def __str__(self) -> str:
        return "; ".join(write_edit(plan.steps) for plan in self.plans)


def run(options: Namespace) -> int:
    out = out_folder(options)
    if options.preview and not out:
        raise InputError("With --json, --preview needs --out.")
    enhancer = enhancer_of(options)
    saving = SaveOptions.of(vars(options))
    batch = Batch(options.paths, [out], quiet=options.quiet)
    shared = _shared_plan(enhancer, list(batch.names)) if options.same_edit else None

    def choose(path: Path) -> tuple[Image.Image, Edits]:
        picture = upright(path)
        return picture, Edits([shared], [[0]]) if shared else _edits(enhancer, picture, path)

    vlm = enhancer.vlm
    for path, (picture, edits) in batch.each(choose, vlm.endpoint.in_flight if vlm else 0, vlm):
        for note in notes_of(*edits):
            batch.note(f"{path}: {note}")
        try:
            if out:
                target = (out / batch.names[path]).with_stem(f"{path.stem}_enhanced")
                change = edits.frame_by_frame()
                saved = save_changed(picture, path, change, target, moves_pixels=False, **asdict(saving))
                if options.preview:
                    beside = target.with_name(f"{path.stem}_before_after.jpg")
                    save_image(edits.plans[0].preview(as_pixels(picture)), beside, "JPEG", quality=90)
        except InputError as error:
            batch.fail(path, error)
            continue
        if options.json:
            tqdm.write(json.dumps({"image": str(path), **edits.record()}))
        else:
            batch.show(f"{saved}: {edits}")
    return batch.status()


def enhancer_of(options: Namespace) -> Enhancer:
    return Enhancer.load(ColourOptions.of(vars(options)), **share_of(vars(options), MethodKeywords))


def _frames(picture: Image.Image, path: Path) -> list[Image.Image]:
    return animation_frames(picture, path) or [picture]


def _edits(enhancer: Enhancer, picture: Image.Image, path: Path) -> Edits:
    frames = [as_pixels(frame) for frame in _frames(picture, path)]
    shots = shots_in(frames) if len(frames) > 1 else [[0]]
    return Edits([enhancer.plan([frames[at] for at in shot]) for shot in shots], shots)


def _shared_plan(enhancer: Enhancer, paths: list[Path]) -> Plan | None:
    """A file that can't be read is passed over here, and named when its turn comes."""
    images: list[torch.Tensor] = []
    for path in spread_of(paths):
        with suppress(InputError):
            images += map(as_pixels, spread_of(_frames(upright(path), path)))
    return enhancer.plan(images) if images else None
