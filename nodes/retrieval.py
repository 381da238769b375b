"""Embed and Retrieve ICL"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.engines import AnalysedImage, Engine
from ..cropper_core.errors import InputError
from ..cropper_core.library.folder import Library, open_library
from ..cropper_core.method.options import MethodOptions
from ..cropper_core.method.pictures import examples_sheet
from ..cropper_core.method.retrieval import Query, Retrieved, retrieve
from ..cropper_core.scorers import Scoring
from ..cropper_core.scorers.encoders import DEFAULT_ENCODER, load_encoder
from ..cropper_core.vlm.options import VLMOptions
from .common import host
from .common.blocking import output_of
from .common.engines import run_on_analysed
from .common.images import as_image, each_image
from .common.limits import chosen_formats, combined
from .common.masks import Subject, each_subject, subject_of
from .common.pairing import Place, joined, only, paired_as, places_in
from .common.repeats import original_places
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
        described = zip(images, rows, original_places(image), strict=True)
        return io.NodeOutput(tuple(Embedded(name, *each) for each in described))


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
            description="Sets the task (free-form, around a subject, or at a ratio) and finds similar examples of it.",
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
        tasks = _tasks(jobs, embedded)
        return output_of(tuple(tasks), [_preview(task) for task in tasks if not task.direction.skipped])


def _tasks(jobs: Sequence[Job], embedded: Sequence[Embedded]) -> list[Task]:
    def task(job: Job, image: AnalysedImage) -> Task:
        source = embedded[job.image.index]
        wanted = combined(Constraints.parse(job.ratio, subject_of(job.mask)), job.constraints, "Retrieve ICL")
        direction = image.direct(wanted)
        query = Query.of(source.pixels, direction.constraints, direction.subject)
        examples = () if direction.is_settled else _examples(job, source, query)
        return Task(job.image, query, examples, wanted, direction, source.original)

    models = host.models()
    engine = Engine(Scoring().load(models), models=models)
    return run_on_analysed(task, jobs, [each.pixels for each in embedded], lambda job: engine)


def _examples(job: Job, image: Embedded, query: Query) -> tuple[Retrieved, ...]:
    if image.encoder != job.library.encoder:
        raise InputError(f"The library was built with {job.library.encoder}. Set Embed's encoder to that.")
    options = MethodOptions(examples=job.examples, retrieval=job.retrieval)
    seed = VLMOptions(seed=job.seed).seed
    return retrieve(job.library, image.embedding, query, options.examples, options.retrieval, seed)


def _preview(task: Task) -> torch.Tensor:
    return as_image(examples_sheet(task.examples), task.query.pixels.device)
