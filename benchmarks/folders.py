"""Times whole commands from files to files, side by side with a peer. Start-up counts.

python -m benchmarks.folders PHOTOS [--count 100] [--repeats 3] [--jobs jpeg png set video]

Its folders are made from any photos: JPEGs of 12 megapixels, with a camera's grain, PNGs of 1024 pixels,
and a clip of 1080p that pans over four of them, with grain that changes from frame to frame.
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

import av
import numpy as np
from PIL import Image, ImageOps

from cropper_core.geometry import Size
from cropper_core.imaging.finding import find_images

PEER = "peer"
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


# The same decoder, filters, encoder and preset as ours, with a box that never moves.
FIXED_CROP = """
import av, sys

with av.open(sys.argv[1] + "/clip.mp4") as source, av.open(sys.argv[2] + "/clip.mp4", "w") as out:
    stream = source.streams.video[0]
    track = out.add_stream("libx264", stream.guessed_rate, {"crf": "18", "preset": "veryfast"}, width=608, height=1080)
    stream.codec_context.thread_type = track.codec_context.thread_type = "AUTO"
    graph = av.filter.Graph()
    graph.link_nodes(graph.add_buffer(template=stream), graph.add("crop", "608:1080"), graph.add("buffersink"))
    graph.configure()
    for frame in source.decode(stream):
        graph.push(frame)
        cut = graph.pull()
        cut.pict_type = av.video.frame.PictureType.NONE
        out.mux(track.encode(cut))
    out.mux(track.encode(None))
"""


def grain_of(size: Size) -> Image.Image:
    levels = np.random.default_rng(0).normal(128, 60, (*size[::-1], 3))
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def ours(engine: str, command: str, source: str, out: str, *options: str) -> list[str]:
    shared = ["--out", out, "--engine", engine, "--device", "cpu", "--quiet"]
    return [sys.executable, "-m", "cropper_core", command, source, *shared, *options]


@dataclass(frozen=True)
class Stills:
    """The peer is libvips' attention thumbnails."""

    title: str
    source_size: Size
    suffix: str
    sizes: tuple[str, ...]
    saving: str
    """Our own usual settings, in libvips' words."""
    own_command: tuple[str, ...] = ()
    """With its options, in place of `crop` to those sizes."""

    def write_sources(self, photos: Sequence[Path], folder: Path) -> None:
        grain = grain_of(self.source_size)
        for number, photo in enumerate(photos):
            picture = ImageOps.fit(Image.open(photo).convert("RGB"), self.source_size)
            picture = Image.blend(picture, grain, GRAIN) if self.suffix == ".jpg" else picture
            picture.save(folder / f"{number:04}{self.suffix}", quality=92)

    def command(self, contender: str, source: str, out: str) -> list[str]:
        if contender == PEER:
            return [sys.executable, "-c", LIBVIPS, source, out, self.saving, *self.sizes]
        command, *options = self.own_command or ("crop", *(f"--size={size}" for size in self.sizes))
        return ours(contender, command, source, out, *options)


class Clip:
    """The peer is a fixed crop."""

    title = "20 s of 1080p to 9:16"

    def write_sources(self, photos: Sequence[Path], folder: Path) -> None:
        grain, random = grain_of((2400, 1200)), np.random.default_rng(0)

        def part(picture: Image.Image, x: int, y: int) -> Image.Image:
            return picture.crop((x, y, x + 1920, y + 1080))

        with av.open(str(folder / "clip.mp4"), "w") as clip:
            options = {"crf": "20", "preset": "veryfast"}
            track = clip.add_stream("libx264", 30, options, width=1920, height=1080)
            for photo in islice(cycle(photos), 4):
                scene = ImageOps.fit(Image.open(photo).convert("RGB"), grain.size)
                for step in range(150):
                    shown = Image.blend(
                        part(scene, 3 * step, step // 2), part(grain, *random.integers(120, size=2).tolist()), GRAIN
                    )
                    clip.mux(track.encode(av.VideoFrame.from_image(shown)))
            clip.mux(track.encode(None))

    def command(self, contender: str, source: str, out: str) -> list[str]:
        if contender == PEER:
            return [sys.executable, "-c", FIXED_CROP, source, out]
        return ours(contender, "reframe", source, out, "--ratio", "9:16")


Job = Stills | Clip
_FOUR_SIZES = ("768x768", "640x800", "504x896", "896x504")
JOBS: dict[str, Job] = {
    "jpeg": Stills("JPEGs of 12 MP to 512x512", (4000, 3000), ".jpg", ("512x512",), "Q=95"),
    "png": Stills("PNGs of 1024 px to four formats", (1024, 1024), ".png", _FOUR_SIZES, "compression=3,filter=all"),
    "set": Stills(
        "JPEGs of 12 MP to a training set", (4000, 3000), ".jpg", ("576x448",), "Q=95", ("buckets", "--buckets=sd15")
    ),
    "video": Clip(),
}


def measured(job: Job, contender: str, source: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and megabytes written."""
    with TemporaryDirectory() as out:
        start, before = perf_counter(), os.times()
        subprocess.run(job.command(contender, source, out), check=True)
        wall, after = perf_counter() - start, os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return wall, cpu, sum(file.stat().st_size for file in Path(out).rglob("*")) / 1e6


def compare(job: Job, photos: Sequence[Path], engines: Sequence[str], repeats: int) -> None:
    runs = defaultdict(list)
    with TemporaryDirectory() as source:
        job.write_sources(photos, Path(source))
        for contender in [PEER, *engines] * repeats:
            runs[contender].append(measured(job, contender, source))
    medians = {contender: list(map(median, zip(*own, strict=True))) for contender, own in runs.items()}
    print(job.title)
    for contender, (wall, cpu, megabytes) in medians.items():
        print(f"  {contender:6} {wall:6.2f} s  {medians[PEER][0] / wall:5.2f}x  CPU {cpu:6.2f} s  {megabytes:6.1f} MB")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--engines", nargs="+", default=["fast", "best"])
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    options = parser.parse_args()
    photos = list(islice(cycle(find_images([options.photos])), options.count))
    if not photos:
        parser.error(f"There are no photos in {options.photos}.")
    for name in options.jobs:
        compare(JOBS[name], photos, options.engines, options.repeats)


if __name__ == "__main__":
    main()
