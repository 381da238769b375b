"""An engine is a scorer with a proposer. It looks at an image once, then crops it any number of ways."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from .constraints import Constraints, require_choice, require_range
from .errors import InputError
from .images import FilePath
from .library.folder import Library, open_library
from .loading import Models
from .method.prompts import Prompt
from .method.proposers import refiner
from .method.retrieval import Query, retrieve
from .method.settings import PRESETS, Method
from .pipeline import search, search_formats
from .proposers import Proposer
from .proposers.dense import dense_search
from .results import Crops
from .scorers import Look, Proposes, Scorer
from .scorers.fang.scorer import Fang
from .scorers.ranker import Ranker, RankerLook
from .taste import Taste, taste_of
from .viewing import VIEW_SIDE, WHOLE, Viewable, viewed
from .vlm.client import MAX_SEED, VLM, chosen_endpoint
from .vlm.endpoints import endpoints

KEYLESS_ENGINES = ("best", "fast", "fang")
ENGINES = (*KEYLESS_ENGINES, "vlm")
NO_VLM = "none"
METHOD_OPTIONS = (
    *("vlm", "vlm_url", "vlm_model", "temperature", "seed", "library", "preset", "instruction"),
    *("examples", "retrieval", "candidates", "rounds", "patience", "scorer", "laion_weight"),
)

Cropper = Callable[[Sequence[Constraints], int], list[Crops]]
"""From formats and the number of crops wanted, to a result per format."""


class Engine(Protocol):
    @property
    def scorer(self) -> Scorer: ...

    @property
    def vlm(self) -> VLM | None: ...

    @property
    def in_flight(self) -> int:
        """How many images are worth working on at once, on other threads."""

    @property
    def view_side(self) -> int:
        """How far `viewed` may reduce a picture for this engine."""

    @property
    def at_once(self) -> int:
        """How many images are worth giving to `open_all`."""

    def open(self, image: Viewable) -> Cropper: ...

    def open_all(self, images: Sequence[Viewable]) -> list[Cropper]: ...


@dataclass(frozen=True)
class KeylessEngine:
    scorer: Scorer
    taste: Taste | None = None
    in_flight: int = 0
    view_side: int = VIEW_SIDE
    vlm: None = None

    def open(self, image: Viewable) -> Cropper:
        return partial(self.search, self.look(image))

    @property
    def at_once(self) -> int:
        return self.scorer.at_once if isinstance(self.scorer, Ranker) else 1

    def open_all(self, images: Sequence[Viewable]) -> list[Cropper]:
        if not isinstance(self.scorer, Ranker):
            return list(map(self.open, images))
        looks = self.scorer.looks([(view.pixels, view.size) for view in map(viewed, images)])
        return [partial(self.search, look) for look in looks]

    def look(self, image: Viewable) -> Look:
        view = viewed(image)
        return self.scorer.look(view.pixels, view.size)

    def steered(self, look: Look, constraints: Constraints) -> Look:
        return self.taste.steer(look, constraints.ratio) if self.taste and isinstance(look, RankerLook) else look

    def search(self, look: Look, formats: Sequence[Constraints], top: int = 1) -> list[Crops]:
        if self.taste is None:
            return search_formats(look, formats, top, proposer_for(look))
        looks = (self.steered(look, constraints) for constraints in formats)
        return [search(own, wanted, top, proposer_for(own)) for own, wanted in zip(looks, formats, strict=True)]


def proposer_for(look: Look) -> Proposer:
    return look.propose if isinstance(look, Proposes) else dense_search


class PaperEngine:
    view_side, at_once = WHOLE, 1

    def __init__(self, models: Models, vlm: VLM | None, library: Library, method: Method, seed: int = 0) -> None:
        """`seed` is for random retrieval."""
        self.models, self.vlm, self.library, self.method, self.seed = models, vlm, library, method, seed
        self.in_flight = vlm.endpoint.in_flight if vlm else 1
        self.scorer = models.scorer(method.scoring)
        self._encoder = models.encoder(library.encoder) if method.examples else None
        # Left to its own taste, a scorer would pick the proposal that is least like the user's examples.
        self._ranker = None
        if library.own_rows:
            self._ranker = self.scorer if isinstance(self.scorer, Ranker) else models.ranker()
        self._taste = taste_of(library, self._ranker) if self._ranker else None

    def open_all(self, images: Sequence[Viewable]) -> list[Cropper]:
        return list(map(self.open, images))

    def open(self, image: Viewable) -> Cropper:
        pixels = viewed(image, WHOLE).pixels
        look, method = self.scorer.look(pixels), self.method
        seen = look if isinstance(look, RankerLook) else self._ranker.look(pixels) if self._ranker else None
        embedding = self._encoder.embed([pixels])[0] if self._encoder else None

        def crop(constraints: Constraints, top: int) -> Crops:
            query = Query.of(pixels, constraints)
            examples = (
                ()
                if embedding is None
                else retrieve(
                    self.library, embedding, query, method.examples, method.retrieval, self.seed, method.unseen
                )
            )
            proposer = refiner(Prompt(query, examples, method.wording), self.vlm, method.schedule, method.first_wins)
            steered = self._taste.steer(seen, constraints.ratio, look) if self._taste and seen else look
            return search(steered, constraints, top, proposer)

        return lambda formats, top: [crop(constraints, top) for constraints in formats]


def keyless_engine(name: str, models: Models, library: Library | FilePath | None = None) -> KeylessEngine:
    """`library` steers it towards the crops in there."""
    require_choice("engine", name, KEYLESS_ENGINES)
    if name == "fang":
        if library is not None:
            raise InputError("The engine fang can't follow a library. Choose best or fast.")
        return KeylessEngine(Fang())
    if library is None:
        return KeylessEngine(models.ranker(name))
    opened, ranker = library if isinstance(library, Library) else open_library(library), models.ranker(name)
    return KeylessEngine(ranker, taste_of(opened, ranker))


def load_engine(name: str, models: Models, library: FilePath | None = None, **options: Any) -> Engine:
    """`options` are those in `METHOD_OPTIONS`. Naming a VLM chooses its engine in place of the default."""
    require_choice("engine", name, ENGINES)
    given = given_options(options, need_vlm=name == "vlm")
    if not given:
        return keyless_engine(name, models, library)
    if name in ("fast", "fang"):
        raise InputError(f"The engine {name} uses no VLM. Choose one or the other.")
    return PaperEngine(models, *method_parts(models, library=library, **given), given.get("seed", 0))


def given_options(options: dict[str, Any], need_vlm: bool = False) -> dict[str, Any]:
    """Those that aren't None. They are the method's, so they come with a VLM."""
    given = {option: value for option, value in options.items() if value is not None}
    if not given.keys() & {"vlm", "vlm_url"}:
        if need_vlm:
            raise InputError(f"Choose a VLM with vlm, from {', '.join(endpoints())} and {NO_VLM}, or give its URL.")
        if given:
            raise InputError(f"{', '.join(given)} can be used only with a VLM. Name one with vlm, or give its URL.")
    return given


def method_parts(
    models: Models,
    vlm: str | None = None,
    vlm_url: str | None = None,
    vlm_model: str | None = None,
    temperature: float | None = None,
    seed: int = 0,
    library: FilePath | None = None,
    preset: str = "default",
    **settings: Any,
) -> tuple[VLM | None, Library, Method]:
    require_choice("preset", preset, PRESETS)
    require_range("seed", seed, 0, MAX_SEED, whole=True)
    method = PRESETS[preset].with_settings(**settings)
    model = None if vlm == NO_VLM else VLM(chosen_endpoint(vlm, vlm_url, vlm_model), models.device, temperature, seed)
    return model, open_library(library), method
