"""Reframe Video"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.jobs.options import CameraOptions
from ..cropper_core.jobs.video.frames import frames_of
from ..cropper_core.jobs.video.options import ClipOptions
from ..cropper_core.jobs.video.reframing import Reframer, clip_constraints
from ..cropper_core.jobs.video.result import Reframing, cut_pixels
from ..cropper_core.library.folder import Library
from ..cropper_core.search.options import EngineOptions
from .common import host
from .common.engines import EngineChoice
from .common.images import each_image, stacked
from .common.limits import chosen_formats
from .common.masks import Subject, blank_masks, cut_mask, each_subject, subject_of
from .common.pairing import only, paired
from .common.sockets import CATEGORY, boxes_input, engine_input, library_input, ratio_inputs
from .common.widgets import from_widgets, option_value, widget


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
                    "mask",
                    optional=True,
                    tooltip="What to follow: one mask, or one for each frame, where some may be empty.",
                ),
                boxes_input(),
                library_input(),
                widget(Constraints, "subject"),
                widget(Constraints, "shot"),
                widget(ClipOptions, "pad"),
                widget(ClipOptions, "mask_frame", advanced=True),
                widget(ClipOptions, "fps", advanced=True, step=0.001),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="As many frames as came in, all one size."),
                io.Mask.Output("masks", tooltip="The mask under each frame's crop."),
                io.BoundingBox.Output("boxes", is_output_list=True, tooltip="Each frame's crop, in its pixels."),
                io.String.Output("notes", tooltip="The stretches in doubt, and any compromise. Otherwise empty."),
            ],
            hidden=[io.Hidden.unique_id],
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
        **widgets: Sequence[Any],
    ) -> io.NodeOutput:
        shown = {name: only(name, values) for name, values in widgets.items()}
        asked = {name: option_value(Constraints, name, shown.pop(name, None)) for name in ("subject", "shot")}
        wanted = clip_constraints(only("ratio", chosen_formats(ratio, custom_ratio)), **asked)
        chosen = EngineChoice(only("engine", engine), only("library", library)).load()
        camera = CameraOptions(only("one_box", one_box), only("zoom", zoom))
        reframer = Reframer(chosen, wanted, camera, from_widgets(ClipOptions, shown))
        clip = each_image(frames)
        subjects = each_subject(mask, subject_boxes)
        found = reframer.reframe(frames_of(host.counted(clip)), [subject_of(subject) for subject in subjects])
        notes = "\n".join(map(str, (*found.notes, *found.doubts)))
        host.report(f"{len(found)} frames", notes, cls.hidden.unique_id)
        return io.NodeOutput(*_outputs(clip, found, None if mask is None else subjects), notes)


def _outputs(clip: Sequence[torch.Tensor], found: Reframing, masks: Sequence[Subject] | None) -> tuple[Any, ...]:
    cut = stacked(map(cut_pixels, clip, found.crops), len(clip))
    if masks is None:
        cut_masks = blank_masks(cut.shape[:3], cut.device)
    else:
        each_cut = (cut_mask(mask, crop, cut)[0] for mask, crop in paired(mask=masks, frames=found.crops))
        cut_masks = stacked(each_cut, len(clip))
    return cut, cut_masks, [box._asdict() for box in found]
