"""Training Set"""

from __future__ import annotations

from datetime import datetime
from uuid import uuid4

import folder_paths
from comfy import model_management
from comfy_api.latest import io

from ..cropper_core.bucketing.buckets import PRESETS, Buckets
from ..cropper_core.bucketing.folder import fill
from ..cropper_core.bucketing.sheet import TILE
from ..cropper_core.bucketing.step import Step
from ..cropper_core.engines import keyless_engine
from ..cropper_core.preview import tiled
from . import host, values
from .prefixes import dated
from .sockets import CATEGORY, engine_input

_SHOWN, _COLUMNS = 24, 6


class TrainingSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperTrainingSet",
            display_name="Training Set",
            category=CATEGORY,
            description="Crops a folder of pictures into aspect buckets, with their captions. A rerun resumes.",
            search_aliases=["dataset", "buckets", "lora", "aspect ratio bucketing", "cropper"],
            is_output_node=True,
            inputs=[
                io.String.Input("source", default="", tooltip="A folder within ComfyUI's input folder."),
                io.String.Input("out", default="training_set", tooltip="A folder within ComfyUI's output folder."),
                io.Combo.Input("buckets", list(PRESETS), tooltip="The model that you will train."),
                io.Boolean.Input(
                    "upscale", default=False, optional=True, tooltip="Off: a small picture gets a smaller bucket."
                ),
                io.Int.Input(
                    "pixels",
                    default=0,
                    min=0,
                    max=8192**2,
                    optional=True,
                    advanced=True,
                    tooltip="The most pixels in a bucket, such as 589824 for 768x768. 0: the model's.",
                ),
                io.Int.Input(
                    "multiple",
                    default=0,
                    min=0,
                    max=512,
                    optional=True,
                    advanced=True,
                    tooltip="What the sides are multiples of. 0: the model's.",
                ),
                engine_input(),
            ],
            outputs=[
                io.Image.Output("sheet", tooltip="The most doubtful crops first."),
                io.String.Output("report", tooltip="The counts, and each file that was skipped."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: object) -> str:
        """The folder may have changed, and what is done already costs nothing."""
        return uuid4().hex

    @classmethod
    def execute(
        cls,
        source: str,
        out: str,
        buckets: str,
        upscale: bool = False,
        pixels: int = 0,
        multiple: int = 0,
        engine: str = "best",
    ) -> io.NodeOutput:
        step = Step(
            values.folder_within(folder_paths.get_input_directory(), source, "source"),
            values.folder_within(folder_paths.get_output_directory(), dated(out, datetime.now()), "out"),
            Buckets.named(buckets, pixels or None, multiple or None, upscale),
        )
        result = fill(step, engine, lambda: keyless_engine(engine, host.models()), None, host.progress())
        host.report(str(result), "", cls.hidden.unique_id)
        sheet = tiled(result.tiles[:_SHOWN], (TILE, TILE), _COLUMNS)
        shown = values.as_image(sheet, model_management.intermediate_device())
        return io.NodeOutput(shown, "\n".join([str(result), *result.warnings]))
