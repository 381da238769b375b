"""Color Enhance"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.colour.steps import write_edit
from ..cropper_core.enhancing import MAX_STRENGTH, Enhancer, Plan, given_edit
from ..cropper_core.errors import InputError
from ..cropper_core.library.folder import Library, open_library
from ..cropper_core.method.proposers import MAX_ROUNDS
from ..cropper_core.method.settings import Method
from ..cropper_core.results import Usage
from ..cropper_core.vlm.client import VLM
from . import host, values
from .outputs import RetriesLostRounds, count_lost_round
from .sockets import CATEGORY, LibrarySocket, VLMSocket, instruction_input


class ColorEnhance(RetriesLostRounds, io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperColorEnhance",
            display_name="Color Enhance",
            category=CATEGORY,
            description="Corrects dull, dark or hazy pictures, and leaves good ones alone.",
            search_aliases=["colour enhance", "auto levels", "auto contrast", "color correct", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list. Alpha is kept."),
                io.Float.Input(
                    "strength",
                    default=1.0,
                    min=0.0,
                    max=MAX_STRENGTH,
                    step=0.05,
                    tooltip="0 changes nothing, and 2 doubles the edit.",
                ),
                io.Boolean.Input(
                    "same_edit",
                    default=True,
                    optional=True,
                    tooltip="One edit for a whole batch or list, so that video doesn't flicker. Off: one each.",
                ),
                io.String.Input(
                    "steps",
                    default="",
                    optional=True,
                    placeholder="black 0.04, +contrast",
                    tooltip="Applies these, such as another Color Enhance's, instead of choosing. Empty: choose.",
                ),
                VLMSocket.Input("vlm", optional=True, tooltip="From Load VLM. The VLM then proposes eight steps."),
                LibrarySocket.Input("library", optional=True, tooltip="The VLM's examples. Without it, the starter."),
                instruction_input("a little moodier"),
                io.Int.Input(
                    "rounds",
                    default=0,
                    min=0,
                    max=MAX_ROUNDS,
                    optional=True,
                    advanced=True,
                    tooltip="Rounds in which the VLM sees its edits with their scores, and tries again.",
                ),
            ],
            outputs=[
                io.Image.Output("image", is_output_list=True, tooltip="The enhanced images, at full size."),
                io.String.Output("steps", is_output_list=True, tooltip="Each edit as text, to use on other images."),
                io.Image.Output("preview", is_output_list=True, tooltip="Before and after, once for each edit."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        strength: Sequence[float],
        same_edit: Sequence[bool] = (True,),
        steps: Sequence[str] = ("",),
        vlm: Sequence[VLM | None] = (None,),
        library: Sequence[Library] | None = None,
        instruction: Sequence[str] = ("",),
        rounds: Sequence[int] = (0,),
    ) -> io.NodeOutput:
        images, models, shared = values.each_image(image), host.models(), values.only("same_edit", same_edit)
        source = values.only("library", library) if library else open_library()
        method = Method().with_settings(
            instruction=values.only("instruction", instruction), rounds=values.only("rounds", rounds)
        )
        if len(strength) not in (1, len(images)) or len(steps) not in (1, len(images)):
            raise InputError(f"Give one strength and one set of steps for all {len(images)} images, or one for each.")
        # Images share an edit only if they share their settings.
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for at, *settings in values.paired(image=range(len(images)), strength=strength, steps=steps):
            groups[(*settings, None if shared else at)].append(at)

        def plan(key: tuple[Any, ...]) -> Plan:
            enhancer = Enhancer(models, key[0], given_edit(key[1]), values.only("vlm", vlm), source, method)
            return enhancer.plan([images[at] for at in groups[key]])

        plans = host.run_each(plan, list(groups), vlm, quick=True, calls=method.schedule.rounds + 1)
        members = list(zip(plans, groups.values(), strict=True))
        results = [torch.empty_like(batch) for batch in image]
        targets, jobs = values.each_image(results), [(own, at) for own, group in members for at in group]
        host.run_each(lambda job: job[0].apply(images[job[1]], targets[job[1]]), jobs, quick=True)

        texts, notes = [write_edit(own.steps) for own in plans], "\n".join(x for own in plans for x in own.notes)
        count_lost_round(cls.hidden.unique_id, bool(notes))
        summary = f"{len(plans)} edits" if len(plans) > 1 else texts[0] if plans[0].steps else "No change"
        host.report(summary, notes, cls.hidden.unique_id, sum((own.usage for own in plans), Usage()))
        previews = [values.as_image(own.preview(images[group[len(group) // 2]])) for own, group in members]
        return io.NodeOutput(results, texts, previews)
