"""Pick Crop"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.images import encoded, size_of
from ..cropper_core.results import Crops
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
        sources, chosen = values.each_image(image), read_choices(values.only("choices", choices))
        images, boxes, picked, views = [], [], [], []
        for place, (pixels, entry) in enumerate(values.with_images(stages.joined(crops), sources), start=1):
            pickable = Pickable(pixels, entry)
            # A program doesn't know the keys, so it can give an image's place instead.
            start = pickable.crop(chosen.get(str(place)))
            crop = pickable.crop(chosen[pickable.key]) if pickable.key in chosen else start
            images.append(cut_out(pixels, crop)[None])
            boxes.append(crop.box.rescaled(crop.source_size, size_of(pixels))._asdict())
            by_hand = entry.chosen or pickable.key in chosen or str(place) in chosen
            picked.append(replace(entry, crops=Crops([crop], entry.crops.trace), chosen=by_hand))
            name = host.save_temporary(f"cropper_{pickable.key}.jpg", encoded(pickable.picture, "JPEG", quality=90))
            views.append(pickable.view(name, start.box))
        return io.NodeOutput(images, boxes, tuple(picked), ui={"cropper_pick": views})
