"""Times each feature through Python and the command, on a small and a large copy of a photo.

python -m benchmarks.interfaces PHOTO
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cropper_core import crop, enhance
from cropper_core.constraints import Constraints
from cropper_core.images import as_pixels, size_of
from cropper_core.pipeline import search
from cropper_core.scorers.fang import maps
from cropper_core.scorers.fang.cues import Sums
from cropper_core.scorers.fang.scorer import Fang, FangLook, windows

SIZES = ((512, 512), (1024, 1024), (6000, 4000))


def report(name: str, run: Callable[[], object]) -> None:
    run()
    print(f"{name:40} {1000 * median(repeat(run, number=1, repeat=3)):7.0f} ms")


def command(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "cropper_core", *arguments], check=True, capture_output=True)


def fang_windows(photo: NDArray[np.uint8]) -> Callable[[], object]:
    """Steps 2 to 6, free-form, with nothing kept from an earlier call."""
    pixels = as_pixels(photo)
    lab = maps.lab_planes(pixels)
    saliency = maps.saliency(lab)

    def run() -> object:
        windows.cache_clear()
        look = FangLook(Fang(), Sums(saliency), Sums(maps.gradient(lab)), size_of(pixels))
        return search(look, Constraints(), 5, look.propose)

    return run


def main(path: str) -> None:
    report("cropper --help", partial(command, "--help"))
    with TemporaryDirectory() as folder:
        for size in SIZES:
            photo, file = Image.open(path).convert("RGB").resize(size), Path(folder, "photo.jpg")
            photo.save(file, quality=92)
            for kind, image in (("array", np.array(photo)), ("PIL image", photo), ("JPEG file", file)):
                report(f"{size} Python, {kind}", partial(crop, image, "9:16"))
            report(f"{size} command, cold, saving", partial(command, "crop", file, "--ratio", "9:16", "--out", folder))
            report(f"{size} Python, array, the method", partial(crop, np.array(photo), "9:16", vlm="none"))
            method = partial(command, "crop", file, "--ratio", "9:16", "--vlm", "none", "--out", folder)
            report(f"{size} command, the method", method)
            report(f"{size} Python, array, Fang", partial(crop, np.array(photo), "9:16", engine="fang"))
            report(f"{size} command, Fang", partial(command, "crop", file, "--engine", "fang", "--out", folder))
            report(f"{size} Fang's windows, saliency aside", fang_windows(np.array(photo)))
            dull = photo.point(lambda level: 20 + 0.6 * level)
            dull.save(file, quality=92)
            report(f"{size} Python, array, enhance", partial(enhance, np.array(dull)))
            report(f"{size} command, enhance", partial(command, "enhance", file, "--out", folder))


if __name__ == "__main__":
    main(sys.argv[1])
