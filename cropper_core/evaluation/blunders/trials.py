"""Turns the sources into pictures to crop, each with all that is asked of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from ...geometry import Edges, Size, placed, sides_of
from ...imaging.reading import plain, reading
from ..cases import RATIOS, fitting_ratios
from ..datasets import image_size
from . import measures, staging
from .measures import Measure
from .sources import Sources

Item = TypeVar("Item")

# These keep a run to about two minutes.
_SNAPSHOTS, _BORDERED, _PANORAMAS, _PLACINGS = 40, 30, 24, 2


class Check(NamedTuple):
    measure: Measure
    ratio: float | None
    label: Edges


class Trial(NamedTuple):
    source: Path
    picture: Image.Image
    checks: Sequence[Check]

    @property
    def ratios(self) -> list[float | None]:
        return list(dict.fromkeys(check.ratio for check in self.checks))


Recipe = Callable[[], Trial]
"""A trial is made when it is needed, so that few pictures are in memory."""


def recipes_of(sources: Sources, limit: int | None = None) -> list[Recipe]:
    """`limit` is the most pictures to take from each source."""
    checks: dict[Path, list[Check]] = defaultdict(list)
    for path, more in _untouched_checks(sources, limit):
        checks[path] += more
    untouched = [partial(_untouched, path, own) for path, own in checks.items() if own]
    return [*untouched, *_staged_recipes(sources, limit)]


def ratios_for_people(size: Size, people: Edges) -> list[float]:
    """Those that are wide enough for any one of them."""
    return fitting_ratios(size, sides_of(people).max(axis=0) * [1, 0])


def _untouched_checks(sources: Sources, limit: int | None) -> Iterator[tuple[Path, list[Check]]]:
    for path, subject in islice(sources.animals_and_vehicles().items(), limit):
        yield path, _where_it_fits(measures.SUBJECT_CUT, image_size(path), subject) + _doubt_checks(subject)
    for subjects in (sources.main_people(), sources.plain_objects()):
        for path, subject in islice(subjects.items(), limit):
            yield path, _doubt_checks(subject)
    for path, people in islice(sources.tall_people().items(), limit):
        yield path, _checks(measures.ANYONE_HALVED, ratios_for_people(image_size(path), people), people)
    for measure, paths in (
        (measures.LEFT_WHOLE, sources.designs()),
        (measures.STILL_CROPPED, _spread(sources.loose_snapshots(), _SNAPSHOTS)),
        (measures.FALSE_BORDER, sources.borderless()),
    ):
        for path in paths[:limit]:
            width, height = size = image_size(path)
            yield path, [Check(measure, width / height, placed(np.zeros(2), np.array(size)))]


def _staged_recipes(sources: Sources, limit: int | None) -> Iterator[Recipe]:
    for index, (path, thing) in enumerate(islice(sources.plain_objects().items(), limit)):
        for placing in range(_PLACINGS):
            yield partial(_object_trial, path, thing, _PLACINGS * index + placing)
    for seed, path in enumerate(_spread(sources.photos(), _BORDERED)[:limit]):
        for jpeg in (False, True):
            yield partial(_border_trial, path, seed, jpeg)
    if scenery := sources.scenery():
        portraits = list(sources.portraits().items())
        for seed, (path, head) in enumerate(_spread(portraits, _PANORAMAS)[:limit]):
            yield partial(_panorama_trial, path, head, scenery, seed)
    for seed, (path, head) in enumerate(islice(sources.heads().items(), limit)):
        if fitting_ratios(image_size(path), sides_of(head)):
            yield partial(_logo_trial, path, head, seed)


def _untouched(path: Path, checks: Sequence[Check]) -> Trial:
    return Trial(path, _read(path), checks)


def _object_trial(path: Path, thing: Edges, seed: int) -> Trial:
    picture, moved = staging.off_centre(_read(path), thing, seed)
    return Trial(path, picture, _where_it_fits(measures.OBJECT_CUT, picture.size, moved))


def _border_trial(path: Path, seed: int, jpeg: bool) -> Trial:
    picture, photo = staging.bordered(_read(path), seed, jpeg)
    measure = measures.JPEG_BORDER_KEPT if jpeg else measures.BORDER_KEPT
    return Trial(path, picture, _checks(measure, [None, *RATIOS], photo))


def _panorama_trial(path: Path, head: Edges, scenery: Sequence[Path], seed: int) -> Trial:
    picture, moved = staging.panorama(_read(path), head, [_read(scene) for scene in scenery], seed)
    return Trial(path, picture, [Check(measures.PANORAMA_MISSED, 1.0, moved)])


def _logo_trial(path: Path, head: Edges, seed: int) -> Trial:
    picture = staging.with_logo(_read(path), head, seed)
    return Trial(path, picture, _where_it_fits(measures.HEAD_CUT_FOR_LOGO, picture.size, head))


def _checks(measure: Measure, ratios: Iterable[float | None], label: Edges) -> list[Check]:
    return [Check(measure, ratio, label) for ratio in ratios]


def _where_it_fits(measure: Measure, size: Size, label: Edges) -> list[Check]:
    return _checks(measure, fitting_ratios(size, sides_of(label)), label)


def _doubt_checks(subject: Edges) -> list[Check]:
    return _checks(measures.BAD_FLAGGED, RATIOS, subject) + _checks(measures.GOOD_FLAGGED, RATIOS, subject)


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(count, len(items)), dtype=int)]


def _read(path: Path) -> Image.Image:
    """Labels refer to the pixels as stored, so the EXIF orientation is dropped."""
    with reading(path), Image.open(path) as image:
        return Image.fromarray(np.asarray(plain(image).convert("RGB")))
