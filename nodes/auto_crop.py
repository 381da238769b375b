"""Auto Crop"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import torch
from comfy.utils import ProgressBar
from comfy_api.latest import io

from ..cropper_core.constraints import Constraints
from ..cropper_core.cutting import apply_crop
from ..cropper_core.pipeline import MAX_TOP, search
from ..cropper_core.preview import draw_preview
from . import host, values
from .sockets import CATEGORY, ConstraintsSocket, CropsSocket, ratio_inputs


class AutoCrop(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperAutoCrop",
            display_name="Auto Crop",
            category=CATEGORY,
            description="Finds the crop that a photographer would choose: free-form, around a mask, or at a ratio.",
            search_aliases=["smart crop", "reframe", "aspect ratio", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list. Each image gets its own crop."),
                *ratio_inputs(),
                io.Float.Input(
                    "tightness",
                    default=0.0,
                    min=-1.0,
                    max=1.0,
                    step=0.05,
                    optional=True,
                    tooltip="0 is the model's choice. 1 crops as close as allowed, and -1 keeps as much as possible.",
                ),
                io.Int.Input(
                    "top", default=1, min=1, max=MAX_TOP, optional=True, tooltip="Distinct crops per image, best first."
                ),
                io.Mask.Input("mask", optional=True, tooltip="The subject. It is never cut if it can fit."),
                ConstraintsSocket.Input("constraints", optional=True, tooltip="More limits, from Crop Constraints."),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="The crops."),
                io.Mask.Output("masks", is_output_list=True, tooltip="The mask under each crop."),
                io.BoundingBox.Output("boxes", is_output_list=True, tooltip="Each crop, in pixels of its image."),
                io.Float.Output("scores", is_output_list=True, tooltip="Higher is better, among crops of one image."),
                io.Image.Output("preview", is_output_list=True, tooltip="Each image, small, with its boxes drawn."),
                CropsSocket.Output("crops", tooltip="For Apply Crop, which repeats the crops on other images."),
                io.String.Output("notes", tooltip="Says if a subject was cut or a crop enlarged. Otherwise empty."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        tightness: Sequence[float] = (0.0,),
        top: Sequence[int] = (1,),
        mask: Sequence[torch.Tensor] | None = None,
        constraints: Sequence[Constraints | None] = (None,),
    ) -> io.NodeOutput:
        sources = values.each_image(image)
        jobs = values.paired(
            image=range(len(sources)),
            mask=values.real_masks(mask),
            ratio=values.chosen_formats(ratio, custom_ratio),
            tightness=tightness,
            top=top,
            constraints=constraints,
        )
        scorer, progress = host.scorer(), ProgressBar(len(jobs))
        look_at = lru_cache(maxsize=1)(lambda index: scorer.look(sources[index]))
        images, masks, previews, found = [], [], [], []
        for index, own_mask, shape, closeness, count, linked in jobs:
            wanted = values.combined(Constraints.parse(shape, values.subject_of(own_mask), tightness=closeness), linked)
            crops = search(look_at(index), wanted, count)
            for crop in crops:
                images.append(apply_crop(sources[index], crop)[None])
                masks.append(values.cut_mask(wanted.keep if own_mask is None else own_mask, crop, images[-1]))
            previews.append(values.as_image(draw_preview(sources[index], [crop.box for crop in crops])))
            found.append(values.ImageCrops(index, crops))
            progress.update(1)
        notes = values.describe_notes(found)
        every = [crop for entry in found for crop in entry.crops]
        boxes, scores = [crop.box._asdict() for crop in every], [crop.score for crop in every]
        host.report(values.summarise(every), notes, cls.hidden.unique_id)
        return io.NodeOutput(images, masks, boxes, scores, previews, tuple(found), notes)
