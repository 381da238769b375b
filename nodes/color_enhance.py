"""Color Enhance"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import torch
from comfy_api.latest import io

from ..cropper_core.colour.steps import write_edit
from ..cropper_core.enhancing import MAX_STRENGTH, Enhancer, Plan, for_each_image, given_edit, notes_of, shots_in
from ..cropper_core.errors import InputError, naming_image
from ..cropper_core.library.folder import Library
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
                    tooltip="Frames of one shot share an edit, so that video doesn't flicker. Off: one per image.",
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
                io.String.Output("steps", is_output_list=True, tooltip="The edit as text, or each image's if several."),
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
        library: Sequence[Library | None] = (None,),
        instruction: Sequence[str] = ("",),
        rounds: Sequence[int] = (0,),
    ) -> io.NodeOutput:
        images, models = values.each_image(image), host.models()
        asked, examples = values.only("vlm", vlm), values.only("library", library or (None,))
        method = Method().with_settings(
            instruction=values.only("instruction", instruction), rounds=values.only("rounds", rounds)
        )
        if len(strength) not in (1, len(images)) or len(steps) not in (1, len(images)):
            raise InputError(f"Give one strength and one set of steps for all {len(images)} images, or one for each.")
        settings = [(own, text) for _, own, text in values.paired(image=images, strength=strength, steps=steps)]
        shots = shots_in(images) if values.only("same_edit", same_edit) else [[at] for at in range(len(images))]
        groups = [group for shot in shots for group in _split_by(settings, shot)]

        def plan(group: list[int]) -> Plan:
            own_strength, own_steps = settings[group[0]]
            with naming_image(group[0], len(images)):
                enhancer = Enhancer(models, own_strength, given_edit(own_steps), asked, examples, method)
                return enhancer.plan([images[at] for at in group])

        vlms = [asked] if any(strength) else []
        plans = host.run_each(plan, groups, vlms, quick=True, calls=method.schedule.rounds + 1, pictures=False)
        by_image, results = for_each_image(plans, groups), [torch.empty_like(batch) for batch in image]
        targets = values.each_image(results)
        host.run_each(lambda at: by_image[at].apply(images[at], targets[at]), range(len(images)), quick=True)

        texts = [write_edit(own.steps) for own in (by_image if len(plans) > 1 else plans)]
        notes = "\n".join(notes_of(plans, groups))
        count_lost_round(cls.hidden.unique_id, bool(notes))
        changed = any(own.steps for own in plans)
        summary = "No change" if not changed else f"{len(plans)} edits" if len(plans) > 1 else texts[0]
        host.report(summary, notes, cls.hidden.unique_id, sum((own.usage for own in plans), Usage()))
        shown = [images[group[len(group) // 2]] for group in groups]
        previews = [values.as_image(own.preview(x), x.device) for own, x in zip(plans, shown, strict=True)]
        return io.NodeOutput(results, texts, previews)


def _split_by(settings: Sequence[tuple[float, str]], shot: Sequence[int]) -> list[list[int]]:
    """Frames share an edit only if they share their settings."""
    groups = defaultdict(list)
    for at in shot:
        groups[settings[at]].append(at)
    return list(groups.values())
