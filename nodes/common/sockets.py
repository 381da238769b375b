"""Socket types and inputs that several nodes share. Saved workflows name them, so they never change."""

from __future__ import annotations

from typing import Any

from comfy_api.latest import io

from ...cropper_core.constraints.parsing import FREE, MAX_OUTPUT_SIDE
from ...cropper_core.constraints.value import Constraints
from ...cropper_core.jobs.options import CLIP_RATIO
from ...cropper_core.method.options import MethodOptions
from ...cropper_core.search.options import KEYLESS_ENGINES, EngineOptions
from ...cropper_core.vlm.options import VLMOptions
from .limits import CUSTOM
from .widgets import help_of, widget

CATEGORY = "image/cropper"
METHOD_CATEGORY = f"{CATEGORY}/method"
_RATIOS = ["1:1", "4:5", "3:4", "2:3", "9:16", "5:4", "4:3", "3:2", "16:9", "1.91:1", "21:9", CUSTOM]

CropsSocket = io.Custom("CROPPER_CROPS")
ConstraintsSocket = io.Custom("CROPPER_CONSTRAINTS")
VLMSocket = io.Custom("CROPPER_VLM")
LibrarySocket = io.Custom("CROPPER_LIBRARY")
EmbeddingsSocket = io.Custom("CROPPER_EMBEDDINGS")
ExamplesSocket = io.Custom("CROPPER_EXAMPLES")
PromptSocket = io.Custom("CROPPER_PROMPT")


def ratio_inputs(free: bool = True) -> list[io.Input]:
    tooltip = help_of(Constraints, "ratio") if free else "The clip's new width to height."
    choices = [FREE, *_RATIOS] if free else _RATIOS
    return [
        io.Combo.Input("ratio", choices, default=FREE if free else CLIP_RATIO, tooltip=tooltip),
        io.String.Input(
            "custom_ratio",
            default="",
            optional=True,
            placeholder="7:5 or 1200x630",
            tooltip="Your own ratio, such as 7:5, or an exact output size such as 1200x630. Empty: use ratio.",
        ),
    ]


def pixels_input(name: str, tooltip: str, advanced: bool = False) -> io.Input:
    return io.Int.Input(name, default=0, min=0, max=MAX_OUTPUT_SIDE, optional=True, advanced=advanced, tooltip=tooltip)


def mask_input() -> io.Input:
    return io.Mask.Input("mask", optional=True, tooltip=help_of(Constraints, "mask"))


def engine_input() -> io.Input:
    return widget(EngineOptions, "engine", options=list(KEYLESS_ENGINES), advanced=True)


def library_input() -> io.Input:
    return LibrarySocket.Input("library", optional=True, tooltip=help_of(EngineOptions, "library"))


def constraints_input() -> io.Input:
    return ConstraintsSocket.Input("constraints", optional=True, tooltip="More wishes, from Crop Constraints.")


def words_input(tooltip: str = help_of(Constraints, "subject")) -> io.Input:
    return widget(Constraints, "subject", placeholder="the dog", tooltip=tooltip)


def subject_inputs() -> list[io.Input]:
    return [mask_input(), constraints_input()]


def instruction_input(example: str = "leave room for a title on the left") -> io.Input:
    return widget(MethodOptions, "instruction", placeholder=example)


def seed_input(**overrides: Any) -> io.Input:
    # A seed is randomised after each run unless it says otherwise, and each run would then be paid for.
    return widget(VLMOptions, "seed", control_after_generate=io.ControlAfterGenerate.fixed, **overrides)


def boxes_input() -> io.Input:
    tooltip = "The subject as boxes, such as a detector's. Several boxes of an image are one subject."
    return io.BoundingBox.Input("subject_boxes", optional=True, socketless=False, force_input=True, tooltip=tooltip)
