"""Aesthetic Score"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from comfy_api.latest import io

from ..cropper_core.errors import InputError
from ..cropper_core.geometry import Box
from ..cropper_core.imaging.pixels import size_of
from ..cropper_core.imaging.views import viewed
from ..cropper_core.jobs.cutting import cut_out
from ..cropper_core.results import Crop, Crops
from ..cropper_core.scorers import SCORERS, Scoring
from ..cropper_core.search.loop import rescored
from .common import host
from .common.blocking import output_of
from .common.image_crops import Analysed, ImageCrops, checked_entries
from .common.images import each_image
from .common.pairing import Place, joined, only
from .common.reports import describe_cues
from .common.sockets import CATEGORY, CropsSocket
from .common.sources import Source
from .common.widgets import widget

AUTO = "auto"
_AUTO_FOR_WHOLES = "laion"


class Ranked(NamedTuple):
    batch_index: int
    entry: ImageCrops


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
                widget(Scoring, "laion_weight", advanced=True),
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
        crops: Sequence[tuple[ImageCrops, ...]] | None = None,
    ) -> io.NodeOutput:
        images = each_image(image)
        scoring = _scoring(only("scorer", scorer), only("laion_weight", laion_weight), for_crops=bool(crops))
        count = only("top", top) or None
        ranked = _rank_crops(images, joined(crops), scoring, count) if crops else _rank_wholes(images, scoring, count)
        host.report(_summary(ranked, scoring), "", cls.hidden.unique_id)
        return _outputs(ranked, images)


def _summary(ranked: Sequence[Ranked], scoring: Scoring) -> str:
    scores = [crop.score for each in ranked for crop in each.entry.crops]
    return f"Best: {max(scores):.2f} by {scoring.scorer}" if scores else "No crops"


def _scoring(name: str, laion_weight: float, for_crops: bool) -> Scoring:
    if name == AUTO:
        name = Scoring.scorer if for_crops else _AUTO_FOR_WHOLES
    return Scoring(name, laion_weight)


def _rank_wholes(images: list[torch.Tensor], scoring: Scoring, count: int | None) -> list[Ranked]:
    # On another thread, so that a download can be cancelled.
    [scorer] = host.run_each(scoring.load, [host.models()])
    if len(images) > 1 and not scorer.compares_images:
        raise InputError(
            f"The scorer {scoring.scorer} compares only the crops of one image. "
            f"To rank whole images, set scorer to {AUTO} or {_AUTO_FOR_WHOLES}. To rank crops, connect crops."
        )
    scores = host.run_in_batches(lambda batch: scorer.rate([viewed(pixels) for pixels in batch]), images)
    best_first = np.argsort(-scores, kind="stable")
    ranked = []
    for index in best_first[:count].tolist():
        size = size_of(images[index])
        whole = Crop(Box(0, 0, *size), float(scores[index]), size)
        entry = ImageCrops(index, Crops([whole]), batch_size=len(images), source=Source(images[index]))
        ranked.append(Ranked(index, entry))
    return ranked


def _rank_crops(
    images: list[torch.Tensor], found: list[ImageCrops], scoring: Scoring, count: int | None
) -> list[Ranked]:
    models = host.models()

    def rank(job: Ranked) -> Ranked:
        if not job.entry.crops:
            return job
        pixels = images[job.batch_index]
        analysis = job.entry.analysis(pixels, scoring, models)
        crops = rescored(job.entry.crops, analysis, count)
        entry = replace(job.entry, crops=crops, scoring=scoring, analysed=Analysed(pixels, analysis))
        return Ranked(job.batch_index, entry)

    jobs = [Ranked(index, entry) for index, entry in checked_entries(found, images, with_skipped=True)]
    return host.run_each(rank, jobs, [Place(job.batch_index, len(images)) for job in jobs])


def _outputs(ranked: Sequence[Ranked], images: Sequence[torch.Tensor]) -> io.NodeOutput:
    every = [(index, crop) for index, entry in ranked for crop in entry.crops]
    return output_of(
        [cut_out(images[index], crop)[None] for index, crop in every],
        [crop.score for _, crop in every],
        [index for index, _ in every],
        tuple(each.entry for each in ranked),
        [describe_cues(crop) for _, crop in every],
    )
