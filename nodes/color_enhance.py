"""Color Enhance"""

from __future__ import annotations

import torch
from comfy_api.latest import io

from ..cropper_core.colour.steps import parse_edit, write_edit
from ..cropper_core.enhancing import MAX_STRENGTH, Enhancer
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
                    tooltip="One edit for a whole batch, so that video doesn't flicker. Off: each image gets its own.",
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
                io.Image.Output("image", tooltip="The enhanced images, at full size."),
                io.String.Output("steps", is_output_list=True, tooltip="Each edit as text, to use on other images."),
                io.Image.Output("preview", is_output_list=True, tooltip="Before and after, once for each edit."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: torch.Tensor,
        strength: float,
        same_edit: bool = True,
        steps: str = "",
        vlm: VLM | None = None,
        library: Library | None = None,
        instruction: str = "",
        rounds: int = 0,
    ) -> io.NodeOutput:
        edit, method = (
            parse_edit(steps) if steps.strip() else None,
            Method().with_settings(instruction=instruction, rounds=rounds),
        )
        enhancer = Enhancer(host.models(), strength, edit, vlm, open_library() if library is None else library, method)
        groups = [list(image)] if same_edit else [[pixels] for pixels in image]
        plans = host.run_each(enhancer.plan, groups, [vlm], quick=True, calls=rounds + 1)
        result = torch.empty_like(image)
        host.run_each(
            lambda at: result[at].copy_(plans[at % len(plans)].apply(image[at])), range(len(image)), quick=True
        )
        texts, notes = [write_edit(plan.steps) for plan in plans], "\n".join(x for plan in plans for x in plan.notes)
        count_lost_round(cls.hidden.unique_id, bool(notes))
        summary = f"{len(plans)} edits" if len(plans) > 1 else texts[0] if plans[0].steps else "No change"
        host.report(summary, notes, cls.hidden.unique_id, sum((plan.usage for plan in plans), Usage()))
        previews = [plan.preview(group[len(group) // 2]) for plan, group in zip(plans, groups, strict=True)]
        return io.NodeOutput(result, texts, list(map(values.as_image, previews)))
