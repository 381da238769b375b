"""The papers' ablations: Cropper's (its tables 2 and 3, and figure 7) with any VLM or none, and Fang's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from ..engines import Engine, load_engine, method_engine
from ..errors import RequestError
from ..geometry import edges_of
from ..imaging.pixels import size_of
from ..method.method import Method
from ..results import Crops
from ..scorers import Scoring
from ..scorers.fang.scorer import Fang
from ..search.loop import search
from ..support.threads import in_flight
from .baselines import BASELINES, CentredBox
from .cases import TOP, Case
from .run import PRODUCT, Answer, Table, stored_pixels

_BLIND, _WHOLE = "centre crop", "whole image"


def variants(method: Method, scoring: Scoring, ablations: bool) -> dict[str, Engine]:
    """By row. Rows with the same examples follow each other, so that caches of the prompt hit."""
    if method.vlm:
        method.vlm.failures = {}
    options = replace(method.options, unseen=True)

    def row(scorer: str = scoring.scorer, **changes: Any) -> Engine:
        return method_engine(replace(method, options=replace(options, **changes)), replace(scoring, scorer=scorer))

    rows = {PRODUCT: row()}
    if ablations:
        unrefined = partial(row, rounds=0, first_wins=True)
        rows["no refinement"] = unrefined()
        rows |= {f"rounds: {n}": row(rounds=n) for n in (0, 1, 2, 5) if n < options.rounds}
        rows |= {f"candidates: {n}": row(candidates=n) for n in (1, 3) if n != options.candidates}
        rows |= {f"{name} scorer": row(name) for name in ("laion", "ranker") if name != scoring.scorer}
        rows |= {f"examples: {n}": row(examples=n) for n in (1, 5) if n != options.examples}
        rows["random retrieval"] = unrefined(retrieval="random")
        if method.vlm:
            rows["zero-shot"] = unrefined(examples=0)
    return rows | {"ranker alone": load_engine(models=method.models)}


def fang_variants() -> dict[str, Engine]:
    changes = {
        PRODUCT: Fang(),
        "no composition": Fang(composition_weight=0),
        "no boundary simplicity": Fang(boundary_weight=0),
        "no content preservation": Fang(floor=0),
    }
    return {name: Engine(scorer) for name, scorer in changes.items()}


def compare(
    cases: Sequence[Case], rows: dict[str, Engine], on_image: Callable[[int], object] = lambda count: None
) -> dict[str, Table]:
    """Tables by name. A first request that fails counts as a centre crop, and as failed."""
    vlm = rows[PRODUCT].vlm

    def answer(group: list[Case]) -> list[tuple[str, Answer]]:
        pixels, marked = stored_pixels(group[0].path), []
        blind, whole = (CentredBox(size_of(pixels), BASELINES[name]) for name in (_BLIND, _WHOLE))
        centred = {case: search(blind, case.constraints, TOP) for case in group}

        def mark(name: str, case: Case, crops: Crops, failed: bool = False) -> None:
            failed |= any(turn.proposal.failure for turn in crops.trace)
            cost = {"Replies": crops.usage.calls + crops.usage.cached_replies, "Failed %": 100.0 * failed}
            measures = case.mark(edges_of(crop.box for crop in crops)) | (cost if vlm else {})
            marked.append((name, Answer(case, crops[0].box, measures)))

        for name, engine in rows.items():
            analysed = engine.analyse(pixels)
            for case in group:
                try:
                    mark(name, case, analysed.crop([case.constraints], TOP)[0])
                except RequestError:
                    mark(name, case, centred[case], failed=True)
        for case in group:
            mark(_BLIND, case, centred[case])
            if not case.constraints.ratio:
                mark(_WHOLE, case, search(whole, case.constraints, TOP))
        return marked

    tables: dict[str, Table] = defaultdict(Table)
    groups: Iterable[list[Case]] = (list(group) for _, group in groupby(cases, key=lambda case: case.path))
    for marked in in_flight(answer, groups, rows[PRODUCT].in_flight):
        for name, result in marked:
            tables[result.case.table].answers[name].append(result)
        on_image(sum(name == PRODUCT for name, _ in marked))
    return dict(tables)
