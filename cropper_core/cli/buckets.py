"""`cropper buckets`"""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from tqdm import tqdm

from ..jobs.options import BucketOptions
from ..jobs.review import SHEET
from ..jobs.training_sets.folder import bucket_folder
from ..jobs.training_sets.options import ContentOptions, CurationOptions
from ..search.options import EngineOptions
from .batch import say


def run(options: Namespace) -> int:
    given = vars(options)
    groups = (BucketOptions, ContentOptions, CurationOptions, EngineOptions)
    settings = {name: value for group in groups for name, value in group.given_in(given).items()}
    with tqdm(unit="image", leave=False, delay=1, disable=options.quiet or None) as bar, redirect_stdout(sys.stderr):

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        result = bucket_folder(options.source, options.out, ray=options.ray, progress=progress, **settings)
    if options.quiet and not result.skipped:
        return 0
    for warning in result.warnings:
        say(warning)
    print(f"{result}, done earlier: {result.resumed}. Check the crops in {options.out / SHEET}")
    return int(bool(result.skipped))
