"""Reframe Video"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.engines import keyless_engine
from ..cropper_core.images import size_of
from ..cropper_core.library.folder import Library
from ..cropper_core.results import Crop
from ..cropper_core.video.reframing import Reframer, clip_constraints
from . import host, values
from .libraries import filled
from .sockets import CATEGORY, boxes_input, engine_input, library_input, ratio_inputs


class ReframeVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperReframe",
            display_name="Reframe Video",
            category=CATEGORY,
            description="Crops a clip to a ratio with a steady camera that follows the subject. No frame is lost.",
            search_aliases=["vertical video", "auto reframe", "track subject", "crop video", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("frames", tooltip="One clip, as a batch or a list."),
                *ratio_inputs(free=False),
                io.Boolean.Input("one_box", default=False, optional=True, tooltip="The same box for all the frames."),
                io.Float.Input(
                    "zoom", default=1.0, min=1.0, max=8.0, step=0.05, optional=True, tooltip="1 is the largest crop."
                ),
                engine_input(),
                io.Mask.Input(
                    "mask", optional=True, tooltip="The subject, once or for each frame. Empty frames are bridged."
                ),
                boxes_input(),
                library_input(),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="As many frames as came in, all one size."),
                io.Mask.Output("masks", tooltip="The mask under each frame's crop."),
                io.BoundingBox.Output("boxes", is_output_list=True, tooltip="Each frame's crop, in its pixels."),
            ],
        )

    @classmethod
    def execute(
        cls,
        frames: Sequence[torch.Tensor],
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        one_box: Sequence[bool] = (False,),
        zoom: Sequence[float] = (1.0,),
        engine: Sequence[str] = ("best",),
        mask: Sequence[torch.Tensor] | None = None,
        subject_boxes: Sequence[Any] | None = None,
        library: Sequence[Library | None] = (None,),
    ) -> io.NodeOutput:
        wanted = clip_constraints(values.only("ratio", values.chosen_formats(ratio, custom_ratio)))
        chosen = keyless_engine(values.only("engine", engine), host.models(), filled(values.only("library", library)))
        reframer = Reframer(chosen, wanted, values.only("one_box", one_box), values.only("zoom", zoom))
        clip, subjects = values.each_image(frames), values.subjects(mask, subject_boxes)
        boxes = reframer.boxes(host.counted(clip), [values.subject_of(subject) for subject in subjects])
        crops = [Crop(box, 0.0, size_of(clip[0]), wanted.size) for box in boxes]
        cut = values.stacked(map(cut_out, clip, crops), len(clip))
        pairs = values.paired(mask=subjects, frames=crops)
        if mask is None:
            masks = values.blank_masks(cut.shape[:3], cut.device)
        else:
            masks = values.stacked((values.cut_mask(own, crop, cut)[0] for own, crop in pairs), len(clip))
        return io.NodeOutput(cut, masks, [box._asdict() for box in boxes])
