"""Socket types and inputs that several nodes share. Saved workflows name them, so they never change."""

from __future__ import annotations

from comfy_api.latest import io

from ..cropper_core.parsing import FREE, MAX_OUTPUT_SIDE
from .values import CUSTOM

CATEGORY = "image/cropper"
RATIOS = [FREE, "1:1", "4:5", "3:4", "2:3", "9:16", "5:4", "4:3", "3:2", "16:9", "1.91:1", "21:9", CUSTOM]

CropsSocket = io.Custom("CROPPER_CROPS")
ConstraintsSocket = io.Custom("CROPPER_CONSTRAINTS")


def ratio_inputs() -> list[io.Input]:
    return [
        io.Combo.Input("ratio", RATIOS, default=FREE, tooltip="Width to height. With free, the shape is chosen too."),
        io.String.Input(
            "custom_ratio",
            default="",
            optional=True,
            placeholder="7:5 or 1200x630",
            tooltip="Used when ratio is custom. A ratio such as 7:5, or an exact output size such as 1200x630.",
        ),
    ]


def pixels_input(name: str, tooltip: str) -> io.Input:
    return io.Int.Input(name, default=0, min=0, max=MAX_OUTPUT_SIDE, optional=True, tooltip=tooltip)
