"""`cropper formats`"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..constraints.value import Constraints, SubjectKeywords
from ..engines import AnalysedImage
from ..jobs.formats.fitting import Formatted, extending, fit_formats, plan_of
from ..jobs.formats.lists import DEFAULT_FORMATS, Format, parse_formats
from ..jobs.stages import attempt
from ..results import Crops
from ..support.options import share_of
from ..support.text_files import read_text
from .cropping import CropRun, Outcomes, Record, Result
from .masks import Masks


def run(options: Namespace) -> int:
    formats = parse_formats([*map(read_text, options.list), *options.formats] or DEFAULT_FORMATS)
    masks = Masks(options)
    settings = share_of(vars(options), SubjectKeywords) | {"keep": None} | masks.shared
    constraints = extending(Constraints.of(settings), options.extend)
    return CropRun(options, masks, [_Wish(each, constraints) for each in formats]).run()


@dataclass(frozen=True)
class _Wish:
    format: Format
    constraints: Constraints

    @property
    def tag(self) -> str:
        return self.format.name

    @property
    def plan(self) -> list[Constraints]:
        return plan_of([self.format], self.constraints)

    def outcomes(self, image: AnalysedImage, constraints: Constraints) -> Outcomes:
        return [attempt(partial(self._fitted, image, constraints))]

    def skipped(self, notes: Sequence[str]) -> Result:
        return Result(self.tag, Crops(notes=notes), lambda result: None)

    def _fitted(self, image: AnalysedImage, constraints: Constraints) -> Result:
        fitted, reasons = fit_formats(image, [self.format], constraints)
        if not fitted:
            return self.skipped(reasons)
        return Result(self.tag, Crops([fitted[0].crop]), partial(_record, fitted[0]))


def _record(formatted: Formatted, result: Result) -> Record:
    [crop] = result.crops
    boxes = {"crop": crop.box, "placement": formatted.placement, "title": formatted.title}
    record = {
        "name": formatted.name,
        "size": formatted.format.size,
        **{name: box and box._asdict() for name, box in boxes.items()},
        "doubt": crop.doubt,
        "notes": crop.notes,
    }
    return record | {"file": str(result.files[0])} if result.files else record
