"""`cropper crop`"""

from __future__ import annotations

import json
import re
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..constraints import Constraints
from ..cutting import apply_crop
from ..engines import Engine, load_engine
from ..errors import CropperError, InputError
from ..files import save_changed
from ..images import as_pixels, upright
from ..loading import Models
from ..method.pictures import trace_records
from ..parsing import parse_size
from ..pipeline import require_top
from ..results import Crops
from . import ExactSize, method_options
from .batch import ONE_IMAGE_ERRORS, Batch, say

DEFAULT_OUT = Path("cropped")


def run(options: Namespace) -> int:
    require_top(options.top)
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    formats = _formats(options)
    out = options.out or (None if options.json else DEFAULT_OUT)
    batch = Batch(options.paths, [out, options.mask, options.avoid])
    engine = load_engine(options.engine, Models.on(options.device), **method_options(options))
    for path, (picture, results) in batch.each(
        partial(_search, engine, formats, options.top), engine.in_flight, engine.vlm
    ):
        for label, crops in results.items():
            if isinstance(crops, CropperError):
                batch.fail(path, crops)
                continue
            for note in crops[0].notes:
                say(f"{path}: {note}")
            try:
                saved = _save(picture, path, crops, out / batch.names[path], label, options.top > 1) if out else []
            except InputError as error:
                batch.fail(path, error)
                continue
            trace = {"trace": trace_records(crops.trace)} if options.trace else {}
            tqdm.write(json.dumps(_record(path, label, crops) | trace) if options.json else "\n".join(map(str, saved)))
    return batch.status()


def _search(
    engine: Engine, formats: dict[str | None, Constraints], top: int, path: Path
) -> tuple[Image.Image, dict[str | None, Crops | CropperError]]:
    picture = upright(path)
    cropper = engine.open(as_pixels(picture))
    results: dict[str | None, Crops | CropperError] = {}
    for label, constraints in formats.items():
        try:
            results[label] = cropper([constraints], top)[0]
        except ONE_IMAGE_ERRORS as error:
            results[label] = error
    return picture, results


def _formats(options: Namespace) -> dict[str | None, Constraints]:
    settings = {name: getattr(options, name) for name in ("margin", "multiple_of", "tightness", "min_size")}
    settings |= {name: as_pixels(path) for name in ("mask", "avoid") if (path := getattr(options, name))}
    given = {name: value for name, value in settings.items() if value is not None}
    return {
        label: Constraints.parse(parse_size(label) if isinstance(label, ExactSize) else label, **given)
        for label in options.formats or [None]
    }


def _save(picture: Image.Image, source: Path, crops: Crops, like: Path, label: str | None, ranked: bool) -> list[Path]:
    tag = re.sub(r"[^\w.]+", "x", label.strip().replace(",", ".")) if label else "crop"
    return [
        save_changed(
            picture, source, partial(apply_crop, crop=crop), like.with_stem(f"{like.stem}_{tag}" + ranked * f"_{rank}")
        )
        for rank, crop in enumerate(crops, start=1)
    ]


def _record(path: Path, label: str | None, crops: Crops) -> dict[str, Any]:
    boxes = [{**crop.box._asdict(), "score": crop.score} | ({"cues": crop.cues} if crop.cues else {}) for crop in crops]
    return {"image": str(path), "ratio": label, "crops": boxes} | ({"notes": crops[0].notes} if crops[0].notes else {})
