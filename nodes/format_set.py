"""Format Set"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.engines import AnalysedImage, Engine
from ..cropper_core.errors import ConstraintError
from ..cropper_core.geometry import Box
from ..cropper_core.jobs.formats.fitting import Formatted, extending, fit_formats, plan_of
from ..cropper_core.jobs.formats.lists import DEFAULT_FORMATS, Format, parse_formats
from ..cropper_core.library.folder import Library
from ..cropper_core.search.options import EngineOptions
from ..cropper_core.support.options import require_choice
from .common import host
from .common.blocking import output_of
from .common.engines import EngineChoice, run_on_analysed
from .common.images import each_image
from .common.limits import combined
from .common.masks import Subject, each_subject, padding_of, subject_of
from .common.outputs import doubt_output
from .common.pairing import Place, joined, only, paired_as, places_in
from .common.prefixes import dated
from .common.reports import image_label
from .common.sockets import CATEGORY, boxes_input, constraints_input, engine_input, library_input, mask_input

_WHEN_TOO_LARGE = ("cut", "extend")
_PREFIX = "formats/"


class Job(NamedTuple):
    image: Place
    mask: Subject
    prefix: str
    constraints: Constraints | None
    if_too_large: str

    @property
    def wanted(self) -> Constraints:
        require_choice("if_too_large", self.if_too_large, _WHEN_TOO_LARGE)
        wanted = combined(Constraints(mask=subject_of(self.mask)), self.constraints, "Format Set")
        if wanted.ratio:
            raise ConstraintError("The formats set the sizes. On Crop Constraints, set ratio to free and no size.")
        return extending(wanted, self.if_too_large == "extend")


class Made(NamedTuple):
    """One job's picture in one format."""

    job: Job
    formatted: Formatted
    image: torch.Tensor


class MadeSet(NamedTuple):
    """A skipped picture has only a note."""

    made: list[Made]
    notes: list[str]


class FormatSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperFormatSet",
            display_name="Format Set",
            category=CATEGORY,
            description="Makes each image in a set of named formats, at exact sizes, with room for a title if asked.",
            search_aliases=["social media", "multiple ratios", "outpaint", "thumbnail", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list."),
                io.String.Input(
                    "formats",
                    default=DEFAULT_FORMATS,
                    multiline=True,
                    tooltip="One on each line, like: story = 9:16 title top 20%, or: card = 1200x630",
                ),
                io.Combo.Input(
                    "if_too_large",
                    list(_WHEN_TOO_LARGE),
                    optional=True,
                    tooltip="When the subject can't fit: the best cut, or a larger canvas with a mask for outpainting.",
                ),
                io.String.Input(
                    "prefix",
                    default=_PREFIX,
                    optional=True,
                    tooltip="Put before each name. It takes Save Image's patterns, such as %date:yyyy-MM-dd%.",
                ),
                engine_input(),
                mask_input(),
                boxes_input(),
                library_input(),
                constraints_input(),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="Each image in each format."),
                io.String.Output("names", is_output_list=True, tooltip="For Save Image's filename_prefix."),
                io.Mask.Output("masks", is_output_list=True, tooltip="The new canvas, to be painted. Otherwise blank."),
                io.BoundingBox.Output(
                    "titles", is_output_list=True, tooltip="The room for each title. With none, it has no size."
                ),
                io.String.Output("notes", tooltip="Says what was cut, enlarged, extended or skipped. Otherwise empty."),
                doubt_output(),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, prefix: Sequence[str | None] = (), **inputs: object) -> list[str]:
        """A cached name would keep its old date. A linked prefix isn't known yet, so it is taken to hold the day."""
        return [dated("%date%" if text is None else text, datetime.now()) for text in prefix]

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        formats: Sequence[str],
        if_too_large: Sequence[str] = ("cut",),
        prefix: Sequence[str] = (_PREFIX,),
        engine: Sequence[str] = (EngineOptions.engine,),
        mask: Sequence[torch.Tensor] | None = None,
        subject_boxes: Sequence[Any] | None = None,
        library: Sequence[Library | None] = (None,),
        constraints: Sequence[Constraints | None] = (None,),
    ) -> io.NodeOutput:
        wanted = parse_formats(formats)
        images = each_image(image)
        jobs = paired_as(
            Job,
            image=places_in(images),
            mask=each_subject(mask, subject_boxes),
            prefix=_dated(prefix),
            constraints=constraints,
            if_too_large=[only("if_too_large", if_too_large)],
        )
        chosen = EngineChoice(only("engine", engine), only("library", library)).load()
        made, notes = _make_formats(chosen, jobs, images, wanted)
        host.report(f"{len(made)} images", "\n".join(notes), cls.hidden.unique_id)
        return _outputs(made, "\n".join(notes))


def _dated(prefixes: Sequence[str]) -> list[str]:
    now = datetime.now()
    return [dated(prefix, now) for prefix in prefixes]


def _make_formats(
    engine: Engine, jobs: Sequence[Job], images: Sequence[torch.Tensor], formats: Sequence[Format]
) -> MadeSet:
    def make(job: Job, image: AnalysedImage) -> MadeSet:
        index = job.image.index
        fitted, why_skipped = fit_formats(image, formats, job.wanted)
        label = f"Image {index + 1}, " if len(jobs) > 1 else ""
        notes = [image_label(index, len(jobs)) + note for note in why_skipped]
        notes += [f"{label}{each.name}: {note}" for each in fitted for note in each.crop.notes]
        return MadeSet([Made(job, each, each.apply(images[index])[None]) for each in fitted], notes)

    def plan(job: Job) -> list[Constraints]:
        return plan_of(formats, job.wanted) if job.mask is None else []

    sets = run_on_analysed(make, jobs, images, lambda job: engine, plan)
    return MadeSet(joined([each.made for each in sets]), joined([each.notes for each in sets]))


def _outputs(made: Sequence[Made], notes: str) -> io.NodeOutput:
    images = [each.image for each in made]
    names = [each.job.prefix + each.formatted.name for each in made]
    masks = [padding_of(each.formatted.crop, each.image) for each in made]
    titles = [each.formatted.title or Box(0, 0, 0, 0) for each in made]
    doubts = [each.formatted.crop.doubt for each in made]
    return output_of(images, names, masks, [title._asdict() for title in titles], notes, doubts)
