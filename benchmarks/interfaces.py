"""Times one 9:16 crop through Python and the command, on a small and a large copy of a photo.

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
from PIL import Image

from cropper_core import crop

SIZES = ((512, 512), (6000, 4000))


def report(name: str, run: Callable[[], object]) -> None:
    run()
    print(f"{name:40} {1000 * median(repeat(run, number=1, repeat=5)):7.0f} ms")


def command(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "cropper_core", *arguments], check=True, capture_output=True)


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


if __name__ == "__main__":
    main(sys.argv[1])
