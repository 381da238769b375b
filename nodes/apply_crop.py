"""Apply Crop"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.errors import InputError, naming_image
from ..cropper_core.pipeline import MAX_TOP
from ..cropper_core.results import Crop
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
                io.Image.Input("image", optional=True, tooltip="The whole images, at any size of the same shape."),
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
        targets = values.paired(image=values.each_image(image) or [None], mask=values.given_masks(mask))
        cuts = []
        for found, to_width, to_height, place in values.paired(crops=crops, width=width, height=height, rank=rank):
            for index, entry in values.entries_for(found, len(targets)):
                with naming_image(index, len(targets)):
                    _require_whole(entry, *targets[index])
                    resized = [values.resized_to(crop, to_width, to_height) for crop in values.crops_at(entry, place)]
                    cuts += [_cut(entry, crop, *targets[index]) for crop in resized]
        return io.NodeOutput([cut for cut, _ in cuts], [cut for _, cut in cuts])


def _require_whole(entry: values.ImageCrops, pixels: torch.Tensor | None, mask: torch.Tensor | None) -> None:
    if pixels is not None:
        entry.require_whole(pixels)
    if mask is not None and entry.source:
        entry.source.require_uncropped_mask(mask, entry.crops)


def _cut(
    entry: values.ImageCrops, crop: Crop, pixels: torch.Tensor | None, mask: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    if pixels is not None:
        cut = cut_out(pixels, crop)[None]
        return cut, values.cut_mask(mask, crop, cut)
    cut = values.cut_mask(mask, crop, None)
    if entry.source:
        cut = cut.to(entry.source.pixels.device)
    # An empty list would crash the next node, so a mask alone also comes out as a grey image.
    return cut[..., None].expand(-1, -1, -1, 3), cut
