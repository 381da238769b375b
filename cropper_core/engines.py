"""An engine is a scorer with a proposer. It analyses an image once, then crops it any number of ways."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from .constraints.value import Constraints
from .directing.direction import Direction, Director
from .directing.locator import Locator
from .errors import CropperError, InputError
from .geometry import Box
from .imaging.views import WHOLE, View, Viewable, viewed
from .library.folder import open_library
from .library.taste import Taste, taste_of
from .method.method import Method
from .method.options import EngineKeywords
from .method.retrieval import Query
from .results import Crops
from .scorers import Scoring
from .scorers.ranker.scorer import load_ranker
from .search.loop import search_ahead, search_formats
from .search.options import KEYLESS_ENGINES, VLM_ENGINE, EngineOptions
from .search.protocols import Analysis, Scorer
from .search.regions import analysed_in_full
from .support.models import Models
from .vlm.client import VLM
from .vlm.endpoints import endpoints
from .vlm.options import NO_VLM

Tag = TypeVar("Tag")
Plan = Callable[[Tag, "AnalysedImage"], Iterable[Constraints]]
"""Tells what a picture will be cropped to, so that a batch's searches can go in step. It changes no crop."""

# A batch ends early once its decoded pictures hold this many pixels, which bounds the memory.
_BATCH_PIXELS = 50_000_000
_CLOSER_SIDE = 256
_NO_LIKE_EXAMPLE = "No example in the library is like this picture, so its taste isn't applied."


@dataclass(frozen=True, eq=False)
class Engine:
    scorer: Scorer
    taste: Taste | None = None
    method: Method | None = None
    """Proposes the crops, in place of the scorer's own search."""
    models: Models | None = None
    """For finding subjects. Otherwise the fastest device."""

    @property
    def vlm(self) -> VLM | None:
        return self.method.vlm if self.method else None

    @property
    def in_flight(self) -> int:
        """How many images are worth cropping at once, on other threads."""
        return self.method.in_flight if self.method else 0

    @property
    def view_side(self) -> int:
        """How far `viewed` may reduce a picture for this engine."""
        return WHOLE if self.method else self.scorer.view_side

    def analyse(self, image: Viewable) -> AnalysedImage:
        return self._analysed([image])[0]

    def analyse_each(
        self, images: Iterable[tuple[Tag, Viewable | CropperError]], plan: Plan[Tag] | None = None
    ) -> Iterator[tuple[Tag, AnalysedImage | CropperError]]:
        """As `analyse` for any number, in order and in batches. An image's own error takes its place in the results."""
        for batch in self.analyse_batches(images):
            if plan and not (self.taste or self.method):
                search_ahead(_planned(batch, plan))
            yield from batch

    def analyse_batches(
        self, images: Iterable[tuple[Tag, Viewable | CropperError]]
    ) -> Iterator[list[tuple[Tag, AnalysedImage | CropperError]]]:
        batch: list[tuple[Tag, Viewable | CropperError]] = []
        held = 0
        for tag, image in images:
            batch.append((tag, image))
            held += image.pixels_held if isinstance(image, View) else 0
            if len(batch) >= self.scorer.batch_size or held >= _BATCH_PIXELS:
                yield self._with_errors(batch)
                batch, held = [], 0
        yield self._with_errors(batch)

    def _with_errors(
        self, batch: Sequence[tuple[Tag, Viewable | CropperError]]
    ) -> list[tuple[Tag, AnalysedImage | CropperError]]:
        try:
            analysed = iter(self._analysed([image for _, image in batch if not isinstance(image, CropperError)]))
        except InputError as error:
            if len(batch) == 1:
                return [(batch[0][0], error)]
            # One at a time, the fault is pinned on its own image.
            return [outcome for entry in batch for outcome in self._with_errors([entry])]
        return [(tag, image if isinstance(image, CropperError) else next(analysed)) for tag, image in batch]

    def _analysed(self, images: Sequence[Viewable]) -> list[AnalysedImage]:
        views = [viewed(image, self.view_side) for image in images]
        detector = load_ranker(self.models, "fast") if self.models and not self.scorer.detects else None
        analyses = analysed_in_full(self.scorer, detector, views)
        return [AnalysedImage(self, view, analysis) for view, analysis in zip(views, analyses, strict=True)]


