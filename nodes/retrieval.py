"""Embed and Retrieve ICL"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.errors import InputError
from ..cropper_core.library.folder import Library, open_library
from ..cropper_core.method.options import MethodOptions
from ..cropper_core.method.pictures import examples_sheet
from ..cropper_core.method.retrieval import Query, retrieve
from ..cropper_core.scorers.encoders import DEFAULT_ENCODER, load_encoder
from ..cropper_core.vlm.options import VLMOptions
from .common import host
from .common.images import as_image, each_image
from .common.limits import chosen_formats, combined
from .common.masks import Subject, each_subject, subject_of
from .common.pairing import Place, joined, only, paired_as, places_in
from .common.sockets import (
    METHOD_CATEGORY,
    EmbeddingsSocket,
    ExamplesSocket,
    LibrarySocket,
    boxes_input,
    ratio_inputs,
    seed_input,
    subject_inputs,
)
from .common.stages import Embedded, Task
from .common.widgets import widget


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
        name = only("encoder", encoder).strip()
        images = each_image(image)
        rows = host.run_in_batches(lambda batch: load_encoder(host.models(), name).embed(batch), images)
        return io.NodeOutput(tuple(Embedded(name, pixels, row) for pixels, row in zip(images, rows, strict=True)))


class Job(NamedTuple):
    image: Place
    mask: Subject
    ratio: str
    constraints: Constraints | None
    library: Library
    examples: int
    retrieval: str
    seed: int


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
                widget(MethodOptions, "examples"),
                widget(MethodOptions, "retrieval", advanced=True),
                seed_input(tooltip="For random retrieval.", advanced=True),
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
        embeddings: Sequence[tuple[Embedded, ...]],
        ratio: Sequence[str],
        custom_ratio: Sequence[str] = ("",),
        examples: Sequence[int] = (MethodOptions.examples,),
        retrieval: Sequence[str] = (MethodOptions.retrieval,),
        seed: Sequence[int] = (VLMOptions.seed,),
        library: Sequence[Library] | None = None,
        mask: Sequence[torch.Tensor] | None = None,
        constraints: Sequence[Constraints | None] = (None,),
        subject_boxes: Sequence[Any] | None = None,
    ) -> io.NodeOutput:
        embedded = joined(embeddings)
        jobs = paired_as(
            Job,
            image=places_in(embedded),
            mask=each_subject(mask, subject_boxes),
            ratio=chosen_formats(ratio, custom_ratio),
            constraints=constraints,
            library=library or [open_library()],
            examples=examples,
            retrieval=retrieval,
            seed=seed,
        )
        tasks = tuple(_task(job, embedded[job.image.index]) for job in jobs)
        previews = [as_image(examples_sheet(task.examples), task.query.pixels.device) for task in tasks]
        return io.NodeOutput(tasks, previews)


def _task(job: Job, image: Embedded) -> Task:
    if image.encoder != job.library.encoder:
        raise InputError(f"The library was built with {job.library.encoder}. Set Embed's encoder to that.")
    with job.image.naming_errors():
        own = Constraints.parse(job.ratio, subject_of(job.mask))
        query = Query.of(image.pixels, combined(own, job.constraints, "Retrieve ICL"))
    options = MethodOptions(examples=job.examples, retrieval=job.retrieval)
    seed = VLMOptions(seed=job.seed).seed
    examples = retrieve(job.library, image.embedding, query, options.examples, options.retrieval, seed)
    return Task(job.image, query, examples)
