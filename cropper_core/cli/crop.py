"""`cropper crop`"""

from __future__ import annotations

import json
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..constraints.parsing import plain_ratio, tag_of
from ..constraints.value import Constraints
from ..engines import AnalysedImage
from ..errors import CropperError, InputError
from ..imaging.masks import decoded_masks
from ..imaging.saving import save_changed
from ..imaging.views import View
from ..jobs.cutting import apply_crop
from ..jobs.stages import attempt
from ..method.pictures import trace_records
from ..results import Crops
from ..search.options import Selection
from .batch import Batch, engine_of, out_folder, say
from .parser import ExactSize

Results = dict[str | None, Crops | CropperError]


def run(options: Namespace) -> int:
    top = Selection.of(vars(options)).top
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    formats = _formats(options)
    out = out_folder(options)
    batch = Batch(options.paths, [out, options.mask, options.avoid], tags=map(_tag, formats))
    engine = engine_of(options)

    def search(path: Path, image: AnalysedImage) -> Results:
        def crops_for(constraints: Constraints) -> Crops:
            return image.crop([constraints], top)[0]

        return {label: attempt(partial(crops_for, constraints)) for label, constraints in formats.items()}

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
    given = decoded_masks(Constraints.given_in(vars(options)))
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
        target = like.with_stem(f"{like.stem}_{_tag(label)}" + (f"_{rank}" if (options.top or 1) > 1 else ""))
        saved.append(save_changed(picture, source, partial(apply_crop, crop=crop), target, eight_bit=options.eight_bit))
    return saved


def _tag(label: str | None) -> str:
    return tag_of(label or "crop")


def _record(path: Path, label: str | None, crops: Crops) -> dict[str, Any]:
    boxes = [{**crop.box._asdict(), "score": crop.score} | ({"cues": crop.cues} if crop.cues else {}) for crop in crops]
    return {"image": str(path), "ratio": label, "crops": boxes} | ({"notes": crops[0].notes} if crops[0].notes else {})
