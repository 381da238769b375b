"""Apply Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.errors import InputError, naming_image
from ..cropper_core.jobs.cutting import cut_out
from ..cropper_core.results import Crop
from ..cropper_core.search.options import MAX_TOP
from .common.blocking import output_of
from .common.image_crops import ImageCrops, crops_at, entries_for, resized_to
from .common.images import each_image
from .common.masks import cut_mask, given_masks, padding_of
from .common.outputs import padding_output
from .common.pairing import paired_as
from .common.sockets import CATEGORY, CropsSocket, pixels_input


class Target(NamedTuple):
    image: torch.Tensor | None
    mask: torch.Tensor | None


class Job(NamedTuple):
    crops: tuple[ImageCrops, ...]
    width: int
    height: int
    rank: int


class Cut(NamedTuple):
    crop: Crop
    image: torch.Tensor
    mask: torch.Tensor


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
                padding_output(),
            ],
        )

    @classmethod
    def execute(
        cls,
        crops: Sequence[tuple[ImageCrops, ...]],
        image: Sequence[torch.Tensor] | None = None,
        mask: Sequence[torch.Tensor] | None = None,
        width: Sequence[int] = (0,),
        height: Sequence[int] = (0,),
        rank: Sequence[int] = (0,),
    ) -> io.NodeOutput:
        if image is None and mask is None:
            raise InputError("Connect an image or a mask to Apply Crop.")
        targets = paired_as(Target, image=each_image(image) or [None], mask=given_masks(mask))
        jobs = paired_as(Job, crops=crops, width=width, height=height, rank=rank)
        cuts = [cut for job in jobs for cut in _cuts(job, targets)]
        paddings = [padding_of(cut.crop, cut.image) for cut in cuts]
        return output_of([cut.image for cut in cuts], [cut.mask for cut in cuts], paddings)


def _cuts(job: Job, targets: Sequence[Target]) -> list[Cut]:
    cuts = []
    for index, entry in entries_for(job.crops, [target.image for target in targets]):
        pixels, mask = targets[index]
        with naming_image(index, len(targets)):
            _require_whole(entry, pixels, mask)
            resized = [resized_to(crop, job.width, job.height) for crop in crops_at(entry, job.rank)]
            cuts += [_cut(entry, crop, pixels, mask) for crop in resized]
    return cuts


def _require_whole(entry: ImageCrops, pixels: torch.Tensor | None, mask: torch.Tensor | None) -> None:
    if pixels is not None:
        entry.require_whole(pixels)
    if mask is not None and entry.source:
        entry.source.require_uncropped_mask(mask, entry.crops)


def _cut(entry: ImageCrops, crop: Crop, pixels: torch.Tensor | None, mask: torch.Tensor | None) -> Cut:
    if pixels is not None:
        cut = cut_out(pixels, crop)[None]
        return Cut(crop, cut, cut_mask(mask, crop, cut))
    cut = cut_mask(mask, crop, None)
    if entry.source:
        cut = cut.to(entry.source.pixels.device)
    # An empty list would crash the next node, so a mask alone also comes out as a grey image.
    return Cut(crop, cut[..., None].expand(-1, -1, -1, 3), cut)
