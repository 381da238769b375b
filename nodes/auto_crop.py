"""Auto Crop"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints import Constraints
from ..cropper_core.engines import KEYLESS_ENGINES, Engine, PaperEngine, keyless_engine
from ..cropper_core.errors import InputError
from ..cropper_core.library.folder import open_library
from ..cropper_core.loading import Models
from ..cropper_core.masks import MaskLike
from ..cropper_core.method.proposers import Schedule
from ..cropper_core.method.settings import Method
from ..cropper_core.vlm.client import VLM
from . import host, values
from .outputs import RetriesLostRounds, crop_outputs, crop_values
from .sockets import CATEGORY, VLMSocket, boxes_input, instruction_input, ratio_inputs, subject_inputs, top_input


class AutoCrop(RetriesLostRounds, io.ComfyNode):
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
                top_input(),
                *subject_inputs(),
                VLMSocket.Input("vlm", optional=True, tooltip="From Load VLM. The VLM then proposes the crops."),
                instruction_input(),
                io.Combo.Input(
                    "engine",
                    list(KEYLESS_ENGINES),
                    optional=True,
                    advanced=True,
                    tooltip="best is our model. fang is a simpler cropper from 2014 that downloads nothing.",
                ),
                boxes_input(),
            ],
            outputs=crop_outputs(),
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
        vlm: Sequence[VLM | None] = (None,),
        instruction: Sequence[str] = ("",),
        engine: Sequence[str] = ("best",),
        subject_boxes: Sequence[Any] | None = None,
    ) -> io.NodeOutput:
        sources = values.each_image(image)
        jobs = values.paired(
            image=range(len(sources)),
            mask=values.subjects(mask, subject_boxes),
            ratio=values.chosen_formats(ratio, custom_ratio),
            tightness=tightness,
            top=top,
            constraints=constraints,
            vlm=vlm,
            instruction=instruction,
            engine=engine,
        )
        models, keys = host.models(), list(dict.fromkeys(job[-3:] for job in jobs))
        engines = dict(
            zip(keys, host.run_each(lambda key: _engine(models, *key), keys, quick=not any(vlm)), strict=True)
        )
        opened = lru_cache(maxsize=1)(lambda index, key: engines[key].open(sources[index]))

        def find(job: tuple[Any, ...]) -> tuple[values.ImageCrops, tuple[torch.Tensor, MaskLike | None]]:
            index, own_mask, shape, closeness, count, linked = job[:-3]
            own = Constraints.parse(shape, values.subject_of(own_mask), tightness=closeness)
            wanted = values.combined(own, linked, "Auto Crop")
            [crops] = opened(index, job[-3:])([wanted], count)
            return values.ImageCrops(index, crops, wanted), (
                sources[index],
                wanted.keep if own_mask is None else own_mask,
            )

        found, pictures = zip(*host.run_each(find, jobs, vlm, quick=True, calls=Schedule.rounds + 1), strict=True)
        return io.NodeOutput(*crop_values(found, pictures, cls.hidden.unique_id))


def _engine(models: Models, vlm: VLM | None, instruction: str, name: str) -> Engine:
    if vlm is not None:
        if name == "fang":
            raise InputError("The engine fang uses no VLM. Disconnect the VLM, or set engine to best.")
        return PaperEngine(models, vlm, open_library(), Method().with_settings(instruction=instruction))
    if instruction.strip():
        raise InputError("Only a VLM can follow an instruction. Connect Load VLM, or clear the instruction.")
    return keyless_engine(name, models)
