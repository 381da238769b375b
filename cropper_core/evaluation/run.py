"""Runs a scorer and the blind baselines over cases, through the same search that users get."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..engines import proposer_for
from ..geometry import Box, edges_of
from ..images import as_pixels, plain, reading
from ..pipeline import search
from ..proposers import Proposer
from ..scorers import Look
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


def evaluate(cases: Iterable[Case], look_at: Callable[[Path], Look]) -> dict[str, Table]:
    """Tables by name. Cases of one image that follow each other share one look."""
    tables: dict[str, Table] = defaultdict(Table)
    for path, group in groupby(cases, key=lambda case: case.path):
        look = look_at(path)
        methods: dict[str, tuple[Look, Proposer]] = {PRODUCT: (look, proposer_for(look))}
        for name, side_share in BASELINES.items():
            blind = CentredBox(look.image_size, side_share)
            methods[name] = blind, blind.propose
        for case in group:
            for name, (view, proposer) in methods.items():
                if name == "whole image" and case.constraints.ratio:
                    continue
                boxes = [crop.box for crop in search(view, case.constraints, TOP, proposer)]
                measures = case.mark_scorer(view) | case.mark(edges_of(boxes))
                tables[case.table].answers[name].append(Answer(case, boxes[0], measures))
    return dict(tables)
