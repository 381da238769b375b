"""VLM Propose and Refine Loop"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.errors import InputError
from ..cropper_core.geometry import IDENTICAL_IOU
from ..cropper_core.imaging.masks import MaskLike
from ..cropper_core.method.options import MAX_CANDIDATES, MAX_ROUNDS, MethodOptions
from ..cropper_core.method.pictures import query_preview, rounds_strip, trace_records
from ..cropper_core.method.prompts import Prompt
from ..cropper_core.method.proposers import refiner
from ..cropper_core.method.retrieval import Query
from ..cropper_core.results import Crops, Proposal, Usage
from ..cropper_core.search.options import Selection
from ..cropper_core.search.protocols import Proposer, resumed
from ..cropper_core.vlm.client import VLM
from .common import host
from .common.blocking import output_of
from .common.image_crops import Analysed, ImageCrops
from .common.images import as_image
from .common.outputs import (
    Found,
    RetriesLostRounds,
    crop_outputs,
    crop_values,
    detail_outputs,
    preview_of,
    report_crops,
)
from .common.pairing import joined, paired_as
from .common.reports import describe_notes, usage_of
from .common.sockets import METHOD_CATEGORY, CropsSocket, PromptSocket, VLMSocket
from .common.sources import Source
from .common.stages import Prompted
from .common.widgets import widget


class VLMPropose(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperVLMPropose",
            display_name="VLM Propose",
            category=METHOD_CATEGORY,
            description="Asks the VLM for candidate crops, and fits them to the constraints.",
            search_aliases=["candidate crops", "cropper"],
            inputs=[
                PromptSocket.Input("prompt", tooltip="From Build Prompt."),
                VLMSocket.Input("vlm", optional=True, tooltip="Without one, the examples' boxes are carried over."),
            ],
            outputs=[
                CropsSocket.Output("crops", tooltip="The candidates, for Aesthetic Score or Refine Loop."),
                io.Image.Output("preview", is_output_list=True, tooltip="Each image, small, with its candidates."),
                io.String.Output("reply", is_output_list=True, tooltip="The VLM's own words. Empty with no VLM."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, prompt: tuple[Prompted, ...], vlm: VLM | None = None) -> io.NodeOutput:
        found = _propose(prompt, vlm)
        host.report(_proposal_summary(found, vlm), describe_notes(found), cls.hidden.unique_id, usage_of(found))
        cropped = _not_skipped(prompt, found)
        previews = [_preview(query, crops) for query, crops in cropped]
        return output_of(tuple(found), previews, [_first_reply(crops) for _, crops in cropped])


def _propose(prompts: Sequence[Prompted], vlm: VLM | None) -> list[ImageCrops]:
    def propose(asked: Prompted) -> ImageCrops:
        task = asked.task
        direction, pixels = task.direction, task.query.pixels
        proposer = None if direction.is_settled else refiner(_with_options(asked.prompt, rounds=0), vlm)
        crops = direction.search(MAX_CANDIDATES, proposer, IDENTICAL_IOU)
        return ImageCrops(
            task.place.index,
            crops,
            task.wanted,
            origin=replace(asked, vlm=vlm),
            analysed=Analysed(pixels, direction.analysis),
            source=Source(pixels, _mask_in(task.wanted), tuple(crops)),
            subject=direction.subject,
            original=task.original,
        )

    return host.run_each(propose, prompts, [asked.task.place for asked in prompts], [vlm])


def _not_skipped(prompts: Sequence[Prompted], found: Sequence[ImageCrops]) -> list[tuple[Query, Crops]]:
    return [(asked.task.query, entry.crops) for asked, entry in zip(prompts, found, strict=True) if entry.crops]


def _mask_in(wanted: Constraints) -> MaskLike | None:
    return wanted.keep if wanted.mask is None else wanted.mask


def _first_reply(crops: Crops) -> str:
    return (crops.trace[0].proposal.reply or "") if crops.trace else ""


def _with_options(prompt: Prompt, **changes: Any) -> Prompt:
    return replace(prompt, options=replace(prompt.options, **changes))


def _proposal_summary(found: Sequence[ImageCrops], vlm: VLM | None) -> str:
    summary = f"{sum(len(entry.crops) for entry in found)} candidates"
    return summary if vlm else f"{summary}\nNo VLM: from the examples"


def _preview(query: Query, crops: Crops) -> torch.Tensor:
    if not crops.trace:
        return preview_of(query.pixels, crops)
    return as_image(query_preview(query, [crop.box for crop in crops]), query.pixels.device)


class Refinement(NamedTuple):
    crops: ImageCrops
    rounds: int
    patience: int
    top: int

    @property
    def origin(self) -> Prompted:
        if self.crops.origin is None:
            raise InputError(
                "These crops came from another node. Connect VLM Propose's crops, directly or through Aesthetic Score."
            )
        return self.crops.origin

    @property
    def earlier(self) -> list[Proposal]:
        """The rounds that are repeated at no cost. One that failed is asked again."""
        return [turn.proposal for turn in self.crops.crops.trace if not turn.proposal.failure]

    @property
    def proposer(self) -> Proposer:
        rounds_in_all = min(len(self.earlier) - 1 + self.rounds, MAX_ROUNDS)
        prompt = _with_options(self.origin.prompt, rounds=rounds_in_all, patience=self.patience)
        return resumed(self.earlier, refiner(prompt, self.origin.vlm))


class RefineLoop(RetriesLostRounds, io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperRefineLoop",
            display_name="Refine Loop",
            category=METHOD_CATEGORY,
            description="Shows the VLM its crops with their scores, asks for better ones, and keeps the best.",
            search_aliases=["iterative refinement", "cropper"],
            is_input_list=True,
            inputs=[
                CropsSocket.Input("crops", tooltip="From VLM Propose, or from Aesthetic Score to use its scorer."),
                widget(MethodOptions, "rounds"),
                widget(MethodOptions, "patience"),
                widget(Selection, "top"),
            ],
            outputs=[
                *crop_outputs(),
                io.Image.Output("strip", is_output_list=True, tooltip="Each image's rounds, side by side."),
                io.String.Output(
                    "trace", is_output_list=True, tooltip="Each round's boxes, reply and tokens, as JSON."
                ),
                *detail_outputs(),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        crops: Sequence[tuple[ImageCrops, ...]],
        rounds: Sequence[int] = (MethodOptions.rounds,),
        patience: Sequence[int] = (MethodOptions.patience,),
        top: Sequence[int] = (Selection.top,),
    ) -> io.NodeOutput:
        jobs = paired_as(Refinement, crops=joined(crops), rounds=rounds, patience=patience, top=top)
        found = _refine(jobs)
        reported = sum((proposal.usage for job in jobs for proposal in job.earlier), Usage())
        report_crops(found, cls.hidden.unique_id, reported)
        cropped = _not_skipped([job.origin for job in jobs], [each.entry for each in found])
        strips = [_strip(query, own) for query, own in cropped]
        traces = [json.dumps(trace_records(own.trace)) for _, own in cropped]
        return output_of(*crop_values(found, strips, traces))


def _refine(jobs: Sequence[Refinement]) -> list[Found]:
    models = host.models()

    def refine(job: Refinement) -> Found:
        entry, task = job.crops, job.origin.task
        if not task.direction.is_settled:
            analysis = entry.analysis(task.query.pixels, entry.scoring, models)
            direction = replace(task.direction, analysis=analysis)
            entry = replace(entry, crops=direction.search(job.top, job.proposer))
        return Found(entry, task.place, task.query.pixels, _mask_in(task.wanted))

    places = [job.origin.task.place for job in jobs]
    vlms = [job.origin.vlm for job in jobs]
    most_rounds = max(job.rounds for job in jobs)
    return host.run_each(refine, jobs, places, vlms, calls=max(most_rounds, 1))


def _strip(query: Query, crops: Crops) -> torch.Tensor:
    if not crops.trace:
        return preview_of(query.pixels, crops)
    return as_image(rounds_strip(query, crops.trace), query.pixels.device)
