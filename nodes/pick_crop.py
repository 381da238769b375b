"""Pick Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.imaging.reading import encoded
from ..cropper_core.jobs.cutting import cut_out
from .common import host
from .common.image_crops import ImageCrops, with_images
from .common.images import each_image
from .common.pairing import joined, only
from .common.picking import Pickable, read_choices
from .common.sockets import CATEGORY, CropsSocket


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
        crops: Sequence[tuple[ImageCrops, ...]],
        choices: Sequence[str] = ("",),
    ) -> io.NodeOutput:
        chosen = read_choices(only("choices", choices))
        pairs = with_images(joined(crops), each_image(image))
        picks = [Pickable(pixels, entry, place, chosen) for place, (pixels, entry) in enumerate(pairs, start=1)]
        images = [cut_out(pick.pixels, pick.crop)[None] for pick in picks]
        boxes = [pick.box._asdict() for pick in picks]
        picked = tuple(pick.picked for pick in picks)
        return io.NodeOutput(images, boxes, picked, ui={"cropper_pick": [_shown(pick) for pick in picks]})


def _shown(pick: Pickable) -> dict[str, Any]:
    """Saves the picture where the picker finds it by the key, and gives the picker's view."""
    host.save_temporary(f"cropper_{pick.key}.jpg", encoded(pick.picture, "JPEG", quality=90))
    return pick.view()
