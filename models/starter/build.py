"""Builds the starter library from pictures.json. See the README beside this file."""

from __future__ import annotations

import json
import shutil
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from cropper_core import Box, Crop, Crops
from cropper_core.colour.steps import Step
from cropper_core.constraints.parsing import parse_ratio
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.geometry import frame, iou
from cropper_core.imaging.pixels import as_pixels, size_of
from cropper_core.library.examples import Label
from cropper_core.library.folder import STARTER, mask_name, open_library, parts_in
from cropper_core.library.writing import Entry, add_examples
from cropper_core.subjects.subject import Subject
from cropper_core.support.models import Models

RATIOS = ("9:16", "2:3", "4:5", "1:1", "4:3", "16:9")
SUBJECT_TIGHTNESS = 0.5

_SAME_SUBJECT = 0.6
# A straight line from the ranker's score to GAICD's ratings, fitted on training photos.
_RATING_AT_ZERO, _RATING_SLOPE = 2.42, 0.81


def labelled(record: dict[str, Any], pixels: torch.Tensor) -> tuple[list[Label], list[Box]]:
    """The crops, and the subjects that some are composed around: those listed, and the picture's core."""
    scale, image = frame(size_of(pixels)), load_engine().analyse(pixels)
    *subjects, core = (Box.from_edges(np.array(box) * scale / 100) for box in [*record["subjects"], record["keep"]])
    if all(iou(np.array(core.edges), np.array(each.edges)) < _SAME_SUBJECT for each in subjects):
        subjects.append(core)

    def crops(ratio: str | None, top: int = 1, **options: Any) -> Crops:
        return image.crop([Constraints.parse(ratio, **options)], top)[0]

    def label(found: Crop, rating: float | None = None, ratio: str | None = None, subject: int | None = None) -> Label:
        edges = np.round(found.box.edges / scale, 4).tolist()
        return Label._make([*edges, rating, round(parse_ratio(ratio), 4) if ratio else None, subject])

    labels = []
    for found in crops(None, 5, keep=core, margin=0.02):
        labels.append(label(found, round(float(np.clip(_RATING_AT_ZERO + _RATING_SLOPE * found.score, 1, 5)), 2)))
    labels += [label(crops(ratio, keep=core, margin=0.02)[0], ratio=ratio) for ratio in RATIOS]
    for number, subject in enumerate(subjects):
        for ratio in (None, *RATIOS):
            [found] = crops(ratio, mask=subject, margin=0.12, tightness=SUBJECT_TIGHTNESS)
            if ratio is None or not found.subject_cut:
                labels.append(label(found, ratio=ratio, subject=number))
    return labels, subjects


def entry(record: dict[str, Any], path: Path, random: np.random.Generator) -> Entry:
    crops, subjects = labelled(record, as_pixels(path))
    # These pictures' colour is good, so most are dulled before they are shown as colour examples.
    dulling = tuple(Step(name, round(random.uniform(0.8, 1), 2)) for name in ("contrast", "saturation", "brightness"))
    return Entry(path, crops, subjects, record["source"], record["licence"], dulling if random.random() < 0.8 else ())


def relabel(records: list[dict[str, Any]]) -> None:
    """New crops for the pictures as they are shipped. Their embeddings and colour edits stay."""
    library, by_source = open_library(), {record["source"]: record for record in records}
    [part], lines = parts_in(STARTER), []
    for example in library:
        picture = library.thumbnail(example)
        labels, subjects = labelled(by_source[example.source], as_pixels(picture))
        for number, subject in enumerate(subjects):
            mask = Subject(subject, "subject", 1, picture.size).mask
            Image.fromarray(mask).save(STARTER / mask_name(example.id, number))
        lines.append(replace(example, labels=tuple(labels)).to_line())
    (STARTER / "parts" / f"{part}.jsonl").write_bytes(b"".join(lines))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="searched in depth for the pictures; none only relabels")
    files = {path.name: path for folder in parser.parse_args().folders for path in folder.rglob("*.*")}
    records = json.loads(Path(__file__).with_name("pictures.json").read_bytes())
    if not files:
        return relabel(records)
    random = np.random.default_rng(0)
    entries = [entry(record, files[record["file"]], random) for record in records]
    notices = (STARTER / "CREDITS.md").read_bytes()
    shutil.rmtree(STARTER)
    add_examples(STARTER, entries, Models.on("cpu"))
    (STARTER / "CREDITS.md").write_bytes(notices)


if __name__ == "__main__":
    main()
