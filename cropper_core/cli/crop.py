"""`cropper crop`"""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..constraints.parsing import plain_ratio, tag_of
from ..constraints.value import Constraints
from ..engines import AnalysedImage
from ..errors import CropperError, InputError
from ..imaging.masks import MASK_OPTIONS
from ..imaging.views import View
from ..jobs.stages import attempt
from ..method.pictures import trace_records
from ..results import Crop, Crops
from ..search.options import Selection
from .batch import Batch, engine_of, out_folder, save_with_mask, say
from .masks import Masks, MissingMask
from .parser import ExactSize


@dataclass
class _Result:
    """For one picture in one format."""

    label: str | None
    crops: Crops | CropperError
    subject: int | None = None
    """With --each, which of the picture's subjects, from 1."""
    files: list[Path] = field(default_factory=list)


def run(options: Namespace) -> int:
    top = Selection.of(vars(options)).top
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    masks = Masks(options)
    if masks.has_subject and (options.each or options.subject):
        raise InputError(
            "--mask says what the crop is about, and so do --subject and --each. To only protect, use --keep."
        )
    formats, out = _formats(options, masks), out_folder(options)
    batch = Batch(options.paths, [out, *masks.paths], tags=map(_tag, formats))

    def search(path: Path, image: AnalysedImage) -> list[_Result]:
        try:
            own = masks.own(batch.names[path])
        except MissingMask as missing:
            if options.if_missing != "skip":
                raise
            return [_Result(None, Crops(notes=[f"{missing} It is skipped."]))]
        results = []
        for label, constraints in formats.items():
            for number, wanted in _for_each_subject(image, replace(constraints, **own), options.each):
                results.append(_Result(label, attempt(partial(_crops, image, wanted, top)), number))
        return results

    def save_all(path: Path, view: View, results: list[_Result]) -> list[_Result]:
        wanted = [result for result in results if isinstance(result.crops, Crops) and result.crops]
        if out and wanted:
            picture = view.original(path)
            for result in wanted:
                _save(result, picture, path, out / batch.names[path], top > 1, options.eight_bit)
        return results

    for path, results in batch.staged(engine_of(options), search, save_all):
        _report(path, results, batch, options)
    return batch.status()


def _formats(options: Namespace, masks: Masks) -> dict[str | None, Constraints]:
    settings = {name: value for name, value in Constraints.given_in(vars(options)).items() if name not in MASK_OPTIONS}
    return {label: _constraints(label, settings | masks.shared) for label in options.formats or [None]}


def _constraints(label: Any, settings: dict[str, Any]) -> Constraints:
    if isinstance(label, ExactSize):
        return Constraints.parse(size=label, **settings)
    return Constraints.parse(plain_ratio(label), **settings)


def _for_each_subject(image: AnalysedImage, wanted: Constraints, each: bool) -> list[tuple[int | None, Constraints]]:
    if not each:
        return [(None, wanted)]
    subjects = image.locator.each_for(wanted)
    if not subjects:
        # This names no subject that is there, so `if_missing` decides.
        return [(None, replace(wanted, subject=wanted.subject or "the largest"))]
    return [(number, replace(wanted, subject=subject)) for number, subject in enumerate(subjects, start=1)]


def _crops(image: AnalysedImage, constraints: Constraints, top: int) -> Crops:
    return image.crop([constraints], top)[0]


def _save(result: _Result, picture: Image.Image, source: Path, like: Path, ranked: bool, eight_bit: bool) -> None:
    assert isinstance(result.crops, Crops)
    for rank, crop in enumerate(result.crops, start=1):
        numbers = [result.subject, rank if ranked else None]
        stem = "_".join([like.stem, _tag(result.label), *(str(number) for number in numbers if number)])
        result.files.append(save_with_mask(picture, source, crop, like.with_stem(stem), eight_bit)[0])


def _tag(label: str | None) -> str:
    return tag_of(label or "crop")


def _report(path: Path, results: list[_Result], batch: Batch, options: Namespace) -> None:
    """Formats often share a note or an error, which is said once."""
    for error in {str(each.crops): each.crops for each in results if isinstance(each.crops, CropperError)}.values():
        batch.fail(path, error)
    found = [(result, result.crops) for result in results if isinstance(result.crops, Crops)]
    for note in dict.fromkeys(note for _, crops in found for note in crops.notes):
        say(f"{path}: {note}")
    for result, crops in found:
        if options.json:
            trace = {"trace": trace_records(crops.trace)} if options.trace else {}
            tqdm.write(json.dumps(_record(path, result, crops) | trace))
        elif result.files:
            tqdm.write("\n".join(map(str, result.files)))


def _record(path: Path, result: _Result, crops: Crops) -> dict[str, Any]:
    boxes = [_crop_record(crop, file) for crop, file in zip_longest(crops, result.files)]
    extras = {"subject": result.subject, "notes": crops.notes}
    return {"image": str(path), "ratio": result.label, "crops": boxes} | {k: v for k, v in extras.items() if v}


def _crop_record(crop: Crop, file: Path | None) -> dict[str, Any]:
    extras = {"cues": crop.cues, "canvas": crop.canvas and crop.canvas._asdict(), "file": file and str(file)}
    return {**crop.box._asdict(), "score": crop.score} | {name: value for name, value in extras.items() if value}
