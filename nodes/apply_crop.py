"""Apply Crop"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.errors import InputError
from ..cropper_core.pipeline import MAX_TOP
from . import values
from .sockets import CATEGORY, CropsSocket, pixels_input


class ApplyCrop(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperApplyCrop",
            display_name="Apply Crop",
            category=CATEGORY,
            description="Repeats Auto Crop's crops on other images or masks, such as an upscaled copy or a depth map.",
            search_aliases=["same crop", "crop mask", "cropper"],
            is_input_list=True,
            inputs=[
                CropsSocket.Input("crops", tooltip="From Auto Crop."),
                io.Image.Input("image", optional=True, tooltip="Images of any size. The crops are scaled to them."),
                io.Mask.Input("mask", optional=True, tooltip="Masks of any size."),
                pixels_input("width", "Resizes to this width. 0: follow the height, or leave the pixels untouched."),
                pixels_input("height", "Resizes to this height. 0: follow the width, or leave the pixels untouched."),
                io.Int.Input(
                    "rank",
                    default=0,
                    min=0,
                    max=MAX_TOP,
                    optional=True,
                    tooltip="Which of each image's crops: 1 is the best, and 0 all of them.",
                ),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="The cropped images."),
                io.Mask.Output("masks", is_output_list=True, tooltip="The cropped masks."),
            ],
        )

    @classmethod
    def execute(
        cls,
        crops: Sequence[tuple[values.ImageCrops, ...]],
        image: Sequence[torch.Tensor] | None = None,
        mask: Sequence[torch.Tensor] | None = None,
        width: Sequence[int] = (0,),
        height: Sequence[int] = (0,),
        rank: Sequence[int] = (0,),
    ) -> io.NodeOutput:
        if image is None and mask is None:
            raise InputError("Connect an image or a mask to Apply Crop.")
        targets = values.paired(image=values.each_image(image) or [None], mask=values.real_masks(mask))
        images, masks = [], []
        for found, to_width, to_height, place in values.paired(crops=crops, width=width, height=height, rank=rank):
            for index, crop in values.crops_for(found, len(targets), place):
                source, source_mask = targets[index]
                crop = values.resized_to(crop, to_width, to_height)
                cut = None if source is None else cut_out(source, crop)[None]
                masks.append(values.cut_mask(source_mask, crop, cut))
                # An empty list would crash the next node, so a mask alone also comes out as a grey image.
                images.append(masks[-1][..., None].expand(-1, -1, -1, 3) if cut is None else cut)
        return io.NodeOutput(images, masks)
