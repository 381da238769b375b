"""Builds the starter library from pictures.json. See the README beside this file."""

from __future__ import annotations

import json
import shutil
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cropper_core import Box, crop
from cropper_core.colour.steps import Step
from cropper_core.constraints.parsing import parse_ratio
from cropper_core.geometry import frame
from cropper_core.imaging.pixels import as_pixels, size_of
from cropper_core.library.examples import Label
from cropper_core.library.folder import STARTER
from cropper_core.library.writing import Entry, add_examples
from cropper_core.support.models import Models

RATIOS = ("9:16", "2:3", "4:5", "1:1", "4:3", "16:9")
SUBJECT_TIGHTNESS = 0.35

# A straight line from the ranker's score to GAICD's ratings, fitted on training photos.
_RATING_AT_ZERO, _RATING_SLOPE = 2.42, 0.81


def entry(record: dict[str, Any], path: Path, random: np.random.Generator) -> Entry:
    pixels = as_pixels(path)
    scale = frame(size_of(pixels))

    def box(percent: list[int]) -> Box:
        return Box.from_edges(np.array(percent) * scale / 100)

    subjects, core = [box(percent) for percent in record["subjects"]], box(record["keep"])

    def labels() -> Iterator[list[Any]]:
        for found in crop(pixels, mask=core, margin=0.02, top=5):
            rating = round(float(np.clip(_RATING_AT_ZERO + _RATING_SLOPE * found.score, 1, 5)), 2)
            yield [*found.box.edges / scale, rating]
        for ratio in RATIOS:
            found = crop(pixels, ratio, core, margin=0.02)[0]
            yield [*found.box.edges / scale, None, round(parse_ratio(ratio), 4)]
        for number, subject in enumerate(subjects):
            found = crop(pixels, mask=subject, margin=0.08, tightness=SUBJECT_TIGHTNESS)[0]
            yield [*found.box.edges / scale, None, None, number]

    # These pictures' colour is good, so most are dulled before they are shown as colour examples.
    dulling = tuple(Step(name, round(random.uniform(0.8, 1), 2)) for name in ("contrast", "saturation", "brightness"))
    crops = [Label(*values) for values in labels()]
    return Entry(path, crops, subjects, record["source"], record["licence"], dulling if random.random() < 0.8 else ())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="searched in depth for the pictures, by name")
    files = {path.name: path for folder in parser.parse_args().folders for path in folder.rglob("*.*")}
    records = json.loads(Path(__file__).with_name("pictures.json").read_bytes())
    random = np.random.default_rng(0)
    entries = [entry(record, files[record["file"]], random) for record in records]
    notices = (STARTER / "CREDITS.md").read_bytes()
    shutil.rmtree(STARTER)
    add_examples(STARTER, entries, Models.on("cpu"))
    (STARTER / "CREDITS.md").write_bytes(notices)


if __name__ == "__main__":
    main()
