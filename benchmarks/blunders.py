"""Counts the blunders that users notice, and checks that mirroring and resolution change nothing.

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
from cropper_core.constraints.parsing import parse_ratio
from cropper_core.evaluation.cases import HEAD_RATIOS
from cropper_core.evaluation.metrics import cuts_head
from cropper_core.geometry import Edges, areas_of, edges_of, frame, iou, largest_sides, overlap, placed, sides_of
from models.ranker.titles import fonts_in, with_titles

from .pictures import Pictures, parser_for, read, show

RATIOS = [parse_ratio(ratio) for ratio in HEAD_RATIOS]
CENTRE = "centre"


class Trial(NamedTuple):
    picture: Image.Image
    ratios: Sequence[float | None]
    blunders: Callable[[Edges], bool]


def boxes_for(engine: str, picture: Image.Image, ratios: Sequence[float | None]) -> Edges:
    if engine != CENTRE:
        return edges_of(crops[0].box for crops in crop_formats(picture, ratios, engine))
    sides = np.array([largest_sides(picture.size, ratio) * (1 if ratio else 0.9) for ratio in ratios])
    return placed((picture.size - sides) / 2, sides)


def count(title: str, trials: Iterable[Trial], engines: Sequence[str]) -> None:
    rates = defaultdict(list)
    for trial in (trial for trial in trials if trial.ratios):
        for engine in (*engines, CENTRE):
            rates[engine].append([100.0 * trial.blunders(box) for box in boxes_for(engine, *trial[:2])])
    show(f"{title}, %", rates)


def fitting(picture: Image.Image, sides: Edges) -> list[float]:
    return [ratio for ratio in RATIOS if (sides <= largest_sides(picture.size, ratio)).all()]


def halves(box: Edges, people: Edges) -> bool:
    """Whether a side of the crop leaves between a fifth and four fifths of someone's width."""
    kept = (np.minimum(box[2], people[:, 2]) - np.maximum(box[0], people[:, 0])) / sides_of(people)[:, 0]
    return bool(((kept > 0.2) & (kept < 0.8) & (overlap(box, people) > 0)).any())


def slices(box: Edges, text: Edges) -> bool:
    return bool(0.02 < overlap(box, text) / areas_of(text) < 0.98)


def other_heads(pictures: Pictures, engines: Sequence[str]) -> None:
    def trials() -> Iterator[Trial]:
        for name, percent in json.loads(Path(__file__).with_name("other_heads.json").read_bytes()).items():
            picture = read(pictures.data / name)
            head = np.array(percent) / 100 * frame(picture.size)
            yield Trial(picture, fitting(picture, sides_of(head)), partial(cuts_head, head=head))

    count("Heads of animals and drawn characters cut", trials(), engines)


def people(pictures: Pictures, engines: Sequence[str]) -> None:
    def trial(path: Path, boxes: Edges) -> Trial:
        picture = read(path)
        return Trial(picture, fitting(picture, sides_of(boxes).max(axis=0) * [1, 0]), partial(halves, people=boxes))

    count("The main person halved", (trial(path, box[None]) for path, box in pictures.boxes("people").items()), engines)
    if pictures.split == "test":
        coco, groups = json.loads((pictures.data / "coco/annotations/instances_val2017.json").read_bytes()), {}
        for image in coco["images"]:
            own = [
                x["bbox"]
                for x in coco["annotations"]
                if (x["image_id"], x["category_id"], x["iscrowd"]) == (image["id"], 1, 0)
            ]
            if tall := [placed(*np.reshape(box, (2, 2))) for box in own if box[3] > image["height"] / 4]:
                groups[pictures.data / "coco/val2017" / image["file_name"]] = np.array(tall)
        count("Anyone halved, on COCO", (trial(path, boxes) for path, boxes in groups.items()), engines)


def text(pictures: Pictures, engines: Sequence[str]) -> None:
    fonts, random = fonts_in(Path("/usr/share/fonts"), held_out=True), np.random.default_rng(1)

    def trials() -> Iterator[Trial]:
        for path in [*list(pictures.samples)[::4], *pictures.generated]:
            picture, [shares] = with_titles(read(path), fonts, random)
            title = shares * frame(picture.size)
            # Could the largest crop hold it, or stand clear of it?
            beside = np.maximum(title[:2], picture.size - title[2:])
            clear = [ratio for ratio in RATIOS if (largest_sides(picture.size, ratio) <= beside).any()]
            yield Trial(picture, [None, *{*fitting(picture, sides_of(title)), *clear}], partial(slices, text=title))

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
            mirrored[engine].append(iou(boxes, flipped[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]))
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
