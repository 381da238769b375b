"""Auto Crop"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints import Constraints
from ..cropper_core.engines import Cropper, Engine, PaperEngine, keyless_engine
from ..cropper_core.errors import InputError
from ..cropper_core.library.folder import Library, open_library
from ..cropper_core.loading import Models
from ..cropper_core.masks import MaskLike
from ..cropper_core.method.proposers import Schedule
from ..cropper_core.method.settings import Method
from ..cropper_core.results import Crops
from ..cropper_core.vlm.client import VLM
from . import host, values
from .libraries import filled
from .outputs import RetriesLostRounds, crop_outputs, crop_values
from .sockets import (
    CATEGORY,
    VLMSocket,
    boxes_input,
    engine_input,
    instruction_input,
    library_input,
    ratio_inputs,
    subject_inputs,
    top_input,
)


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
                engine_input(),
                boxes_input(),
                library_input(),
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
        library: Sequence[Library | None] = (None,),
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
            library=[filled(each) for each in library],
        )
        models, keys = host.models(), list(dict.fromkeys(job[-4:] for job in jobs))
        loaded = host.run_each(lambda key: _engine(models, *key), keys, quick=not any(vlm), pictures=False)
        engines = dict(zip(keys, loaded, strict=True))
        # Images are looked at in batches, unless the jobs hop between engines.
        at_once = engines[keys[0]].at_once if len(keys) == 1 else 1
        opened = lru_cache(maxsize=1)(lambda at, key: _opened(engines[key], sources[at * at_once : (at + 1) * at_once]))

        def find(job: tuple[Any, ...]) -> tuple[values.ImageCrops, tuple[torch.Tensor, MaskLike | None]]:
            index, own_mask, shape, closeness, count, linked = job[:-4]
            own = Constraints.parse(shape, values.subject_of(own_mask), tightness=closeness)
            wanted = values.combined(own, linked, "Auto Crop")
            [crops] = opened(index // at_once, job[-4:])[index % at_once]([wanted], count)
            return values.ImageCrops(index, crops, wanted), (
                sources[index],
                wanted.keep if own_mask is None else own_mask,
            )

        found, pictures = zip(*host.run_each(find, jobs, vlm, quick=True, calls=Schedule.rounds + 1), strict=True)
        return io.NodeOutput(*crop_values(found, pictures, cls.hidden.unique_id))


def _opened(engine: Engine, images: Sequence[torch.Tensor]) -> list[Cropper]:
    try:
        return engine.open_all(images)
    except InputError:
        # Opened one at a time, the image that is at fault raises in its own turn, and is named.
        return [partial(_open_and_crop, engine, image) for image in images]


def _open_and_crop(engine: Engine, image: torch.Tensor, formats: Sequence[Constraints], top: int) -> list[Crops]:
    return engine.open(image)(formats, top)


def _engine(models: Models, vlm: VLM | None, instruction: str, name: str, library: Library | None) -> Engine:
    if vlm is not None:
        if name != "best":
            raise InputError(f"The engine {name} uses no VLM. Disconnect the VLM, or set engine to best.")
        return PaperEngine(
            models, vlm, open_library() if library is None else library, Method().with_settings(instruction=instruction)
        )
    if instruction.strip():
        raise InputError("Only a VLM can follow an instruction. Connect Load VLM, or clear the instruction.")
    return keyless_engine(name, models, library)
