"""Auto Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.engines import AnalysedImage, Engine
from ..cropper_core.library.folder import Library
from ..cropper_core.method.options import MethodOptions
from ..cropper_core.search.options import EngineOptions, Selection
from ..cropper_core.vlm.client import VLM
from .common import host
from .common.blocking import output_of
from .common.engines import EngineChoice, run_on_analysed
from .common.image_crops import ImageCrops
from .common.images import each_image
from .common.limits import chosen_formats, combined
from .common.masks import Subject, each_subject, subject_of
from .common.outputs import Found, RetriesLostRounds, crop_outputs, crop_values, detail_outputs, report_crops
from .common.pairing import Place, paired_as, places_in
from .common.repeats import original_places
from .common.sockets import (
    CATEGORY,
    VLMSocket,
    boxes_input,
    engine_input,
    instruction_input,
    library_input,
    ratio_inputs,
    subject_inputs,
    words_input,
)
from .common.widgets import option_value, widget


class Job(NamedTuple):
    image: Place
    mask: Subject
    ratio: str
    tightness: float
    top: int
    constraints: Constraints | None
    vlm: VLM | None
    instruction: str
    engine: str
    library: Library | None
    subject: str
    shot: str | None

    @property
    def wanted(self) -> Constraints:
        subject, shot = (option_value(Constraints, name, getattr(self, name)) for name in ("subject", "shot"))
        own = Constraints.parse(self.ratio, subject_of(self.mask), tightness=self.tightness, subject=subject, shot=shot)
        return combined(own, self.constraints, "Auto Crop")

    @property
    def engine_choice(self) -> EngineChoice:
        return EngineChoice(self.engine, self.library, self.vlm, self.instruction)


class AutoCrop(RetriesLostRounds, io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperAutoCrop",
            display_name="Auto Crop",
            category=CATEGORY,
            description="Finds the crop that a photographer would choose: at any ratio, of any subject, in any shot.",
            search_aliases=["smart crop", "reframe", "aspect ratio", "headshot", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list. Each image gets its own crop."),
                *ratio_inputs(),
                widget(Constraints, "tightness"),
                widget(Selection, "top"),
                *subject_inputs(),
                VLMSocket.Input("vlm", optional=True, tooltip="From Load VLM. The VLM then proposes the crops."),
                instruction_input(),
                engine_input(),
                boxes_input(),
                library_input(),
                words_input(),
                widget(Constraints, "shot"),
            ],
            outputs=[*crop_outputs(), *detail_outputs()],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        tightness: Sequence[float] = (Constraints.tightness,),
        top: Sequence[int] = (Selection.top,),
        mask: Sequence[torch.Tensor] | None = None,
        constraints: Sequence[Constraints | None] = (None,),
        vlm: Sequence[VLM | None] = (None,),
        instruction: Sequence[str] = (MethodOptions.instruction,),
        engine: Sequence[str] = (EngineOptions.engine,),
        subject_boxes: Sequence[Any] | None = None,
        library: Sequence[Library | None] = (None,),
        subject: Sequence[str] = ("",),
        shot: Sequence[str | None] = (None,),
    ) -> io.NodeOutput:
        images = each_image(image)
        jobs = paired_as(
            Job,
            image=places_in(images),
            mask=each_subject(mask, subject_boxes),
            ratio=chosen_formats(ratio, custom_ratio),
            tightness=tightness,
            top=top,
            constraints=constraints,
            vlm=vlm,
            instruction=instruction,
            engine=engine,
            library=library,
            subject=subject,
            shot=shot,
        )
        found = _find_crops(jobs, images, original_places(image))
        report_crops(found, cls.hidden.unique_id)
        return output_of(*crop_values(found))


def _find_crops(jobs: Sequence[Job], images: Sequence[torch.Tensor], originals: Sequence[Place | None]) -> list[Found]:
    def find(job: Job, image: AnalysedImage) -> Found:
        wanted, index = job.wanted, job.image.index
        direction = image.direct(wanted)
        crops = image.search(direction, job.top)
        entry = ImageCrops(index, crops, wanted, subject=direction.subject, original=originals[index])
        return Found(entry, job.image, images[index], wanted.keep if job.mask is None else job.mask)

    engines = _load_engines(jobs)
    return run_on_analysed(find, jobs, images, lambda job: engines[job.engine_choice], _plan)


def _plan(job: Job) -> list[Constraints]:
    return [job.wanted] if job.mask is None else []


def _load_engines(jobs: Sequence[Job]) -> dict[EngineChoice, Engine]:
    choices = list(dict.fromkeys(job.engine_choice for job in jobs))
    keyless = not any(choice.vlm for choice in choices)
    engines = host.run_each(EngineChoice.load, choices, quick=keyless)
    return dict(zip(choices, engines, strict=True))
