"""`cropper library`"""

from __future__ import annotations

import json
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
from ..imaging.saving import save_image
from ..library.folder import open_library
from ..library.forgetting import MOST_ON_SHEET, Listed, examples_in, forget, list_examples, restore, sheet_of
from ..library.own import add_own, box_makers, pair_makers
from ..library.writing import Outcome, add_examples
from ..support.models import Models
from ..support.options import require_choice, require_range
from .batch import say


def run(options: Namespace) -> int:
    return {"add": _add, "info": _info, "list": _list, "forget": _forget, "restore": _restore}[options.action](options)


def _info(options: Namespace) -> int:
    library = open_library(options.library)
    print(f"{library.folder}: {len(library)} examples, embedded by {library.encoder}")
    for licence, count in Counter(example.licence for example in library).most_common():
        print(f"  {count} under {licence!r}")
    if library.forgotten:
        print(f"  and {len(library.forgotten)} forgotten")
    return 0


def _list(options: Namespace) -> int:
    library = open_library(options.library)
    listed = list_examples(library, forgotten=options.forgotten)
    for example in listed:
        print(json.dumps(example._asdict(), default=str) if options.json else _line(example))
    if not listed:
        say(f"{library.folder} has no {'forgotten ' if options.forgotten else ''}examples.")
    elif options.sheet:
        sheet = sheet_of(library, examples_in(library, options.forgotten))
        saved = save_image(sheet, options.sheet.with_suffix(".jpg"), "JPEG", quality=90)
        say(f"{saved} shows {min(len(listed), MOST_ON_SHEET)} of {len(listed)} examples.")
    return 0


def _line(example: Listed) -> str:
    crop = " ".join(f"{edge:.2f}" for edge in example.crop)
    ratio = f"{example.ratio:.2f}" if example.ratio else "free"
    # A shared library's text could hold a terminal's control codes.
    source = "".join(filter(str.isprintable, example.source))
    return f"{example.id}  {crop}  {ratio}  {source}"


def _forget(options: Namespace) -> int:
    count = len(forget(options.library, *options.ids))
    say(f"{options.library}: {count} examples forgotten. `cropper library restore` brings them back.")
    return 0


def _restore(options: Namespace) -> int:
    say(f"{options.library}: {len(restore(options.library, *options.ids))} examples restored.")
    return 0


def _add(options: Namespace) -> int:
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
    progress = tqdm(makers[: options.limit], desc="library", unit="image", leave=False, disable=None)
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
    progress = tqdm(entries, desc="library", unit="image", leave=False, disable=None)
    outcome = add_examples(folder, progress, models, encoder, stored_pixels, failures.append)
    outcome.refused = list(map(str, failures))
    return _reported(folder, outcome)


def _reported(folder: Path, outcome: Outcome) -> bool:
    for reason in outcome.refused:
        say(reason)
    if outcome.forgotten:
        say(f"These stay forgotten, until `cropper library restore` is given them: {' '.join(outcome.forgotten)}")
    print(f"{folder}: {outcome.added} examples added, {outcome.present} there already.", file=sys.stderr)
    return not outcome.refused
