"""Socket types and inputs that several nodes share. Saved workflows name them, so they never change."""

from __future__ import annotations

from comfy_api.latest import io

from ..cropper_core.engines import KEYLESS_ENGINES
from ..cropper_core.parsing import FREE, MAX_OUTPUT_SIDE
from ..cropper_core.pipeline import MAX_TOP
from ..cropper_core.vlm.client import MAX_SEED
from .values import CUSTOM

CATEGORY = "image/cropper"
METHOD_CATEGORY = f"{CATEGORY}/method"
RATIOS = [FREE, "1:1", "4:5", "3:4", "2:3", "9:16", "5:4", "4:3", "3:2", "16:9", "1.91:1", "21:9", CUSTOM]

CropsSocket = io.Custom("CROPPER_CROPS")
ConstraintsSocket = io.Custom("CROPPER_CONSTRAINTS")
VLMSocket = io.Custom("CROPPER_VLM")
LibrarySocket = io.Custom("CROPPER_LIBRARY")
EmbeddingsSocket = io.Custom("CROPPER_EMBEDDINGS")
ExamplesSocket = io.Custom("CROPPER_EXAMPLES")
PromptSocket = io.Custom("CROPPER_PROMPT")


def ratio_inputs(free: bool = True) -> list[io.Input]:
    tooltip = "Width to height." + " With free, the shape is chosen too." * free
    return [
        io.Combo.Input("ratio", RATIOS[not free :], default=FREE if free else "9:16", tooltip=tooltip),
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
    return io.Mask.Input("mask", optional=True, tooltip="The subject. It is never cut if it can fit.")


def engine_input() -> io.Input:
    tooltip = "best is our model, and fast a small copy of it that needs no download. fang is a cropper from 2014."
    return io.Combo.Input("engine", list(KEYLESS_ENGINES), optional=True, advanced=True, tooltip=tooltip)


def library_input() -> io.Input:
    return LibrarySocket.Input("library", optional=True, tooltip="Examples of your taste, which the crops then follow.")


def subject_inputs() -> list[io.Input]:
    return [
        mask_input(),
        ConstraintsSocket.Input("constraints", optional=True, tooltip="More limits, from Crop Constraints."),
    ]


def top_input() -> io.Input:
    tooltip = "Distinct crops per image, best first."
    return io.Int.Input("top", default=1, min=1, max=MAX_TOP, optional=True, tooltip=tooltip)


def instruction_input(example: str = "leave room for a title on the left") -> io.Input:
    return io.String.Input(
        "instruction",
        default="",
        optional=True,
        placeholder=example,
        tooltip="Your wishes in words, which need a VLM. The VLM then makes the final choice, and scores are advice.",
    )


def seed_input(tooltip: str, advanced: bool = False) -> io.Input:
    # A seed is randomised after each run unless it says otherwise, and each run would then be paid for.
    fixed = io.ControlAfterGenerate.fixed
    return io.Int.Input(
        "seed",
        default=0,
        min=0,
        max=MAX_SEED,
        control_after_generate=fixed,
        optional=True,
        advanced=advanced,
        tooltip=tooltip,
    )


def boxes_input() -> io.Input:
    tooltip = "The subject as boxes, such as a detector's. An image's boxes are all kept if they can fit."
    return io.BoundingBox.Input("subject_boxes", optional=True, socketless=False, force_input=True, tooltip=tooltip)
