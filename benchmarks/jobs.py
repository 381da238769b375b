"""Measures video, training sets and taste.

python -m benchmarks.jobs DATA
"""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cropper_core import Box, InputError, bucket_folder, crop, reframe
from cropper_core.evaluation.metrics import cuts_head
from cropper_core.geometry import Edges, centres_of, frame, iou, largest_sides, sides_of
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.reading import encoded
from cropper_core.library.matching import find_crop
from cropper_core.library.own import own_entry
from cropper_core.library.writing import add_examples
from cropper_core.results import DOUBTFUL
from cropper_core.support.models import Models

from .pictures import Pictures, parser_for, read, show

_FRAMES, _HD = 90, np.array([1920, 1080])
_EXAMPLES = 30


def pan(photo: Image.Image, head: Edges) -> tuple[list[NDArray[np.uint8]], Edges] | None:
    """Three seconds of 1080p that take the head from one side to the other and halfway back, and where it is."""
    scale = max(2600 / photo.width, _HD[1] / photo.height)
    pixels, head = np.array(photo.resize(tuple(np.ceil(np.array(photo.size) * scale).astype(int)))), head * scale
    if (sides_of(head) > 0.85 * largest_sides((1920, 1080), 9 / 16)).any():
        return None
    top = int(np.clip(centres_of(head)[1] - 0.4 * _HD[1], 0, len(pixels) - _HD[1]))
    first, last = max(0, head[2] + 20 - _HD[0]), min(pixels.shape[1] - _HD[0], head[0] - 20)
    lefts = (first + max(last - first, 0) * (1 - np.cos(np.linspace(0, 1.5 * np.pi, _FRAMES))) / 2).astype(int)
    lefts = lefts.clip(0, pixels.shape[1] - _HD[0])
    heads = np.array([head - [left, top, left, top] for left in lefts])
    return [pixels[top : top + _HD[1], left : left + _HD[0]].copy() for left in lefts], heads


def video(pictures: Pictures, engines: Sequence[str]) -> None:
    held, rates, moved = defaultdict(list), defaultdict(list), defaultdict(list)
    flagged: dict[bool, dict[str, list[list[float]]]] = {True: defaultdict(list), False: defaultdict(list)}
    noise = np.random.default_rng(0).normal(0, 8, (1080 + 30, 1920, 3)).astype(np.int16)
    for path, head in pictures.boxes("heads").items():
        if (clip := pan(read(path), head)) is None:
            continue
        frames, heads = clip
        still = [(frames[0] + noise[at : at + 1080]).clip(0, 255).astype(np.uint8) for at in range(0, 30, 2)] * 2
        held["centre"].append([100.0 * (not cuts_head(np.array([656, 0, 1264, 1080]), each)) for each in heads])
        for engine in engines:
            moved[engine].append([float(np.ptp(reframe(still, engine=engine), axis=0).max())])
            start = perf_counter()
            boxes = reframe(frames, engine=engine)
            rates[engine].append([_FRAMES / (perf_counter() - start)])
            cut = np.array([cuts_head(np.array(x.edges), y) for x, y in zip(boxes, heads, strict=True)])
            held[engine].append(list(100.0 * ~cut))
            doubts = np.array([100.0 * (each.doubt >= DOUBTFUL) for each in boxes.crops])
            for lost, by_engine in flagged.items():
                by_engine[engine].append(list(doubts[cut == lost]))
    show("Frames with the head in, %", held)
    show(
        "Clips with the head in on 98% of frames, %",
        {name: [[100.0 * (np.mean(x) >= 98)] for x in held[name]] for name in held},
    )
    for lost, by_engine in flagged.items():
        if all(any(clips) for clips in by_engine.values()):
            show(f"In doubt, of frames with the head {'out' if lost else 'in'}, %", by_engine)
    show("Movement in a still scene with noise, px", moved, 2)
    show("Frames a second at 1080p", rates, 0)


def training_set(pictures: Pictures, engines: Sequence[str], count: int = 2000) -> None:
    with TemporaryDirectory() as name:
        source, paths = Path(name, "in"), list(pictures.samples)[::8]
        source.mkdir()
        files = [encoded(ImageOps.contain(read(path), (1600, 1600)), "JPEG", quality=92) for path in paths]
        for number in range(count):
            (source / f"{number}.jpg").write_bytes(files[number % len(files)])
        for engine in engines:
            start = perf_counter()
            bucket_folder(source, Path(name, engine), engine=engine)
            print(f"| {engine}: {count / (perf_counter() - start):.1f} photos a second |")


def styles(pictures: Pictures) -> Iterator[tuple[str, dict[Path, Edges], Callable[[Edges], Edges]]]:
    def padded(box: Edges, *shares: float) -> Edges:
        return box + np.array(shares) * np.tile(sides_of(box), 2)

    yield "Tight on the person", pictures.boxes("people"), lambda box: padded(box, -0.15, -0.08, 0.15, 0.08)
    yield "Head and shoulders", pictures.boxes("heads"), lambda box: padded(box, -1, -0.4, 1, 1.5)


def taste(pictures: Pictures, engines: Sequence[str]) -> None:
    teaching = Pictures(pictures.data, "validation")
    for (title, examples, style), (_, unseen, _) in zip(styles(teaching), styles(pictures), strict=True):
        taught = list(examples)[:: max(1, len(examples) // _EXAMPLES)][:_EXAMPLES]
        shares = {path: style(box) / frame(read(path).size) for path, box in (examples | unseen).items()}
        overlaps = defaultdict(list)
        with TemporaryDirectory() as folder:
            add_examples(Path(folder), [own_entry(path, [shares[path].clip(0, 1)]) for path in taught], Models.on())
            for path in (path for path in unseen if path not in taught):
                for engine in engines:
                    for name, library in ((engine, None), (f"{engine} with the library", folder)):
                        [found] = crop(path, engine=engine, library=library)
                        overlaps[name].append(
                            [iou(found.box.edges / frame(found.source_size), shares[path].clip(0, 1))]
                        )
        show(f"{title}, IoU", overlaps, 3)


def pairs(pictures: Pictures, engines: Sequence[str]) -> None:
    """Each photo's own labelled crop, resized and recompressed; and the same crop offered for the next photo."""
    random, samples = np.random.default_rng(0), list(pictures.samples.values())[::8]
    found, wrong, fooled = [], [], []
    for sample, other in zip(samples, [*samples[1:], samples[0]], strict=True):
        box = Box.from_edges(sample.references[0])
        copy = read(sample.path).crop(box.edges).resize(tuple((np.array(box[2:]) * random.uniform(0.4, 2)).astype(int)))
        after = as_pixels(Image.open(io.BytesIO(encoded(copy, "JPEG", quality=int(random.integers(40, 90))))))
        overlaps = np.full(2, np.nan)
        for at, before in enumerate((sample, other)):
            with suppress(InputError):
                overlaps[at] = iou(find_crop(as_pixels(before.path), after) * frame(sample.size), np.array(box.edges))
        found.append([100.0 * (overlaps[0] >= 0.95)])
        wrong.append([100.0 * (overlaps[0] < 0.95)])
        fooled.append([100.0 * np.isfinite(overlaps[1])])
    show("Pairs, %", {"found": found, "misplaced": wrong, "a stranger accepted": fooled})


def main() -> None:
    parts: dict[str, Any] = {part.__name__: part for part in (video, training_set, taste, pairs)}
    options = parser_for(__doc__, list(parts)).parse_args()
    for name in options.only:
        parts[name](Pictures(options.data, options.split), options.engines)


if __name__ == "__main__":
    main()
