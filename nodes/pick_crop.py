"""Pick Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.imaging.reading import encoded
from ..cropper_core.jobs.cutting import cut_out
from .common import host
from .common.blocking import output_of
from .common.image_crops import ImageCrops, checked_entries
from .common.images import each_image
from .common.outputs import detail_outputs, detail_values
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
                CropsSocket.Output("crops", tooltip="For Apply Crop, Paste Crop or Remember Crop."),
                *detail_outputs(),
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
        images = each_image(image)
        numbered = enumerate(checked_entries(joined(crops), images, with_skipped=True), start=1)
        return _outputs([Pickable(images[index], entry, place, chosen) for place, (index, entry) in numbered])


def _outputs(every: Sequence[Pickable]) -> io.NodeOutput:
    picks = [pick for pick in every if pick.entry.crops]
    images = [cut_out(pick.pixels, pick.crop)[None] for pick in picks]
    boxes = [pick.box for pick in picks]
    details = detail_values([pick.crop for pick in picks], boxes, images)
    picked = tuple(pick.picked for pick in every)
    views = [_shown(pick) for pick in picks]
    return output_of(images, [box._asdict() for box in boxes], picked, *details, ui={"cropper_pick": views})


def _shown(pick: Pickable) -> dict[str, Any]:
    """Saves the picture where the picker finds it by the key, and gives the picker's view."""
    host.save_temporary(f"cropper_{pick.key}.jpg", encoded(pick.picture, "JPEG", quality=90))
    return pick.view()
