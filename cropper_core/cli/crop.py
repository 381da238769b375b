"""`cropper crop`"""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..concurrency import in_flight
from ..constraints import Constraints
from ..engines import Engine, load_engine
from ..errors import CropperError, InputError, ReplyError
from ..files import find_images, save_crop
from ..images import as_pixels, upright
from ..loading import Models
from ..method.pictures import trace_records
from ..parsing import parse_size
from ..pipeline import require_top
from ..results import Crops, Usage
from ..vlm.client import BadReply
from . import ExactSize, method_options

DEFAULT_OUT = Path("cropped")


def run(options: Namespace) -> int:
    require_top(options.top)
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    formats = _formats(options)
    out = options.out or (None if options.json else DEFAULT_OUT)
    images = find_images(options.paths, skip=filter(None, [out, options.mask, options.avoid]))
    if not images:
        raise InputError(f"There are no images in {', '.join(map(str, options.paths))}.")
    engine = load_engine(options.engine, Models.on(options.device), **method_options(options))
    failed: set[Path] = set()
    usage = Usage()

    def fail(path: Path, error: CropperError) -> None:
        failed.add(path)
        _say(str(error) if str(path) in str(error) else f"{path}: {error}")

    jobs = in_flight(partial(_search, engine, formats, options.top), images, engine.in_flight)
    try:
        for path, picture, results in tqdm(jobs, total=len(images), unit="image", disable=len(images) == 1):
            for label, crops in results:
                usage += crops.usage if isinstance(crops, (Crops, BadReply)) else Usage()
                if isinstance(crops, CropperError):
                    fail(path, crops)
                    continue
                for note in crops[0].notes:
                    _say(f"{path}: {note}")
                try:
                    saved = _save(picture, path, crops, out / images[path], label, options.top > 1) if out else []
                    record = _record(path, label, crops) | (
                        {"trace": trace_records(crops.trace)} if options.trace else {}
                    )
                    tqdm.write(json.dumps(record) if options.json else "\n".join(map(str, saved)))
                except InputError as error:
                    fail(path, error)
    finally:
        jobs.close()
        if usage:
            _say(str(usage))
    if failed and len(images) > 1:
        _say(f"{len(failed)} of {len(images)} images failed.")
    return 1 if failed else 0


def _search(
    engine: Engine, formats: dict[str | None, Constraints], top: int, path: Path
) -> tuple[Path, Image.Image, list[tuple[str | None, Crops | CropperError]]]:
    """An image or a format can fail alone. A VLM that can't be used at all ends the run."""
    try:
        picture = upright(path)
        cropper = engine.open(as_pixels(picture))
    except InputError as error:
        return path, Image.Image(), [(None, error)]
    results: list[tuple[str | None, Crops | CropperError]] = []
    for label, constraints in formats.items():
        try:
            results.append((label, cropper([constraints], top)[0]))
        except (InputError, ReplyError) as error:
            results.append((label, error))
    return path, picture, results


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
        save_crop(picture, source, crop, like.with_stem(f"{like.stem}_{tag}" + ranked * f"_{rank}"))
        for rank, crop in enumerate(crops, start=1)
    ]


def _record(path: Path, label: str | None, crops: Crops) -> dict[str, Any]:
    boxes = [{**crop.box._asdict(), "score": crop.score} for crop in crops]
    return {"image": str(path), "ratio": label, "crops": boxes} | ({"notes": crops[0].notes} if crops[0].notes else {})


def _say(message: str) -> None:
    tqdm.write(f"cropper: {message}", file=sys.stderr)
