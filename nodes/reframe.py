"""Reframe Video"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.imaging.pixels import size_of
from ..cropper_core.jobs.cutting import cut_out
from ..cropper_core.jobs.options import CameraOptions
from ..cropper_core.jobs.video.reframing import Reframer, clip_constraints
from ..cropper_core.library.folder import Library
from ..cropper_core.results import Crop
from ..cropper_core.search.options import EngineOptions
from .common import host
from .common.engines import EngineChoice
from .common.images import each_image, stacked
from .common.limits import chosen_formats
from .common.masks import Subject, blank_masks, cut_mask, each_subject, subject_of
from .common.pairing import only, paired
from .common.sockets import CATEGORY, boxes_input, engine_input, library_input, ratio_inputs
from .common.widgets import widget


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
                widget(CameraOptions, "one_box"),
                widget(CameraOptions, "zoom"),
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
        one_box: Sequence[bool] = (CameraOptions.one_box,),
        zoom: Sequence[float] = (CameraOptions.zoom,),
        engine: Sequence[str] = (EngineOptions.engine,),
        mask: Sequence[torch.Tensor] | None = None,
        subject_boxes: Sequence[Any] | None = None,
        library: Sequence[Library | None] = (None,),
    ) -> io.NodeOutput:
        wanted = clip_constraints(only("ratio", chosen_formats(ratio, custom_ratio)))
        chosen = EngineChoice(only("engine", engine), only("library", library)).load()
        reframer = Reframer(chosen, wanted, CameraOptions(only("one_box", one_box), only("zoom", zoom)))
        clip = each_image(frames)
        subjects = each_subject(mask, subject_boxes)
        boxes = reframer.boxes(host.counted(clip), [subject_of(subject) for subject in subjects])
        crops = [Crop(box, 0.0, size_of(clip[0]), wanted.size) for box in boxes]
        return _outputs(clip, crops, None if mask is None else subjects)


def _outputs(clip: Sequence[torch.Tensor], crops: Sequence[Crop], masks: Sequence[Subject] | None) -> io.NodeOutput:
    cut = stacked(map(cut_out, clip, crops), len(clip))
    if masks is None:
        cut_masks = blank_masks(cut.shape[:3], cut.device)
    else:
        each_cut = (cut_mask(mask, crop, cut)[0] for mask, crop in paired(mask=masks, frames=crops))
        cut_masks = stacked(each_cut, len(clip))
    return io.NodeOutput(cut, cut_masks, [crop.box._asdict() for crop in crops])
