"""Colour enhancement of a picture, a batch of pictures, or a clip's frames."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from typing_extensions import Unpack

from ..colour.editing import edited, edited_sample, sample_of
from ..colour.scorer import ColourAnalysis
from ..colour.shots import Sketch, find_shots
from ..colour.steps import Edit, EditLike, parse_edit, scaled
from ..errors import InputError, naming_image
from ..imaging.pixels import ImageLike, as_pixels, to_pil
from ..imaging.previews import before_and_after
from ..imaging.reading import upright
from ..imaging.thumbnails import PREVIEW_ROWS, thumbnail
from ..imaging.views import with_pixels
from ..library.folder import open_library
from ..method.colour import ask_for_edit
from ..method.method import Method, settings_in
from ..method.options import MethodKeywords, MethodOptions
from ..results import Round, Usage
from ..search.options import EngineOptions
from ..support.models import Models
from ..support.options import require_known
from ..support.threads import in_flight
from ..vlm.client import VLM
from ..vlm.options import NO_VLM
from .options import COLOUR_ROUNDS, ColourOptions

_PREVIEW_SIDE = 512


@dataclass(frozen=True, eq=False)
class Plan:
    """An edit, with the colours that it was chosen for."""

    steps: Edit
    sample: torch.Tensor = field(repr=False)
    trace: tuple[Round, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(filter(None, (turn.proposal.failure for turn in self.trace)))

    @property
    def usage(self) -> Usage:
        return sum((turn.proposal.usage for turn in self.trace), Usage())

    @cached_property
    def _means(self) -> list[float]:
        return edited_sample(self.sample, self.steps)[1]

    def apply(self, image: ImageLike, into: torch.Tensor | None = None) -> Any:
        """In the type that `image` came in. A path gives PIL. `into` saves a copy of a tensor."""
        return with_pixels(image, lambda pixels: edited(pixels, self.steps, self._means, into))

    def preview(self, pixels: torch.Tensor) -> Image.Image:
        before = thumbnail(pixels, _PREVIEW_SIDE, PREVIEW_ROWS)
        return to_pil(before_and_after(before, self.apply(before)))


@dataclass(frozen=True, eq=False)
class Enhanced:
    image: Any = field(repr=False)
    """In the type that it came in."""
    steps: Edit
    """What was applied, strength included. Empty if the colour was good already. In a batch, to its longest shot."""
    notes: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    trace: tuple[Round, ...] = field(default=(), repr=False)
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    """Each image's steps."""


