"""Times four formats of one decoded photo, side by side with libvips and smartcrop.py.

python -m benchmarks.speed PHOTO...
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from time import perf_counter, sleep

import numpy as np
import pyvips
import smartcrop
from PIL import Image

from cropper_core import Box, apply_crop, crop, crop_formats, paste_crop
from cropper_core.constraints.parsing import parse_ratio
from cropper_core.geometry import largest_sides

FORMATS = ("1:1", "4:5", "9:16", "16:9")
LONG_SIDE = 1024
PEER = "libvips attention, four formats"


def contenders(photo: Image.Image) -> dict[str, Callable[[], object]]:
    array = np.array(photo)
    sizes = [[int(side) for side in largest_sides(photo.size, parse_ratio(ratio))] for ratio in FORMATS]

    small = Box(photo.width // 2, photo.height // 2, photo.width // 10, photo.height // 10)
    middle = Box(photo.width // 4, photo.height // 4, photo.width // 2, photo.height // 2)
    edited = 255 - np.array(photo.crop(middle.edges))

    def libvips() -> object:
        image = pyvips.Image.new_from_memory(array.data, *photo.size, 3, "uchar")
        return [image.smartcrop(*size, interesting="attention") for size in sizes]

    return {
        PEER: libvips,
        "fast, four formats": lambda: crop_formats(array, FORMATS, "fast", device="cpu"),
        "fast, four formats, from PIL": lambda: crop_formats(photo, FORMATS, "fast", device="cpu"),
        "fast, one format": lambda: crop(array, "9:16", engine="fast", device="cpu"),
        "fast, one format, from PIL": lambda: crop(photo, "9:16", engine="fast", device="cpu"),
        "fast, free-form": lambda: crop(array, engine="fast", device="cpu"),
        "best, four formats": lambda: crop_formats(array, FORMATS, device="cpu"),
        "best, one format": lambda: crop(array, "9:16", device="cpu"),
        "best, free-form": lambda: crop(array, device="cpu"),
        "best, around a small mask": lambda: crop(array, "1:1", small, device="cpu"),
        "best, a shot": lambda: crop(array, shot="shoulders", if_missing="crop", device="cpu"),
        "best, words, four formats": lambda: crop_formats(
            array, FORMATS, subject="the person", if_missing="crop", device="cpu"
        ),
        "best, padded and cut": lambda: apply_crop(array, crop(array, "9:16", middle, pad="blur", device="cpu")[0]),
        "pasting a quarter": lambda: paste_crop(array, middle, edited),
        "smartcrop.py, one format": lambda: smartcrop.SmartCrop().crop(photo, 90, 160),
    }


def main(paths: list[str]) -> None:
    pyvips.cache_set_max(0)
    times = defaultdict(list)
    for path in paths:
        photo = Image.open(path).convert("RGB")
        scale = LONG_SIDE / max(photo.size)
        photo = photo.resize((round(photo.width * scale), round(photo.height * scale)), Image.Resampling.LANCZOS)
        for name, run in contenders(photo).items():
            # The last contender's worker threads spin for a while, and would slow this one.
            sleep(0.05)
            run()
            for _ in range(3):
                start = perf_counter()
                run()
                times[name].append(1000 * (perf_counter() - start))
    for name, values in times.items():
        print(f"{name:34} {median(values):6.1f} ms  {median(values) / median(times[PEER]):.2f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
