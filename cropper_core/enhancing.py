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

from .colour.editing import edited, edited_sample, photo_sample_of, sample_of
from .colour.scorer import ColourLook
from .colour.shots import Sketch, find_shots
from .colour.steps import Edit, EditLike, parse_edit, scaled
from .concurrency import in_flight
from .constraints import require_range
from .engines import METHOD_OPTIONS, NO_VLM, given_options, method_parts
from .errors import InputError, naming_image
from .images import ImageLike, as_pixels, rough_copy, to_pil, upright
from .library.folder import Library, open_library
from .loading import Device, Models
from .method.colour import EditRound, ask_for_edit
from .method.settings import Method
from .preview import tiled
from .results import Usage
from .viewing import with_pixels
from .vlm.client import VLM

MAX_STRENGTH = 2
ENHANCE_OPTIONS = tuple(name for name in METHOD_OPTIONS if name not in ("preset", "scorer", "laion_weight"))

_PREVIEW_SIDE = 512


@dataclass(frozen=True, eq=False)
class Plan:
    """An edit, with the colours that it was chosen for."""

    steps: Edit
    sample: torch.Tensor = field(repr=False)
    trace: tuple[EditRound, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(turn.failure for turn in self.trace if turn.failure)

    @property
    def usage(self) -> Usage:
        return sum((turn.usage for turn in self.trace), Usage())

    @cached_property
    def _means(self) -> list[float]:
        return edited_sample(self.sample, self.steps)[1]

    def apply(self, image: ImageLike, into: torch.Tensor | None = None) -> Any:
        """In the type that `image` came in. A path gives PIL. `into` saves a copy of a tensor."""
        return with_pixels(image, lambda pixels: edited(pixels, self.steps, self._means, into))

    def preview(self, pixels: torch.Tensor) -> Image.Image:
        before = to_pil(rough_copy(pixels, _PREVIEW_SIDE))
        return tiled([(before, "Before"), (self.apply(before), "After")], before.size, 2)


@dataclass(frozen=True, eq=False)
class Enhanced:
    image: Any = field(repr=False)
    """In the type that it came in."""
    steps: Edit
    """What was applied, strength included. Empty if the colour was good already. In a batch, to its longest shot."""
    notes: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    trace: tuple[EditRound, ...] = field(default=(), repr=False)
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    """Each image's steps."""


@dataclass(frozen=True)
class Enhancer:
    """Applies `steps`, asks `vlm`, or with neither takes the colour scorer's own best edit."""

    models: Models
    strength: float = 1.0
    steps: Edit | None = None
    vlm: VLM | None = None
    library: Library | None = None
    """The VLM's examples. None, or an empty library, means the starter."""
    method: Method = field(default_factory=Method)

    def __post_init__(self) -> None:
        require_range("strength", self.strength, 0, MAX_STRENGTH)
        if self.steps is not None and self.vlm:
            raise InputError("Give either the steps or a VLM to choose them, not both.")
        if not self.vlm:
            self.method.wording.require_no_instruction()

    @classmethod
    def load(cls, models: Models, strength: float = 1.0, steps: EditLike | None = None, **options: Any) -> Enhancer:
        if unknown := options.keys() - set(ENHANCE_OPTIONS):
            raise TypeError(f"enhance() has no option {', '.join(sorted(unknown))}")
        edit, given = given_edit(steps), given_options(options)
        if not given or given == {"vlm": NO_VLM} or not strength:
            return cls(models, strength, edit)
        if given.get("vlm") == NO_VLM:
            unused = ", ".join(sorted(given.keys() - {"vlm"}))
            raise InputError(f"Only a VLM can follow {unused}. Name one with vlm, or leave that out.")
        given.setdefault("rounds", 0)
        return cls(models, strength, edit, *method_parts(models, **given))

    def plan(self, images: Sequence[torch.Tensor]) -> Plan:
        """One edit for all of `images`. A VLM is shown the middle one."""
        sample, steps, trace = sample_of(images), self.steps, tuple[EditRound, ...]()
        if not self.strength:
            return Plan((), sample)
        if steps is None:
            look = ColourLook(photo_sample_of(images))
            steps = look.best
            if self.vlm:
                middle, library = images[len(images) // 2], self.library or open_library()
                steps, trace = ask_for_edit(middle, look, self.vlm, library, self.method, self.models)
        return Plan(scaled(steps, self.strength), sample, trace)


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
        f"Image {shot[0] + 1}: " * (len(shots) > 1) + note
        for plan, shot in zip(plans, shots, strict=True)
        for note in plan.notes
    )


def enhance(
    image: ImageLike | Sequence[ImageLike],
    strength: float = 1.0,
    steps: EditLike | None = None,
    *,
    same_edit: bool | None = None,
    device: Device | None = None,
    **options: Any,
) -> Enhanced:
    """`image` with better tone and colour as `.image`, and the edit as `.steps`.

    In a list, or an array with a batch axis, the frames of a shot share an edit, so that video doesn't flicker, and
    unrelated pictures get their own. `same_edit=True` gives one edit to all, and False one to each.
    `strength` runs from 0 to 2. `steps` applies an earlier edit instead of choosing one.
    `options` are those in `ENHANCE_OPTIONS`: `vlm="gemini"` has that model choose eight steps.
    """
    enhancer = Enhancer.load(Models.on(device), strength, steps, **options)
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
