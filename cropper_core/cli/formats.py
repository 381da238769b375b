"""`cropper formats`"""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..constraints.value import Constraints, SubjectKeywords
from ..engines import AnalysedImage
from ..imaging.views import View
from ..jobs.formats.fitting import Formatted, extending, fit_formats
from ..jobs.formats.lists import DEFAULT_FORMATS, parse_formats
from ..support.options import share_of
from ..support.text_files import read_text
from .batch import Batch, engine_of, out_folder, save_with_mask, say
from .masks import Masks, MissingMask


def run(options: Namespace) -> int:
    formats = parse_formats([*map(read_text, options.list), *options.formats] or DEFAULT_FORMATS)
    out, masks = out_folder(options), Masks(options)
    wishes = share_of(vars(options), SubjectKeywords) | {"keep": None} | masks.shared
    constraints = extending(Constraints.of(wishes), options.extend)
    batch = Batch(options.paths, [out, *masks.paths], tags=[each.name for each in formats])

    def fit(path: Path, image: AnalysedImage) -> list[Formatted]:
        try:
            own = masks.own(batch.names[path])
            fitted, reasons = fit_formats(image, formats, replace(constraints, **own))
        except MissingMask as missing:
            if options.if_missing != "skip":
                raise
            fitted, reasons = [], (f"{missing} It is skipped.",)
        for reason in reasons:
            say(f"{path}: {reason}")
        return fitted

    def save_all(path: Path, view: View, fitted: list[Formatted]) -> list[tuple[Formatted, list[Path]]]:
        if out is None:
            return [(each, []) for each in fitted]
        picture, like = view.original(path), out / batch.names[path]
        return [
            (
                each,
                save_with_mask(picture, path, each.crop, like.with_stem(f"{like.stem}_{each.name}"), options.eight_bit),
            )
            for each in fitted
        ]

    for path, results in batch.staged(engine_of(options), fit, save_all):
        for each, saved in results:
            for note in each.crop.notes:
                say(f"{path}, {each.name}: {note}")
            tqdm.write(json.dumps(_record(path, each)) if options.json else "\n".join(map(str, saved)))
    return batch.status()


def _record(path: Path, formatted: Formatted) -> dict[str, Any]:
    boxes = {"crop": formatted.crop.box, "placement": formatted.placement, "title": formatted.title}
    record = {"image": str(path), "name": formatted.name, "size": formatted.format.size}
    return record | {name: box and box._asdict() for name, box in boxes.items()} | {"notes": formatted.crop.notes}
