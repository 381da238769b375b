"""Pick Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.images import encoded
from . import host, stages, values
from .picking import Pickable, read_choices
from .sockets import CATEGORY, CropsSocket


class PickCrop(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperPickCrop",
            display_name="Pick Crop",
            category=CATEGORY,
            description="Shows the best crops, and lets you choose, drag or resize one. The search isn't run again.",
            search_aliases=["choose crop", "adjust crop", "manual crop", "crop picker", "cropper"],
            is_input_list=True,
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The images that the crops are of, or larger copies."),
                CropsSocket.Input("crops", tooltip="From Auto Crop or Refine Loop. Raise their top for more choices."),
                io.String.Input(
                    "choices", default="", optional=True, tooltip="What you chose, as JSON. The picker writes it."
                ),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="Your choice for each image, or else the best."),
                io.BoundingBox.Output("boxes", is_output_list=True, tooltip="Each crop, in pixels of its image."),
                CropsSocket.Output("crops", tooltip="For Apply Crop or Remember Crop."),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        crops: Sequence[tuple[values.ImageCrops, ...]],
        choices: Sequence[str] = ("",),
    ) -> io.NodeOutput:
        chosen = read_choices(values.only("choices", choices))
        pairs = values.with_images(stages.joined(crops), values.each_image(image))
        picks = (Pickable(pixels, entry, place, chosen) for place, (pixels, entry) in enumerate(pairs, start=1))
        images, boxes, picked, views = zip(*map(_outputs, picks), strict=True)
        return io.NodeOutput(list(images), list(boxes), picked, ui={"cropper_pick": list(views)})


def _outputs(pick: Pickable) -> tuple[torch.Tensor, dict[str, int], values.ImageCrops, dict[str, Any]]:
    """One image's share of each output. The picker finds its picture by the key."""
    host.save_temporary(f"cropper_{pick.key}.jpg", encoded(pick.picture, "JPEG", quality=90))
    return cut_out(pick.pixels, pick.crop)[None], pick.box._asdict(), pick.picked, pick.view()
