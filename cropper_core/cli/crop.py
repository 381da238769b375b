"""`cropper crop`"""

from __future__ import annotations

import json
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..constraints import Constraints
from ..cutting import apply_crop
from ..engines import load_engine
from ..errors import CropperError, InputError
from ..files import save_changed
from ..images import as_pixels
from ..loading import Models
from ..method.pictures import trace_records
from ..parsing import plain_ratio, tag_of
from ..pipeline import require_top
from ..results import Crops
from ..viewing import View
from . import ExactSize, method_options
from .batch import ONE_IMAGE_ERRORS, Batch, out_folder, say

Results = dict[str | None, Crops | CropperError]


def run(options: Namespace) -> int:
    require_top(options.top)
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    formats = _formats(options)
    out = out_folder(options, "cropped")
    batch = Batch(options.paths, [out, options.mask, options.avoid], tags=map(_tag, formats))
    engine = load_engine(options.engine, Models.on(options.device), **method_options(options))

    def search(view: View) -> Results:
        cropper = engine.open(view)
        results: Results = {}
        for label, constraints in formats.items():
            try:
                results[label] = cropper([constraints], options.top)[0]
            except ONE_IMAGE_ERRORS as error:
                results[label] = error
        return results

    def save_all(path: Path, view: View, results: Results) -> tuple[Results, dict[str | None, list[Path]]]:
        found = {label: crops for label, crops in results.items() if isinstance(crops, Crops)}
        if out is None or not found:
            return results, {}
        save = partial(_save, view.original(path), path, out / batch.names[path], options)
        return results, {label: save(label, crops) for label, crops in found.items()}

    for path, (results, saved) in batch.staged(engine, search, save_all):
        for label, crops in results.items():
            if isinstance(crops, CropperError):
                batch.fail(path, crops)
                continue
            for note in crops[0].notes:
                say(f"{path}: {note}")
            trace = {"trace": trace_records(crops.trace)} if options.trace else {}
            tqdm.write(
                json.dumps(_record(path, label, crops) | trace) if options.json else "\n".join(map(str, saved[label]))
            )
    return batch.status()


def _formats(options: Namespace) -> dict[str | None, Constraints]:
    settings = {name: getattr(options, name) for name in ("margin", "multiple_of", "tightness", "min_size")}
    settings |= {name: as_pixels(path) for name in ("mask", "avoid") if (path := getattr(options, name))}
    given = {name: value for name, value in settings.items() if value is not None}
    return {label: _constraints(label, given) for label in options.formats or [None]}


def _constraints(label: Any, settings: dict[str, Any]) -> Constraints:
    if isinstance(label, ExactSize):
        return Constraints.parse(size=label, **settings)
    return Constraints.parse(plain_ratio(label), **settings)


def _save(
    picture: Image.Image, source: Path, like: Path, options: Namespace, label: str | None, crops: Crops
) -> list[Path]:
    saved = []
    for rank, crop in enumerate(crops, start=1):
        target = like.with_stem(f"{like.stem}_{_tag(label)}" + (f"_{rank}" if options.top > 1 else ""))
        saved.append(save_changed(picture, source, partial(apply_crop, crop=crop), target, eight_bit=options.eight_bit))
    return saved


def _tag(label: str | None) -> str:
    return tag_of(label or "crop")


def _record(path: Path, label: str | None, crops: Crops) -> dict[str, Any]:
    boxes = [{**crop.box._asdict(), "score": crop.score} | ({"cues": crop.cues} if crop.cues else {}) for crop in crops]
    return {"image": str(path), "ratio": label, "crops": boxes} | ({"notes": crops[0].notes} if crops[0].notes else {})
