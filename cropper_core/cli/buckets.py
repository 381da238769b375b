"""`cropper buckets`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from tqdm import tqdm

from ..bucketing.folder import bucket_folder
from ..bucketing.sheet import SHEET
from .batch import say


def run(options: Namespace) -> int:
    names = ("pixels", "multiple", "upscale", "eight_bit", "engine", "device", "ray")
    settings = {name: getattr(options, name) for name in names}
    with tqdm(unit="image", leave=False, delay=1) as bar, redirect_stdout(sys.stderr):

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        result = bucket_folder(options.source, options.out, options.buckets, progress=progress, **settings)
    for warning in result.warnings:
        say(warning)
    print(f"{result}, done earlier: {result.resumed}. Check the crops in {options.out / SHEET}")
    return int(bool(result.skipped))
