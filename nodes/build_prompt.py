"""Build Prompt"""

from __future__ import annotations

from typing import Any

from comfy_api.latest import io

from ..cropper_core.method.options import NOTATIONS, MethodOptions
from ..cropper_core.method.prompts import Prompt
from .common.blocking import output_of
from .common.sockets import METHOD_CATEGORY, ExamplesSocket, PromptSocket, instruction_input
from .common.stages import Prompted, Task
from .common.widgets import widget

_NOT_ASKED = "No VLM is asked, since padding settles this frame."


def _text_input(name: str, place: str) -> io.Input:
    tooltip = f"The text {place}. $goal, $notation and $count are filled in. Empty restores the default."
    return io.String.Input(name, default=getattr(MethodOptions, name), multiline=True, optional=True, tooltip=tooltip)


class BuildPrompt(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperBuildPrompt",
            display_name="Build Prompt",
            category=METHOD_CATEGORY,
            description="Lays out the examples and the image for the VLM, in the format for the task.",
            search_aliases=["crop prompt", "crop instruction", "cropper"],
            inputs=[
                ExamplesSocket.Input("examples", tooltip="From Retrieve ICL."),
                instruction_input(),
                widget(MethodOptions, "candidates"),
                io.Combo.Input(
                    "notation",
                    list(NOTATIONS),
                    optional=True,
                    tooltip="json suits today's models. tuples is the paper's, from 0 to 1.",
                ),
                _text_input("opening", "before the examples"),
                _text_input("first_ask", "that asks for the first crops"),
                _text_input("later_ask", "that asks for better crops in each round"),
            ],
            outputs=[
                PromptSocket.Output("prompt", tooltip="For VLM Propose."),
                io.String.Output(
                    "text", is_output_list=True, tooltip="Each image's first prompt, as the VLM reads it."
                ),
            ],
        )

    @classmethod
    def execute(cls, examples: tuple[Task, ...], **settings: Any) -> io.NodeOutput:
        options = MethodOptions(**settings)
        prompts = [Prompted(task, Prompt(task.query, task.examples, options)) for task in examples]
        return output_of(tuple(prompts), [_text(each) for each in prompts if not each.task.direction.skipped])


def _text(asked: Prompted) -> str:
    return _NOT_ASKED if asked.task.direction.is_settled else asked.prompt.text()
