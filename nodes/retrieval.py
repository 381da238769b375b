"""Embed and Retrieve ICL"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints import Constraints
from ..cropper_core.encoders import DEFAULT_ENCODER
from ..cropper_core.errors import InputError, naming_image
from ..cropper_core.library.folder import Library, open_library
from ..cropper_core.method.pictures import examples_sheet
from ..cropper_core.method.retrieval import MAX_EXAMPLES, RETRIEVALS, Query, retrieve
from ..cropper_core.method.settings import Method
from . import host, stages, values
from .sockets import (
    METHOD_CATEGORY,
    EmbeddingsSocket,
    ExamplesSocket,
    LibrarySocket,
    boxes_input,
    ratio_inputs,
    seed_input,
    subject_inputs,
)


class Embed(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperEmbed",
            display_name="Embed",
            category=METHOD_CATEGORY,
            description="Describes each image with CLIP, so that similar examples can be found.",
            search_aliases=["clip embedding", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="The images to crop: one, a batch or a list."),
                io.String.Input(
                    "encoder",
                    default=DEFAULT_ENCODER,
                    optional=True,
                    advanced=True,
                    tooltip="An open_clip model and its weights. It must be the one that the library was built with.",
                ),
            ],
            outputs=[EmbeddingsSocket.Output("embeddings", tooltip="For Retrieve ICL. The images travel with them.")],
        )

    @classmethod
    def execute(cls, image: Sequence[torch.Tensor], encoder: Sequence[str] = (DEFAULT_ENCODER,)) -> io.NodeOutput:
        name, images, models = values.only("encoder", encoder).strip(), values.each_image(image), host.models()
        rows = host.run_in_batches(lambda batch: models.encoder(name).embed(batch), images)
        return io.NodeOutput(tuple(stages.Embedded(name, *pair) for pair in zip(images, rows, strict=True)))


class RetrieveICL(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperRetrieveICL",
            display_name="Retrieve ICL",
            category=METHOD_CATEGORY,
            description="Sets the task (free-form, around a mask, or at a ratio) and finds similar examples of it.",
            search_aliases=["in-context examples", "retrieval", "cropper"],
            is_input_list=True,
            inputs=[
                EmbeddingsSocket.Input("embeddings", tooltip="From Embed."),
                *ratio_inputs(),
                io.Int.Input(
                    "examples",
                    default=Method.examples,
                    min=0,
                    max=MAX_EXAMPLES,
                    optional=True,
                    tooltip="How many examples to show the VLM. Each is sent with every call.",
                ),
                io.Combo.Input(
                    "retrieval", list(RETRIEVALS), optional=True, advanced=True, tooltip="random is for comparison."
                ),
                seed_input("For random retrieval.", advanced=True),
                LibrarySocket.Input("library", optional=True, tooltip="From Load Library. Without it, the starter."),
                *subject_inputs(),
                boxes_input(),
            ],
            outputs=[
                ExamplesSocket.Output("examples", tooltip="For Build Prompt."),
                io.Image.Output("preview", is_output_list=True, tooltip="Each image's examples, with their boxes."),
            ],
        )

    @classmethod
    def execute(
        cls,
        embeddings: Sequence[tuple[stages.Embedded, ...]],
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        examples: Sequence[int] = (Method.examples,),
        retrieval: Sequence[str] = (Method.retrieval,),
        seed: Sequence[int] = (0,),
        library: Sequence[Library] | None = None,
        mask: Sequence[torch.Tensor] | None = None,
        constraints: Sequence[Constraints | None] = (None,),
        subject_boxes: Sequence[Any] | None = None,
    ) -> io.NodeOutput:
        embedded, tasks = stages.joined(embeddings), []
        jobs = values.paired(
            image=range(len(embedded)),
            mask=values.subjects(mask, subject_boxes),
            ratio=values.chosen_formats(ratio, custom_ratio),
            constraints=constraints,
            library=library or [open_library()],
            examples=examples,
            retrieval=retrieval,
            seed=seed,
        )
        for index, own_mask, shape, linked, source, *settings in jobs:
            image = embedded[index]
            if image.encoder != source.encoder:
                raise InputError(f"The library was built with {source.encoder}. Set Embed's encoder to that.")
            with naming_image(index, len(embedded)):
                wanted = values.combined(Constraints.parse(shape, values.subject_of(own_mask)), linked, "Retrieve ICL")
                query = Query.of(image.pixels, wanted)
            tasks.append(stages.Task(index, query, retrieve(source, image.embedding, query, *settings)))
        previews = [values.as_image(examples_sheet(task.examples), task.query.pixels.device) for task in tasks]
        return io.NodeOutput(tuple(tasks), previews)
