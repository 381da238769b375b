"""`cropper crop`"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..constraints.parsing import plain_ratio, tag_of
from ..constraints.value import Constraints
from ..engines import AnalysedImage
from ..errors import InputError
from ..imaging.masks import MASK_OPTIONS
from ..jobs.stages import attempt
from ..method.pictures import trace_records
from ..results import Crop, Crops
from ..search.options import Selection
from .cropping import CropRun, Outcomes, Record, Result
from .masks import Masks
from .parser import ExactSize


def run(options: Namespace) -> int:
    top = Selection.of(vars(options)).top
    if options.trace and not options.json:
        raise InputError("--trace is part of the JSON output, so it needs --json.")
    masks = Masks(options)
    settings = {name: value for name, value in Constraints.given_in(vars(options)).items() if name not in MASK_OPTIONS}
    wishes = [
        _Wish(label, _constraints(label, settings | masks.shared), top, options.each, options.trace)
        for label in options.formats or [None]
    ]
    return CropRun(options, masks, wishes).run()


def _constraints(label: Any, settings: dict[str, Any]) -> Constraints:
    if isinstance(label, ExactSize):
        return Constraints.parse(size=label, **settings)
    return Constraints.parse(plain_ratio(label), **settings)


@dataclass(frozen=True)
class _Wish:
    label: str | None
    """As it was typed."""
    constraints: Constraints
    top: int
    each: bool
    trace: bool

    @property
    def tag(self) -> str:
        return tag_of(self.label or "crop")

    @property
    def plan(self) -> list[Constraints]:
        return [] if self.each else [self.constraints]

    def outcomes(self, image: AnalysedImage, constraints: Constraints) -> Outcomes:
        wanted = _for_each_subject(image, constraints) if self.each else {None: constraints}
        return [attempt(partial(self._searched, image, each, number)) for number, each in wanted.items()]

    def skipped(self, notes: Sequence[str]) -> Result:
        return self._result(Crops(notes=notes), None)

    def _searched(self, image: AnalysedImage, constraints: Constraints, subject: int | None) -> Result:
        return self._result(image.crop([constraints], self.top)[0], subject)

    def _result(self, crops: Crops, subject: int | None) -> Result:
        tag = f"{self.tag}_{subject}" if subject else self.tag
        return Result(tag, crops, partial(self._record, subject), ranked=self.top > 1)

    def _record(self, subject: int | None, result: Result) -> Record:
        boxes = [_crop_record(crop, file) for crop, file in zip_longest(result.crops, result.files)]
        trace = {"trace": trace_records(result.crops.trace)} if self.trace else {}
        return {"ratio": self.label, "crops": boxes} | _given(subject=subject, notes=result.crops.notes) | trace


def _for_each_subject(image: AnalysedImage, wanted: Constraints) -> dict[int | None, Constraints]:
    """By their numbers, from 1."""
    subjects = image.locator.each_for(wanted)
    if not subjects:
        # This names no subject that is there, so `if_missing` decides.
        return {None: replace(wanted, subject=wanted.subject or "the largest")}
    return {number: replace(wanted, subject=subject) for number, subject in enumerate(subjects, start=1)}


def _crop_record(crop: Crop, file: Path | None) -> Record:
    extras = _given(cues=crop.cues, canvas=crop.canvas and crop.canvas._asdict(), file=file and str(file))
    return {**crop.box._asdict(), "score": crop.score, "doubt": crop.doubt} | extras


def _given(**fields: object) -> Record:
    return {name: value for name, value in fields.items() if value}
