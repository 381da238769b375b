"""`cropper eval`"""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace

from tqdm import tqdm

from ..constraints import require_range
from ..engines import load_scorer
from ..errors import InputError
from ..evaluation.cases import SETS, cases_of, sets_in
from ..evaluation.report import as_markdown, as_records
from ..evaluation.run import PRODUCT, evaluate, stored_pixels
from ..evaluation.sheet import contact_sheet
from ..files import save_image


def run(options: Namespace) -> int:
    if options.limit is not None:
        require_range("--limit", options.limit, 1, 10**9, whole=True)
    names = [name.lower() for name in options.sets] or sets_in(options.data)
    if not names:
        raise InputError(f"{options.data} has no folder named after a set. Name the set: {', '.join(SETS)}.")
    sets = {name: cases_of(name, options.data, options.split) for name in names}
    scorer = load_scorer(options.engine, options.device)
    for name, cases in sets.items():
        if not cases:
            raise InputError(f"{options.data} holds no images for {name}.")
        paths = set(list(dict.fromkeys(case.path for case in cases))[: options.limit])
        chosen = tqdm([case for case in cases if case.path in paths], desc=name, unit="crop", leave=False)
        for title, table in evaluate(chosen, lambda path: scorer.look(stored_pixels(path))).items():
            print("\n".join(map(json.dumps, as_records(title, table))) if options.json else as_markdown(title, table))
            if options.sheets:
                target = options.sheets / (re.sub(r"\W+", "-", title.lower()) + ".jpg")
                saved = save_image(contact_sheet(table.answers[PRODUCT]), target, "JPEG", quality=90)
                print(f"Contact sheet: {saved}", file=sys.stderr)
    return 0
