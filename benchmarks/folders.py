"""Times whole commands from files to files, side by side with libvips. Start-up counts.

python -m benchmarks.folders PHOTOS [--count 100] [--repeats 3]

Its folders are made from any photos: JPEGs of 12 megapixels, with a camera's grain, and PNGs of 1024 pixels.
"""

from __future__ import annotations

import os
import subprocess
import sys
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PIL import Image, ImageOps

from cropper_core.geometry import Size
from cropper_core.imaging.finding import find_images

PEER = "libvips attention"
GRAIN = 0.08

# A program of its own, so that it pays for no import of ours. It uses every core, as we do.
LIBVIPS = """
import os, sys, pyvips
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

source, out, saving, *sizes = sys.argv[1:]

def crop(path):
    for size in sizes:
        width, height = map(int, size.split("x"))
        small = pyvips.Image.thumbnail(str(path), width, height=height, crop="attention")
        small.write_to_file(f"{out}/{path.stem}_{size}{path.suffix}[{saving}]")

with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(crop, sorted(Path(source).iterdir())))
"""


@dataclass(frozen=True)
class Job:
    title: str
    source_size: Size
    suffix: str
    sizes: tuple[str, ...]
    saving: str
    """Our own usual settings, in libvips' words."""

    def write_sources(self, photos: Sequence[Path], folder: Path) -> None:
        levels = np.random.default_rng(0).normal(128, 60, (*self.source_size[::-1], 3))
        grain = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        for number, photo in enumerate(photos):
            picture = ImageOps.fit(Image.open(photo).convert("RGB"), self.source_size)
            picture = Image.blend(picture, grain, GRAIN) if self.suffix == ".jpg" else picture
            picture.save(folder / f"{number:04}{self.suffix}", quality=92)

    def command(self, contender: str, source: str, out: str) -> list[str]:
        if contender == PEER:
            return [sys.executable, "-c", LIBVIPS, source, out, self.saving, *self.sizes]
        options = ["--out", out, "--engine", contender, "--device", "cpu", *(f"--size={size}" for size in self.sizes)]
        return [sys.executable, "-m", "cropper_core", "crop", source, "--quiet", *options]


JOBS = (
    Job("JPEGs of 12 MP to 512x512", (4000, 3000), ".jpg", ("512x512",), "Q=95"),
    Job(
        "PNGs of 1024 px to four formats",
        (1024, 1024),
        ".png",
        ("768x768", "640x800", "504x896", "896x504"),
        "compression=3,filter=all",
    ),
)


def measured(job: Job, contender: str, source: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and megabytes written."""
    with TemporaryDirectory() as out:
        start, before = perf_counter(), os.times()
        subprocess.run(job.command(contender, source, out), check=True)
        wall, after = perf_counter() - start, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return wall, cpu, sum(file.stat().st_size for file in Path(out).iterdir()) / 1e6


def compare(job: Job, photos: Sequence[Path], engines: Sequence[str], repeats: int) -> None:
    runs = defaultdict(list)
    with TemporaryDirectory() as source:
        job.write_sources(photos, Path(source))
        for contender in [PEER, *engines] * repeats:
            runs[contender].append(measured(job, contender, source))
    medians = {contender: list(map(median, zip(*own, strict=True))) for contender, own in runs.items()}
    print(f"{len(photos)} {job.title}")
    for contender, (wall, cpu, megabytes) in medians.items():
        print(f"  {contender:18} {wall:6.2f} s  {wall / medians[PEER][0]:5.2f}x  CPU {cpu:6.2f} s  {megabytes:6.1f} MB")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--engines", nargs="+", default=["fast", "best"])
    options = parser.parse_args()
    photos = list(islice(cycle(find_images([options.photos])), options.count))
    if not photos:
        parser.error(f"There are no photos in {options.photos}.")
    for job in JOBS:
        compare(job, photos, options.engines, options.repeats)


if __name__ == "__main__":
    main()
