"""Has a cropper answer the trials, and sums up the verdicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...constraints.value import Constraints
from ...engines import AnalysedImage, Engine
from ...errors import or_raise
from ..baselines import BASELINES, CENTRE, CentredBox
from ..metrics import Estimate, estimate, estimate_auc
from ..run import PRODUCT
from .measures import BAD_FLAGGED, GOOD_FLAGGED, MEASURES, Measure, Outcome, Verdict
from .trials import Check, Recipe, Trial

_PREDICTORS: dict[str, Callable[[Outcome], float]] = {
    "AUC of doubt": lambda outcome: outcome.doubt,
    "AUC of area lost": lambda outcome: outcome.area_lost,
}


class Judged(NamedTuple):
    recipe: Recipe
    source: Path
    check: Check
    outcome: Outcome
    verdict: Verdict


class Figure(NamedTuple):
    estimate: Estimate
    crops: int


@dataclass
class Tally:
    """One cropper's judged crops."""

    judged: dict[Measure, list[Judged]] = field(default_factory=lambda: {measure: [] for measure in MEASURES})

    def add(self, recipe: Recipe, trial: Trial, outcomes: Sequence[Outcome]) -> None:
        """`outcomes` answer the trial's ratios, in order."""
        by_ratio = dict(zip(trial.ratios, outcomes, strict=True))
        for check in trial.checks:
            outcome = by_ratio[check.ratio]
            if verdict := check.measure.judge(outcome, check.label):
                self.judged[check.measure].append(Judged(recipe, trial.source, check, outcome, verdict))

    def figures(self) -> dict[str, Figure]:
        """By name. One that has no crops to go by is left out."""
        figures = {}
        for measure, crops in self.judged.items():
            if crops:
                percents = [[100.0 * each.verdict.counts for each in own] for own in _by_source(crops)]
                figures[f"{measure.name} %"] = Figure(estimate(percents), len(crops))
        bad, good = self.judged[BAD_FLAGGED], self.judged[GOOD_FLAGGED]
        for name, predict in _PREDICTORS.items() if bad and good else ():
            pictures = _by_source([*bad, *good])
            scored = [[(predict(x.outcome), x.check.measure is BAD_FLAGGED) for x in own] for own in pictures]
            figures[name] = Figure(estimate_auc(scored), len(bad) + len(good))
        return figures


def count_blunders(recipes: Iterable[Recipe], engine: Engine) -> Mapping[str, Tally]:
    """By method. Each picture is analysed once."""
    tallies = {PRODUCT: Tally(), CENTRE: Tally()}
    made = ((recipe, recipe()) for recipe in recipes)
    for (recipe, trial), image in engine.analyse_each(((recipe, trial), trial.picture) for recipe, trial in made):
        tallies[PRODUCT].add(recipe, trial, _outcomes(or_raise(image), trial))
        tallies[CENTRE].add(recipe, trial, centre_outcomes(trial))
    return tallies


def centre_outcomes(trial: Trial) -> list[Outcome]:
    centred = CentredBox(trial.picture.size, BASELINES[CENTRE])
    return [Outcome(centred.box_at(ratio), trial.picture.size) for ratio in trial.ratios]


def _outcomes(image: AnalysedImage, trial: Trial) -> list[Outcome]:
    best = (crops[0] for crops in image.crop([Constraints(ratio) for ratio in trial.ratios]))
    return [Outcome(np.array(crop.box.edges), crop.source_size, crop.doubt, image.analysis.content) for crop in best]


def _by_source(crops: Iterable[Judged]) -> list[list[Judged]]:
    groups = defaultdict(list)
    for each in crops:
        groups[each.source].append(each)
    return list(groups.values())
