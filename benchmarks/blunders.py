"""Counts blunders beyond those of `cropper eval blunders`, and checks that mirroring and resolution change nothing.

python -m benchmarks.blunders DATA
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from cropper_core import crop_formats
from cropper_core.evaluation.baselines import BASELINES, CENTRE, CentredBox
from cropper_core.evaluation.blunders.measures import halving
from cropper_core.evaluation.blunders.trials import ratios_for_people
from cropper_core.evaluation.cases import RATIOS, fitting_ratios
from cropper_core.evaluation.metrics import cuts_head
from cropper_core.geometry import (
    Edges,
    edges_of,
    frame,
    iou,
    largest_sides,
    mirrored_shares,
    share_kept,
    sides_of,
)
from models.ranker.titles import fonts_in, with_titles

from .pictures import Pictures, parser_for, read, show


class Trial(NamedTuple):
    picture: Image.Image
    ratios: Sequence[float | None]
    blunders: Callable[[Edges], bool]


def boxes_for(engine: str, picture: Image.Image, ratios: Sequence[float | None]) -> Edges:
    if engine != CENTRE:
        return edges_of(crops[0].box for crops in crop_formats(picture, ratios, engine))
    return np.array([CentredBox(picture.size, BASELINES[CENTRE]).box_at(ratio) for ratio in ratios])


def count(title: str, trials: Iterable[Trial], engines: Sequence[str]) -> None:
    rates = defaultdict(list)
    for trial in (trial for trial in trials if trial.ratios):
        for engine in (*engines, CENTRE):
            rates[engine].append([100.0 * trial.blunders(box) for box in boxes_for(engine, *trial[:2])])
    show(f"{title}, %", rates)


def slices(box: Edges, text: Edges) -> bool:
    return bool(0.02 < share_kept(box, text) < 0.98)


def other_heads(pictures: Pictures, engines: Sequence[str]) -> None:
    def trials() -> Iterator[Trial]:
        for name, percent in json.loads(Path(__file__).with_name("other_heads.json").read_bytes()).items():
            picture = read(pictures.data / name)
            head = np.array(percent) / 100 * frame(picture.size)
            yield Trial(picture, fitting_ratios(picture.size, sides_of(head)), partial(cuts_head, head=head))

    count("Heads of animals and drawn characters cut", trials(), engines)


def people(pictures: Pictures, engines: Sequence[str]) -> None:
    def trial(path: Path, boxes: Edges) -> Trial:
        picture = read(path)
        return Trial(picture, ratios_for_people(picture.size, boxes), lambda box: halving(box, boxes).counts)

    count("The main person halved", (trial(path, box[None]) for path, box in pictures.boxes("people").items()), engines)


def text(pictures: Pictures, engines: Sequence[str]) -> None:
    fonts, random = fonts_in(Path("/usr/share/fonts"), held_out=True), np.random.default_rng(1)

    def trials() -> Iterator[Trial]:
        for path in [*list(pictures.samples)[::4], *pictures.generated]:
            picture, [shares] = with_titles(read(path), fonts, random)
            title = shares * frame(picture.size)
            # Could the largest crop hold it, or stand clear of it?
            beside = np.maximum(title[:2], picture.size - title[2:])
            clear = [ratio for ratio in RATIOS if (largest_sides(picture.size, ratio) <= beside).any()]
            ratios = {*fitting_ratios(picture.size, sides_of(title)), *clear}
            yield Trial(picture, [None, *ratios], partial(slices, text=title))

    count("Titles and logos sliced", trials(), engines)


def sameness(pictures: Pictures, engines: Sequence[str]) -> None:
    ratios, mirrored, enlarged = [None, *RATIOS], defaultdict(list), defaultdict(list)
    for path in [*pictures.samples, *pictures.generated][::10]:
        original = read(path)
        small, large = (ImageOps.contain(original, (side, side)) for side in (512, 4096))
        for engine in engines:
            boxes, flipped, big = (
                boxes_for(engine, x, ratios) / frame(x.size) for x in (small, ImageOps.mirror(small), large)
            )
            mirrored[engine].append(iou(boxes, mirrored_shares(flipped)))
            enlarged[engine].append(100.0 * (iou(boxes, big) >= 0.9))
    show("IoU with the mirror image's crop", mirrored, 3)
    show("The same crop at 512 and 4096 px, %", enlarged)


def main() -> None:
    parts = {part.__name__: part for part in (other_heads, people, text, sameness)}
    options = parser_for(__doc__, list(parts)).parse_args()
    for name in options.only:
        parts[name](Pictures(options.data, options.split), options.engines)


if __name__ == "__main__":
    main()
