"""VLM Propose and Refine Loop"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ..cropper_core.errors import InputError
from ..cropper_core.geometry import IDENTICAL_IOU
from ..cropper_core.method.pictures import query_preview, rounds_strip, trace_records
from ..cropper_core.method.prompts import MAX_CANDIDATES
from ..cropper_core.method.proposers import MAX_ROUNDS, Schedule, refiner
from ..cropper_core.pipeline import search
from ..cropper_core.proposers import resumed
from ..cropper_core.vlm.client import VLM
from . import host, stages, values
from .outputs import RetriesLostRounds, crop_outputs, crop_values
from .sockets import METHOD_CATEGORY, CropsSocket, PromptSocket, VLMSocket, top_input
from .sources import Source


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
    def execute(cls, prompt: tuple[stages.Prompted, ...], vlm: VLM | None = None) -> io.NodeOutput:
        ranker = host.models().ranker()

        def propose(entry: stages.Prompted) -> values.ImageCrops:
            query, proposer = entry.prompt.query, refiner(entry.prompt, vlm, Schedule(rounds=0))
            look = ranker.look(query.pixels)
            crops = search(look, query.constraints, MAX_CANDIDATES, proposer, max_iou=IDENTICAL_IOU)
            source = Source(query.pixels, query.constraints.keep, tuple(crops))
            return values.ImageCrops(
                entry.batch_index,
                crops,
                query.constraints,
                replace(entry, vlm=vlm),
                seen=(query.pixels, look),
                source=source,
            )

        found = host.run_each(propose, prompt, [vlm])
        summary = f"{sum(len(entry.crops) for entry in found)} candidates" + (
            "" if vlm else "\nNo VLM: from the examples"
        )
        host.report(summary, values.describe_notes(found), cls.hidden.unique_id, values.usage_of(found))
        previews = [
            values.as_image(
                query_preview(asked.prompt.query, [crop.box for crop in entry.crops]), asked.prompt.query.pixels.device
            )
            for asked, entry in zip(prompt, found, strict=True)
        ]
        return io.NodeOutput(tuple(found), previews, [entry.crops.trace[0].proposal.reply or "" for entry in found])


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
                io.Int.Input(
                    "rounds",
                    default=Schedule.rounds,
                    min=0,
                    max=MAX_ROUNDS,
                    optional=True,
                    tooltip="At most this many more calls to the VLM for each image. The paper makes 10.",
                ),
                io.Int.Input(
                    "patience",
                    default=Schedule.patience,
                    min=0,
                    max=MAX_ROUNDS,
                    optional=True,
                    tooltip="Stops after this many rounds in a row with no gain. 0 never stops early.",
                ),
                top_input(),
            ],
            outputs=[
                *crop_outputs(),
                io.Image.Output("strip", is_output_list=True, tooltip="Each image's rounds, side by side."),
                io.String.Output(
                    "trace", is_output_list=True, tooltip="Each round's boxes, reply and tokens, as JSON."
                ),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        crops: Sequence[tuple[values.ImageCrops, ...]],
        rounds: Sequence[int] = (Schedule.rounds,),
        patience: Sequence[int] = (Schedule.patience,),
        top: Sequence[int] = (1,),
    ) -> io.NodeOutput:
        entries, models = stages.joined(crops), host.models()
        origins = [entry.origin for entry in entries if entry.origin]
        if len(origins) < len(entries):
            raise InputError(
                "These crops came from another node. Connect VLM Propose's crops, directly or through Aesthetic Score."
            )

        def refine(job: tuple[Any, ...]) -> values.ImageCrops:
            entry, more, waiting, count = job
            earlier = [turn.proposal for turn in entry.crops.trace if not turn.proposal.failure]
            prompt, schedule = entry.origin.prompt, Schedule(min(len(earlier) - 1 + more, MAX_ROUNDS), waiting)
            proposer = resumed(earlier, refiner(prompt, entry.origin.vlm, schedule))
            look = entry.look(prompt.query.pixels, entry.scoring, models)
            return replace(entry, crops=search(look, prompt.query.constraints, count, proposer))

        jobs = values.paired(crops=entries, rounds=rounds, patience=patience, top=top)
        found = host.run_each(refine, jobs, [origin.vlm for origin in origins], calls=max(*rounds, 1))
        queries = [job[0].origin.prompt.query for job in jobs]
        return io.NodeOutput(
            *crop_values(
                found,
                [(query.pixels, query.constraints.keep) for query in queries],
                cls.hidden.unique_id,
                values.usage_of([job[0] for job in jobs]),
            ),
            [
                values.as_image(rounds_strip(query, entry.crops.trace), query.pixels.device)
                for query, entry in zip(queries, found, strict=True)
            ],
            [json.dumps(trace_records(entry.crops.trace)) for entry in found],
        )
