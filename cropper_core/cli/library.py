"""`cropper library`"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError
from ..evaluation.cases import folder_of
from ..evaluation.datasets import READERS
from ..evaluation.entries import benchmark_entries
from ..evaluation.run import stored_pixels
from ..library.folder import open_library
from ..library.own import add_own, box_makers, pair_makers
from ..library.writing import Outcome, add_examples
from ..support.models import Models
from ..support.options import require_choice, require_range
from .batch import say


def run(options: Namespace) -> int:
    if options.action == "info":
        library = open_library(options.library)
        print(f"{library.folder}: {len(library)} examples, embedded by {library.encoder}")
        for licence, count in Counter(example.licence for example in library).most_common():
            print(f"  {count} under {licence!r}")
        return 0
    if options.limit is not None:
        require_range("--limit", options.limit, 1, 10**9, whole=True)
    if [options.set, options.pairs, options.boxes].count(None) != 2:
        raise InputError("Give one of --pairs BEFORE AFTER, --boxes FILE, or a benchmark's name with --data.")
    models, folder = Models.on(options.device), options.library
    if options.set:
        if options.data is None:
            raise InputError(f"Say where {options.set} is with --data.")
        name = options.set.lower()
        return int(not add_set(folder, name, options.data, models, options.split, options.limit, options.encoder))
    makers = pair_makers(*options.pairs) if options.pairs else box_makers(options.boxes, options.data)
    progress = tqdm(makers[: options.limit], desc="library", unit="image", leave=False)
    return int(not _reported(folder, add_own(folder, progress, models, options.encoder)))


def add_set(
    folder: Path,
    name: str,
    data: Path,
    models: Models,
    split: str | None = None,
    limit: int | None = None,
    encoder: str | None = None,
) -> bool:
    """Whether every picture could be used."""
    require_choice("set", name, READERS)
    entries = benchmark_entries(name, folder_of(name, data), split or ("test" if name == "flms" else "train"))[:limit]
    failures: list[InputError] = []
    progress = tqdm(entries, desc="library", unit="image", leave=False)
    outcome = add_examples(folder, progress, models, encoder, stored_pixels, failures.append)
    outcome.refused = list(map(str, failures))
    return _reported(folder, outcome)


def _reported(folder: Path, outcome: Outcome) -> bool:
    for reason in outcome.refused:
        say(reason)
    print(f"{folder}: {outcome.added} examples added, {outcome.present} there already.", file=sys.stderr)
    return not outcome.refused
