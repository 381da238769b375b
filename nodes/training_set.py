"""Training Set"""

from __future__ import annotations

from datetime import datetime
from typing import Any
from uuid import uuid4

import folder_paths
from comfy import model_management
from comfy_api.latest import io

from ..cropper_core.imaging.previews import tiled
from ..cropper_core.jobs.options import BucketOptions
from ..cropper_core.jobs.review import TILE
from ..cropper_core.jobs.training_sets.buckets import Buckets
from ..cropper_core.jobs.training_sets.folder import fill
from ..cropper_core.jobs.training_sets.options import ContentOptions, CurationOptions
from ..cropper_core.jobs.training_sets.step import Step
from ..cropper_core.search.options import EngineOptions
from .common import host
from .common.engines import EngineChoice
from .common.folders import folder_within
from .common.images import as_image
from .common.prefixes import dated
from .common.sockets import CATEGORY, engine_input
from .common.widgets import from_widgets, widget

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
                widget(BucketOptions, "buckets", optional=False),
                widget(BucketOptions, "upscale"),
                widget(BucketOptions, "pixels", advanced=True),
                widget(BucketOptions, "multiple", advanced=True),
                engine_input(),
                widget(ContentOptions, "subject"),
                widget(ContentOptions, "shots"),
                widget(ContentOptions, "if_missing", advanced=True),
                widget(CurationOptions, "drop"),
                widget(CurationOptions, "restore", advanced=True),
            ],
            outputs=[
                io.Image.Output("sheet", tooltip="The most doubtful crops first."),
                io.String.Output(
                    "report", tooltip="The counts, and each file that was skipped, left alone or set aside."
                ),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: object) -> str:
        """The folder may have changed, and what is done already costs nothing."""
        return uuid4().hex

    @classmethod
    def execute(cls, source: str, out: str, engine: str = EngineOptions.engine, **options: Any) -> io.NodeOutput:
        step = Step(
            folder_within(folder_paths.get_input_directory(), source, "source"),
            folder_within(folder_paths.get_output_directory(), dated(out, datetime.now()), "out"),
            Buckets.of(from_widgets(BucketOptions, BucketOptions.given_in(options))),
            from_widgets(ContentOptions, ContentOptions.given_in(options)),
        )
        curation = from_widgets(CurationOptions, CurationOptions.given_in(options))
        result = fill(step, curation, engine, EngineChoice(engine).load, None, host.progress())
        host.report(str(result), "", cls.hidden.unique_id)
        tiles = [(tile.drawn(), tile.text) for tile in result.worst[:_SHOWN]]
        sheet = tiled(tiles, (TILE, TILE), _COLUMNS)
        report = "\n".join([str(result), *result.warnings])
        return io.NodeOutput(as_image(sheet, model_management.intermediate_device()), report)
