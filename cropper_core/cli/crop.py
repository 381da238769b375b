"""`cropper crop`"""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..constraints import Constraints
from ..engines import load_scorer
from ..errors import InputError
from ..files import find_images, save_crop
from ..images import as_pixels, upright
from ..parsing import parse_size
from ..pipeline import require_top, search
from ..results import Crops
from . import ExactSize

DEFAULT_OUT = Path("cropped")


def run(options: Namespace) -> int:
    require_top(options.top)
    formats = _formats(options)
    out = options.out or (None if options.json else DEFAULT_OUT)
    images = find_images(options.paths, skip=filter(None, [out, options.mask, options.avoid]))
    if not images:
        raise InputError(f"There are no images in {', '.join(map(str, options.paths))}.")
    scorer = load_scorer(options.engine, options.device)

    failed: set[Path] = set()

    def fail(path: Path, error: InputError) -> None:
        failed.add(path)
        _say(str(error) if str(path) in str(error) else f"{path}: {error}")

    for path, name in tqdm(images.items(), unit="image", disable=len(images) == 1):
        try:
            picture = upright(path)
            look = scorer.look(as_pixels(picture))
        except InputError as error:
            fail(path, error)
            continue
        for label, constraints in formats.items():
            try:
                crops = search(look, constraints, options.top)
                for note in crops[0].notes:
                    _say(f"{path}: {note}")
                saved = _save(picture, path, crops, out / name, label, options.top > 1) if out else []
                tqdm.write(json.dumps(_record(path, label, crops)) if options.json else "\n".join(map(str, saved)))
            except InputError as error:
                fail(path, error)
    if failed and len(images) > 1:
        _say(f"{len(failed)} of {len(images)} images failed.")
    return 1 if failed else 0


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
