"""`cropper buckets`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from tqdm import tqdm

from ..jobs.options import BucketOptions, SaveOptions
from ..jobs.training_sets.folder import bucket_folder
from ..jobs.training_sets.sheet import SHEET
from ..search.options import EngineOptions
from .batch import say


def run(options: Namespace) -> int:
    given = vars(options)
    settings = BucketOptions.given_in(given) | SaveOptions.given_in(given) | EngineOptions.given_in(given)
    with tqdm(unit="image", leave=False, delay=1) as bar, redirect_stdout(sys.stderr):

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        result = bucket_folder(options.source, options.out, ray=options.ray, progress=progress, **settings)
    for warning in result.warnings:
        say(warning)
    print(f"{result}, done earlier: {result.resumed}. Check the crops in {options.out / SHEET}")
    return int(bool(result.skipped))
