"""Turns each benchmark into questions for a cropper, with the way to mark its answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..constraints.parsing import parse_ratio
from ..constraints.value import Constraints
from ..errors import InputError
from ..geometry import Edges, Size, areas_of, largest_sides, sides_of
from ..imaging.finding import find_images
from ..search.protocols import Analysis
from ..support.options import require_choice
from . import metrics
from .datasets import READERS, Sample, image_size, read_dataset, read_heads

SETS = (*READERS, "heads", "generated")
TEST = "test"
UNSPLIT_SETS = ("flms", "heads", "generated")
"""These count as test data."""
HEAD_RATIOS = ("1:1", "4:5", "9:16", "16:9")
RATIOS = tuple(map(parse_ratio, HEAD_RATIOS))
TOP = 5

_HEADS_FILE = "heads.json"


@dataclass(frozen=True, eq=False)
class Case:
    table: str
    path: Path
    constraints: Constraints
    mark: Callable[[Edges], dict[str, float]]
    """From the top crops, to measures by name."""
    references: Edges | None = None
    mark_scorer: Callable[[Analysis], dict[str, float]] = lambda analysis: {}


def sets_in(data: Path, split: str = TEST) -> list[str]:
    names = [name for name in SETS if split == TEST or name not in UNSPLIT_SETS]
    return [name for name in names if (data / (_HEADS_FILE if name == "heads" else name)).exists()]


def folder_of(name: str, data: Path) -> Path:
    """`data` holds a folder named after the set, or is that folder."""
    return data / name if (data / name).is_dir() else data


def cases_of(name: str, data: Path, split: str) -> list[Case]:
    require_choice("set", name, SETS)
    if split != TEST and name in UNSPLIT_SETS:
        raise InputError(f"{name} has only a test split. Leave out --split, or that set.")
    root = folder_of(name, data)
    if name == "heads":
        return [case for path, head in unseen_boxes(data, _HEADS_FILE).items() for case in head_cases(path, head)]
    if name == "generated":
        return [case for path in find_images([root]) for case in unlabelled_cases(path)]
    return [case for sample in read_dataset(name, root, split) for case in labelled_cases(name, sample)]


def labelled_cases(name: str, sample: Sample) -> Iterator[Case]:
    references = sample.references

    def mark(boxes: Edges) -> dict[str, float]:
        measures = metrics.agreement(boxes[0], references, sample.size)
        if sample.ratings is not None:
            hit = metrics.max_overlap(boxes[:1], sample.boxes[metrics.among_best(sample.ratings, 5)]) >= metrics.HIT_IOU
            measures |= {"Hits %": 100.0 * hit}
        if name == "flms":
            measures |= {f"MaxOverlap@{k}": metrics.max_overlap(boxes[:k], references) for k in range(1, TOP + 1)}
        return measures

    def mark_scorer(analysis: Analysis) -> dict[str, float]:
        return {} if sample.ratings is None else metrics.ranking(analysis.score(sample.boxes), sample.ratings)

    yield Case(name.upper(), sample.path, Constraints(sample.ratio, mask=sample.subject), mark, references, mark_scorer)
    if name == "fcdb":
        width, height = sides_of(references[0])
        yield Case("FCDB, ratio given", sample.path, Constraints(width / height), mark, references)


def head_cases(path: Path, head: Edges) -> Iterator[Case]:
    def mark(boxes: Edges) -> dict[str, float]:
        return {"Heads cut %": 100.0 * metrics.cuts_head(boxes[0], head)}

    for ratio in fitting_ratios(image_size(path), sides_of(head)):
        yield Case("Heads", path, Constraints(ratio), mark, head[None])


def fitting_ratios(size: Size, sides: Edges) -> list[float]:
    """Those of the usual ratios at which a crop could hold a thing with these sides."""
    return [ratio for ratio in RATIOS if (sides <= largest_sides(size, ratio)).all()]


def unlabelled_cases(path: Path) -> Iterator[Case]:
    def mark(ratio: float | None, boxes: Edges) -> dict[str, float]:
        return {"Median area kept": areas_of(boxes[0]) / np.prod(largest_sides(image_size(path), ratio))}

    for label in ("free", "9:16", "16:9"):
        constraints = Constraints.parse(label)
        yield Case(f"Generated, {label}", path, constraints, partial(mark, constraints.ratio))


def unseen_boxes(data: Path, file_name: str) -> dict[Path, Edges]:
    """The boxes of heads or people in that file, less those of training pictures."""
    boxes = read_heads(data / file_name)
    for name in ("gaicd", "fcdb"):
        if any(path.is_relative_to(data / name) for path in boxes):
            unseen = {sample.path for sample in read_dataset(name, data / name, "test")}
            boxes = {path: box for path, box in boxes.items() if path in unseen or not path.is_relative_to(data / name)}
    return boxes
