"""`cropper eval`"""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from ..errors import InputError
from ..evaluation.ablations import compare, fang_variants, variants
from ..evaluation.blunders.report import blunders_as_markdown, blunders_as_records, worst_sheet
from ..evaluation.blunders.sources import Sources
from ..evaluation.blunders.tally import count_blunders
from ..evaluation.blunders.trials import recipes_of
from ..evaluation.cases import SETS, TEST, cases_of, folder_of, sets_in
from ..evaluation.colour import colour_pairs, enhancers, measure
from ..evaluation.report import as_markdown, as_records, distances_as_markdown
from ..evaluation.run import PRODUCT, Table, evaluate
from ..evaluation.sheet import contact_sheet
from ..imaging.saving import save_image
from ..library.folder import Library, open_library
from ..scorers import Scoring
from ..search.options import EngineOptions
from ..support.models import Models
from ..support.options import require_range
from ..support.storage import home
from .batch import engine_of, say, say_usage
from .enhance import enhancer_of
from .library import add_set
from .parser import flag_of

COLOUR, BLUNDERS = "colour", "blunders"

_MOST_REASONS = 5


def run(options: Namespace) -> int:
    if options.limit is not None:
        require_range("--limit", options.limit, 1, 10**9, whole=True)
    names = [name.lower() for name in options.sets] or sets_in(options.data, options.split)
    if COLOUR in names:
        _require_colour_options(names, options)
        return _colour(options)
    _require_crop_options(options)
    if BLUNDERS in names:
        _require_blunder_options(names, options)
        return _blunders(options)
    if not names:
        raise InputError(f"{options.data} has no folder named after a set. Name the set: {', '.join(SETS)}.")
    sets = {name: cases_of(name, options.data, options.split) for name in names}
    for name, cases in sets.items():
        if not cases:
            raise InputError(f"{options.data} holds no images for {name}.")
    engine = engine_of(options)
    rows = fang_variants() if options.ablations else None
    if method := engine.method:
        if options.library is None:
            method = replace(method, library=_gaicd_library(options.data, method.models))
        rows = variants(method, Scoring.of(vars(options)), options.ablations)
    try:
        for name, cases in sets.items():
            paths = set(list(dict.fromkeys(case.path for case in cases))[: options.limit])
            chosen = [case for case in cases if case.path in paths]
            with tqdm(chosen, desc=name, unit="crop", leave=False, disable=None) as progress:
                tables = evaluate(progress, engine) if rows is None else compare(chosen, rows, progress.update)
            for title, table in tables.items():
                _show(title, table, options)
    finally:
        failures = list((engine.vlm.failures or {}).values()) if engine.vlm else []
        for reason, count in Counter(map(str, failures)).most_common(_MOST_REASONS):
            say(f"{count} of {len(failures)} failed requests: {reason}")
        say_usage(engine.vlm)
    return 0


def _require_crop_options(options: Namespace) -> None:
    keyless = not (options.vlm or options.vlm_url or options.engine == "vlm")
    if keyless and options.library:
        raise InputError("Here --library holds a VLM's examples, so it needs --vlm.")
    name = options.engine or EngineOptions.engine
    if keyless and options.ablations and name != "fang":
        raise InputError(f"The engine {name} has no ablations. Use --engine fang for Fang's, or --vlm for Cropper's.")


def _require_alone(name: str, names: list[str]) -> None:
    if set(names) != {name}:
        raise InputError(f"{name} is measured alone. Run it apart from the other sets.")


def _require_blunder_options(names: list[str], options: Namespace) -> None:
    _require_alone(BLUNDERS, names)
    if options.split != TEST:
        raise InputError("blunders has only a test split. Leave out --split.")
    if options.ablations:
        raise InputError("blunders has no ablations. Leave out --ablations.")


def _blunders(options: Namespace) -> int:
    recipes = recipes_of(Sources(options.data), options.limit)
    if not recipes:
        raise InputError(f"{options.data} has no pictures in gaicd, fcdb, flms, coco, designs or generated.")
    engine = engine_of(options)
    try:
        with tqdm(recipes, desc=BLUNDERS, unit="picture", leave=False, disable=None) as progress:
            tallies = count_blunders(progress, engine)
    finally:
        say_usage(engine.vlm)
    figures = {method: tally.figures() for method, tally in tallies.items()}
    if options.json:
        print("\n".join(map(json.dumps, blunders_as_records(figures))), flush=True)
    else:
        print(blunders_as_markdown(figures), flush=True)
    for blunder, crops in tallies[PRODUCT].judged.items():
        if options.sheets and crops:
            _save_sheet(worst_sheet(crops), blunder.name, options.sheets)
    return 0


def _require_colour_options(names: list[str], options: Namespace) -> None:
    _require_alone(COLOUR, names)
    for_crops = ("preset", *Scoring.options(), "ablations", "sheets", "engine")
    values = {name: getattr(options, name) for name in for_crops}
    # A weight of 0 is given, though it equals False.
    given = [name for name, value in values.items() if value is not False and value not in (None, EngineOptions.engine)]
    if given:
        listed = ", ".join(map(flag_of, given))
        raise InputError(f"Only crops use {listed}. Leave that out to measure colour.")


def _colour(options: Namespace) -> int:
    enhancer = enhancer_of(options)
    pairs = iter(tqdm(colour_pairs(options.data, options.split, options.limit), desc=COLOUR, leave=False, disable=None))
    try:
        tables = measure(pairs, enhancers(enhancer))
    finally:
        say_usage(enhancer.vlm)
    if not tables:
        raise InputError(f"{options.data} has no pictures in fivek/input, gaicd/images/{options.split} or generated.")
    for title, row in tables.items() if options.json else ():
        measure_name = "Burnt %" if title.endswith("% burnt") else "CIE76"
        for method, value in row.items():
            print(json.dumps({"table": title, "method": method, "measures": {measure_name: value._asdict()}}))
    if not options.json:
        print(distances_as_markdown(tables))
    return 0


def _gaicd_library(data: Path, models: Models) -> Library:
    """The paper's examples are GAICD's training split, whichever set it tests on."""
    if not (folder_of("gaicd", data) / "images" / "train").is_dir():
        raise InputError(f"{data} has no gaicd/images/train to take the examples from. Give another with --library.")
    # A folder for each copy of the set, so that two versions of it never mix.
    folder = home() / "libraries" / f"gaicd-{sha256(bytes(folder_of('gaicd', data).resolve())).hexdigest()[:8]}"
    add_set(folder, "gaicd", data, models)
    return open_library(folder)


def _show(title: str, table: Table, options: Namespace) -> None:
    if options.json:
        print("\n".join(map(json.dumps, as_records(title, table))), flush=True)
    else:
        print(as_markdown(title, table, row_per_method=options.ablations), flush=True)
    if options.sheets:
        _save_sheet(contact_sheet(table.answers[PRODUCT]), title, options.sheets)


def _save_sheet(sheet: Image.Image, title: str, folder: Path) -> None:
    target = folder / (re.sub(r"\W+", "-", title.lower()) + ".jpg")
    saved = save_image(sheet, target, "JPEG", quality=90)
    print(f"Contact sheet: {saved}", file=sys.stderr)