@dataclass(frozen=True)
class Enhancer:
    """Applies `steps`, asks `vlm`, or with neither takes the colour scorer's own best edit."""

    options: ColourOptions = field(default_factory=ColourOptions)
    method: Method | None = None

    @classmethod
    def load(cls, options: ColourOptions, models: Models | None = None, **keywords: Unpack[MethodKeywords]) -> Enhancer:
        models = models or Models.on(keywords.get("device"))
        unused = {*settings_in(keywords), *EngineOptions.given_in(keywords)} - {"vlm", "device"}
        named = keywords.get("vlm") not in (None, NO_VLM) or "vlm_url" in unused
        if unused and not named:
            raise InputError(f"Only a VLM can follow {', '.join(sorted(unused))}. Name one, or leave that out.")
        if named and given_edit(options.steps) is not None:
            raise InputError("Give either the steps or a VLM to choose them, not both.")
        if not (named and options.strength):
            return cls(options)
        keywords["rounds"] = MethodOptions.given_in(keywords).get("rounds", COLOUR_ROUNDS)
        # An empty library has no edits to show.
        keywords["library"] = open_library(keywords.get("library")) or None
        return cls(options, Method.load(models, keywords))

    def __post_init__(self) -> None:
        given_edit(self.options.steps)

    @property
    def vlm(self) -> VLM | None:
        return self.method.vlm if self.method else None

    def plan(self, images: Sequence[torch.Tensor]) -> Plan:
        """One edit for all of `images`. A VLM is shown the middle one."""
        sample = sample_of(images)
        steps = given_edit(self.options.steps)
        trace: tuple[Round, ...] = ()
        if not self.options.strength:
            return Plan((), sample)
        if steps is None:
            analysis = ColourAnalysis(images)
            steps = analysis.best
            if self.method and self.vlm:
                steps, trace = ask_for_edit(images[len(images) // 2], analysis, self.method, self.vlm)
        return Plan(scaled(steps, self.options.strength), sample, trace)


def given_edit(steps: EditLike | None) -> Edit | None:
    """Blank text leaves the choice to us. "none" and an empty list are an edit that changes nothing."""
    return None if steps is None or (isinstance(steps, str) and not steps.strip()) else parse_edit(steps)


def shots_in(images: Sequence[torch.Tensor]) -> list[list[int]]:
    """The places of the images that share each edit."""
    sketches = []
    for at, pixels in enumerate(images):
        with naming_image(at, len(images)):
            sketches.append(Sketch.of(pixels))
    return find_shots(sketches)


def for_each_image(plans: Sequence[Plan], shots: Sequence[Sequence[int]]) -> list[Plan]:
    by_place = {at: plan for plan, shot in zip(plans, shots, strict=True) for at in shot}
    return [by_place[at] for at in sorted(by_place)]


def notes_of(plans: Sequence[Plan], shots: Sequence[Sequence[int]]) -> tuple[str, ...]:
    return tuple(
        f"Image {shot[0] + 1}: {note}" if len(shots) > 1 else note
        for plan, shot in zip(plans, shots, strict=True)
        for note in plan.notes
    )


def enhance(
    image: ImageLike | Sequence[ImageLike],
    strength: float = ColourOptions.strength,
    steps: EditLike | None = None,
    *,
    same_edit: bool | None = None,
    **options: Unpack[MethodKeywords],
) -> Enhanced:
    """`image` with better tone and colour as `.image`, and the edit as `.steps`.

    In a list, or an array with a batch axis, the frames of a shot share an edit, so that video doesn't flicker, and
    unrelated pictures get their own. `same_edit=True` gives one edit to all, and False one to each.
    `strength` runs from 0 to 2. `steps` applies an earlier edit instead of choosing one.
    `options` are the method's settings: `vlm="gemini"` has that model choose eight steps.
    """
    require_known("enhance", options, MethodKeywords)
    enhancer = Enhancer.load(ColourOptions(strength, steps), **options)
    stacked = isinstance(image, (np.ndarray, torch.Tensor)) and image.ndim == 4
    several = stacked or isinstance(image, (list, tuple))
    sources: list[Any] = list(image) if several else [image]  # type: ignore[arg-type]
    if not sources:
        raise InputError("There are no images to enhance.")
    count, pixels = len(sources), []
    for at, source in enumerate(sources):
        with naming_image(at, count):
            sources[at] = upright(source) if isinstance(source, (str, os.PathLike)) else source
            pixels.append(as_pixels(sources[at]))
    shots = shots_in(pixels)
    if same_edit is not None:
        shots = [list(range(count))] if same_edit else [[at] for at in range(count)]

    def plan(shot: list[int]) -> Plan:
        with naming_image(shot[0], count):
            return enhancer.plan([pixels[at] for at in shot])

    plans = list(in_flight(plan, shots, enhancer.vlm.endpoint.in_flight if enhancer.vlm and len(shots) > 1 else 0))
    by_image = for_each_image(plans, shots)
    results: Any = [own.apply(source) for own, source in zip(by_image, sources, strict=True)]
    if stacked:
        results = np.stack(results) if isinstance(image, np.ndarray) else torch.stack(results)
    return Enhanced(
        image=results if several else results[0],
        steps=by_image[max(shots, key=len)[0]].steps,
        notes=notes_of(plans, shots),
        usage=sum((own.usage for own in plans), Usage()),
        trace=tuple(turn for own in plans for turn in own.trace),
        edits=tuple(own.steps for own in by_image),
    )
