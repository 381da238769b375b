"""Crop Constraints"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from comfy_api.latest import io

from ..cropper_core.constraints import DEFAULT_MARGIN, Constraints
from ..cropper_core.errors import naming_image
from . import values
from .sockets import CATEGORY, ConstraintsSocket, pixels_input, ratio_inputs


class CropConstraints(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperConstraints",
            display_name="Crop Constraints",
            category=CATEGORY,
            description="Limits that a crop must meet. They all combine.",
            search_aliases=["constraints", "exact size", "avoid mask", "cropper"],
            is_input_list=True,
            inputs=[
                *ratio_inputs(),
                pixels_input("width", "Exact output width, which with height also sets the ratio. 0: no resizing."),
                pixels_input("height", "Exact output height. 0: no resizing."),
                io.Float.Input(
                    "margin",
                    default=DEFAULT_MARGIN,
                    min=0.0,
                    max=10.0,
                    step=0.01,
                    optional=True,
                    tooltip="Room around the subject, as a share of its longer side. It shrinks if it doesn't fit.",
                ),
                pixels_input("min_width", "The least width of the crop, in pixels of the source.", advanced=True),
                pixels_input("min_height", "The least height of the crop, in pixels of the source.", advanced=True),
                io.Int.Input(
                    "multiple_of",
                    default=1,
                    min=1,
                    max=4096,
                    optional=True,
                    advanced=True,
                    tooltip="Makes both sides multiples of this, such as 8 or 64 for a VAE. It wins over the ratio.",
                ),
                io.Mask.Input("keep_mask", optional=True, tooltip="The subject, in place of Auto Crop's mask."),
                io.Mask.Input("avoid_mask", optional=True, tooltip="What must stay out, such as a watermark."),
            ],
            outputs=[
                ConstraintsSocket.Output("constraints", is_output_list=True, tooltip="For Auto Crop or Retrieve ICL.")
            ],
        )

    @classmethod
    def execute(
        cls,
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        width: Sequence[int] = (0,),
        height: Sequence[int] = (0,),
        margin: Sequence[float] = (DEFAULT_MARGIN,),
        min_width: Sequence[int] = (0,),
        min_height: Sequence[int] = (0,),
        multiple_of: Sequence[int] = (1,),
        keep_mask: Sequence[torch.Tensor] | None = None,
        avoid_mask: Sequence[torch.Tensor] | None = None,
    ) -> io.NodeOutput:
        settings: dict[str, Sequence[object]] = {
            "ratio": values.chosen_formats(ratio, custom_ratio),
            "size": [values.output_size(*pair) for pair in values.paired(width=width, height=height)],
            "mask": [values.subject_of(mask) for mask in values.real_masks(keep_mask)],
            "avoid": [None if mask is None else values.without_noise(mask) for mask in values.real_masks(avoid_mask)],
            "margin": margin,
            "min_size": values.paired(min_width=min_width, min_height=min_height),
            "multiple_of": multiple_of,
        }
        rows = values.paired(**settings)
        limits = []
        for index, row in enumerate(rows):
            with naming_image(index, len(rows)):
                limits.append(Constraints.parse(**dict(zip(settings, row, strict=True))))
        return io.NodeOutput(limits)