@dataclass(frozen=True, eq=False)
class AnalysedImage:
    engine: Engine
    view: View
    analysis: Analysis
    _windows: dict[Box, Analysis] = field(default_factory=dict, repr=False)

    def crop(self, formats: Sequence[Constraints], top: int = 1) -> list[Crops]:
        """Up to `top` distinct crops for each format."""
        if self.engine.taste or self.engine.method or any(each.is_directed for each in formats):
            return [self.search(self.direct(constraints), top) for constraints in formats]
        return search_formats(self.analysis, formats, top)

    def direct(self, constraints: Constraints) -> Direction:
        """Finds and frames the subject that `constraints` ask for."""
        direction = Director(self.locator, self._window_analysis).direct(constraints, self.steered(constraints))
        taste = self.engine.taste
        if taste is None or self.engine.method or taste.applies_to(self._taste_analysis):
            return direction
        return replace(direction, notes=(*direction.notes, _NO_LIKE_EXAMPLE))

    def search(self, direction: Direction, top: int = 1) -> Crops:
        method = self.engine.method
        if method is None or direction.is_settled:
            return direction.search(top)
        query = Query.of(self.view.pixels, direction.constraints, direction.subject)
        return direction.search(top, method.proposer(query, self._embedding))

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.view, self.analysis.detections, self.engine.models or Models.on())

    def _window_analysis(self, window: Box) -> Analysis:
        if window not in self._windows:
            [self._windows[window]] = self.engine.scorer.analyse([self.view.part(window, _CLOSER_SIDE)])
        return self._windows[window]

    def steered(self, constraints: Constraints) -> Analysis:
        """The analysis, with the user's taste in its scores."""
        taste = self.engine.taste
        return taste.steer(self._taste_analysis, constraints.ratio, self.analysis) if taste else self.analysis

    @cached_property
    def _embedding(self) -> NDArray[np.float32] | None:
        return self.engine.method.embed(self.view.pixels) if self.engine.method else None

    @cached_property
    def _taste_analysis(self) -> Analysis:
        """By the scorer that studied the examples."""
        taste = self.engine.taste
        return (
            analysed_in_full(taste.scorer, None, [self.view])[0]
            if taste and taste.scorer is not self.engine.scorer
            else self.analysis
        )


def _planned(
    batch: Iterable[tuple[Tag, AnalysedImage | CropperError]], plan: Plan[Tag]
) -> Iterator[tuple[Analysis, Constraints]]:
    for tag, image in batch:
        if isinstance(image, AnalysedImage):
            # A picture's own error is raised when its turn comes.
            with suppress(InputError):
                yield from ((image.analysis, constraints) for constraints in plan(tag, image))


def load_engine(
    engine: str = EngineOptions.engine, models: Models | None = None, **options: Unpack[EngineKeywords]
) -> Engine:
    """The one way to get an engine. Naming a VLM chooses the method. A host gives its own `models`."""
    chosen = EngineOptions.of({"engine": engine, **options})
    models = models or Models.on(chosen.device)
    if method := Method.load(models, options):
        if engine not in (EngineOptions.engine, VLM_ENGINE):
            raise InputError(f"The engine {engine} uses no VLM. Leave out the VLM, or set engine to best.")
        return method_engine(method, Scoring.of(options))
    if engine == VLM_ENGINE:
        raise InputError(f"Choose a VLM with vlm, from {', '.join(endpoints())} and {NO_VLM}, or give its URL.")
    scorer = Scoring(KEYLESS_ENGINES[engine]).load(models)
    if chosen.library is None:
        return Engine(scorer, models=models)
    if not scorer.detects:
        raise InputError(f"The engine {engine} can't follow a library. Choose best or fast.")
    return Engine(scorer, taste_of(open_library(chosen.library), scorer), models=models)


def method_engine(method: Method, scoring: Scoring) -> Engine:
    """Left to its own taste, a scorer would pick the proposal that is least like the user's examples."""
    scorer = scoring.load(method.models)
    if not method.library.own_rows:
        return Engine(scorer, method=method, models=method.models)
    studying = scorer if scorer.detects and scorer.is_quick else load_ranker(method.models)
    return Engine(scorer, taste_of(method.library, studying), method, method.models)
