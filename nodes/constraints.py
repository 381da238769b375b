"""Crop Constraints"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from .common import host
from .common.limits import chosen_formats, output_size
from .common.masks import real_masks, subject_of, without_noise
from .common.pairing import paired, paired_as, places_in
from .common.sockets import CATEGORY, ConstraintsSocket, pixels_input, ratio_inputs
from .common.widgets import has_widget, help_of, option_value, widget

# Each of these has its own place among the inputs or, like tightness, on Auto Crop.
_PLACED = ("ratio", "size", "mask", "keep", "avoid", "margin", "min_size", "multiple_of", "tightness")


def _further_options() -> list[str]:
    """In the order of their fields. ComfyUI saves widget values by position, so a new field must go last."""
    return [name for name, option in Constraints.options().items() if name not in _PLACED and has_widget(option)]


class CropConstraints(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperConstraints",
            display_name="Crop Constraints",
            category=CATEGORY,
            description="What a crop must meet: size, what to keep or avoid, fill and padding. They all combine.",
            search_aliases=["constraints", "exact size", "avoid mask", "pad", "product", "cropper"],
            is_input_list=True,
            inputs=[
                *ratio_inputs(),
                pixels_input("width", "Exact output width, which with height also sets the ratio. 0: no resizing."),
                pixels_input("height", "Exact output height. 0: no resizing."),
                widget(Constraints, "margin", step=0.01),
                pixels_input("min_width", "The least width of the crop, in pixels of the source.", advanced=True),
                pixels_input("min_height", "The least height of the crop, in pixels of the source.", advanced=True),
                widget(Constraints, "multiple_of", advanced=True),
                io.Mask.Input("keep_mask", optional=True, tooltip=help_of(Constraints, "keep")),
                io.Mask.Input("avoid_mask", optional=True, tooltip=help_of(Constraints, "avoid")),
                *(widget(Constraints, name) for name in _further_options()),
            ],
            outputs=[
                ConstraintsSocket.Output(
                    "constraints", is_output_list=True, tooltip="For Auto Crop, Format Set or Retrieve ICL."
                )
            ],
        )

    @classmethod
    def execute(
        cls,
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        width: Sequence[int] = (0,),
        height: Sequence[int] = (0,),
        min_width: Sequence[int] = (0,),
        min_height: Sequence[int] = (0,),
        keep_mask: Sequence[torch.Tensor] | None = None,
        avoid_mask: Sequence[torch.Tensor] | None = None,
        **options: Sequence[Any],
    ) -> io.NodeOutput:
        rows: list[dict[str, Any]] = paired_as(
            dict,
            ratio=chosen_formats(ratio, custom_ratio),
            size=paired_as(output_size, width=width, height=height),
            keep=[subject_of(mask) for mask in real_masks(keep_mask)],
            avoid=[None if mask is None else without_noise(mask) for mask in real_masks(avoid_mask)],
            min_size=paired(min_width=min_width, min_height=min_height),
            **{name: [option_value(Constraints, name, each) for each in shown] for name, shown in options.items()},
        )
        return io.NodeOutput(host.run_each(_parsed, rows, places_in(rows), quick=True))


def _parsed(row: dict[str, Any]) -> Constraints:
    options = {name: value for name, value in row.items() if name != "ratio"}
    return Constraints.parse(row["ratio"], **options)
