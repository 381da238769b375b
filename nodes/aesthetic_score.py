"""Aesthetic Score"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.errors import InputError
from ..cropper_core.geometry import Box
from ..cropper_core.images import size_of
from ..cropper_core.loading import SCORERS, Scoring
from ..cropper_core.pipeline import rescored
from ..cropper_core.results import Crop, Crops
from . import host, stages, values
from .sockets import CATEGORY, CropsSocket
from .sources import Source

AUTO = "auto"


class AestheticScore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperAestheticScore",
            display_name="Aesthetic Score",
            category=CATEGORY,
            description="Ranks each image's crops or, with no crops, whole images, to pick the best of a batch.",
            search_aliases=["best of batch", "rank images", "laion", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="The images to rank, or those that the crops are of."),
                io.Combo.Input(
                    "scorer", [AUTO, *SCORERS], tooltip="auto: ranker for crops. Only laion ranks whole images."
                ),
                io.Int.Input(
                    "top", default=0, min=0, max=4096, optional=True, tooltip="Keeps only the best so many. 0: all."
                ),
                io.Float.Input(
                    "laion_weight",
                    default=Scoring.laion_weight,
                    min=0.0,
                    max=1.0,
                    step=0.05,
                    optional=True,
                    advanced=True,
                    tooltip="LAION's share of a blend.",
                ),
                CropsSocket.Input("crops", optional=True, tooltip="From VLM Propose, Refine Loop or Auto Crop."),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="The crops or whole images, best first."),
                io.Float.Output("scores", is_output_list=True, tooltip="Higher is better. LAION's run from 1 to 10."),
                io.Int.Output("indices", is_output_list=True, tooltip="Each one's image in the batch, counted from 0."),
                CropsSocket.Output("crops", tooltip="For Apply Crop, or for Refine Loop, which then uses this scorer."),
                io.String.Output("cues", is_output_list=True, tooltip="With fang, each crop's three cues."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        scorer: Sequence[str],
        top: Sequence[int] = (0,),
        laion_weight: Sequence[float] = (Scoring.laion_weight,),
        crops: Sequence[tuple[values.ImageCrops, ...]] | None = None,
    ) -> io.NodeOutput:
        images, name, count = values.each_image(image), values.only("scorer", scorer), values.only("top", top) or None
        if name == AUTO:
            name = "ranker" if crops else "laion"
        scoring = Scoring(name, values.only("laion_weight", laion_weight))
        ranked = _crops(images, stages.joined(crops), scoring, count) if crops else _wholes(images, scoring, count)
        every = [(index, crop) for index, entry in ranked for crop in entry.crops]
        host.report(f"Best: {max(crop.score for _, crop in every):.2f} by {name}", "", cls.hidden.unique_id)
        return io.NodeOutput(
            [cut_out(images[index], crop)[None] for index, crop in every],
            [crop.score for _, crop in every],
            [index for index, _ in every],
            tuple(entry for _, entry in ranked),
            [values.describe_cues(crop) for _, crop in every],
        )


def _wholes(images: list[torch.Tensor], scoring: Scoring, count: int | None) -> list[tuple[int, values.ImageCrops]]:
    if scoring.scorer != "laion" and len(images) > 1:
        raise InputError(
            f"The scorer {scoring.scorer} compares only the crops of one image. "
            "To rank whole images, set scorer to auto or laion. To rank crops, connect crops."
        )
    scores = host.run_in_batches(partial(host.models().rate, scoring=scoring), images)
    ranked = []
    for index in np.argsort(-scores, kind="stable")[:count].tolist():
        size = size_of(images[index])
        whole = Crops([Crop(Box(0, 0, *size), float(scores[index]), size)])
        ranked.append((index, values.ImageCrops(index, whole, batch_size=len(images), source=Source(images[index]))))
    return ranked


def _crops(
    images: list[torch.Tensor], found: list[values.ImageCrops], scoring: Scoring, count: int | None
) -> list[tuple[int, values.ImageCrops]]:
    models = host.models()

    def rank(job: tuple[int, values.ImageCrops]) -> tuple[int, values.ImageCrops]:
        index, entry = job
        look = entry.look(images[index], scoring, models)
        crops = rescored(entry.crops, look, count)
        return index, replace(entry, crops=crops, scoring=scoring, seen=(images[index], look))

    return host.run_each(rank, values.checked_entries(found, images))
