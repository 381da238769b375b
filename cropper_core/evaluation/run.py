"""Runs a scorer and the blind baselines over cases, through the same search that users get."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..engines import Engine
from ..errors import or_raise
from ..geometry import Box, edges_of
from ..imaging.pixels import as_pixels
from ..imaging.reading import plain, reading
from ..search.loop import search
from .baselines import BASELINES, CentredBox
from .cases import TOP, Case
from .metrics import Estimate, estimate

PRODUCT = "Cropper"


@dataclass(frozen=True)
class Answer:
    case: Case
    box: Box
    measures: dict[str, float]


@dataclass
class Table:
    answers: dict[str, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    """By method."""

    def estimates(self, method: str) -> dict[str, Estimate]:
        values: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
        for answer in self.answers[method]:
            for name, value in answer.measures.items():
                values[name][answer.case.path].append(value)
        return {name: estimate(list(each.values()), name.startswith("Median")) for name, each in values.items()}


def stored_pixels(path: Path) -> torch.Tensor:
    """Labels refer to the pixels as stored, so EXIF orientation is left alone."""
    with reading(path), Image.open(path) as image:
        return as_pixels(np.array(plain(image)))


def evaluate(cases: Iterable[Case], engine: Engine) -> dict[str, Table]:
    """Tables by name. Cases of one image that follow each other share one analysis."""
    tables: dict[str, Table] = defaultdict(Table)
    by_picture = ((list(group), stored_pixels(path)) for path, group in groupby(cases, key=lambda case: case.path))
    for group, outcome in engine.analyse_each(by_picture):
        image = or_raise(outcome)
        blind = {name: CentredBox(image.view.size, side_share) for name, side_share in BASELINES.items()}
        for case in group:
            results = {PRODUCT: (image.analysis, image.crop([case.constraints], TOP)[0])}
            for name, analysis in blind.items():
                if not (name == "whole image" and case.constraints.ratio):
                    results[name] = analysis, search(analysis, case.constraints, TOP)
            for name, (analysis_used, crops) in results.items():
                measures = case.mark_scorer(analysis_used) | case.mark(edges_of(crop.box for crop in crops))
                tables[case.table].answers[name].append(Answer(case, crops[0].box, measures))
    return dict(tables)
