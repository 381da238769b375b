"""Format Set"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.engines import AnalysedImage, Engine
from ..cropper_core.geometry import Box
from ..cropper_core.jobs.formats.fitting import Formatted, fit_formats
from ..cropper_core.jobs.formats.lists import DEFAULT_FORMATS, Format, parse_formats
from ..cropper_core.library.folder import Library
from ..cropper_core.search.options import EngineOptions
from ..cropper_core.support.options import require_choice
from .common import host
from .common.engines import EngineChoice, run_on_analysed
from .common.images import each_image
from .common.masks import Subject, blank_masks, each_subject, subject_of
from .common.pairing import Place, joined, only, paired_as, places_in
from .common.prefixes import dated
from .common.sockets import CATEGORY, boxes_input, engine_input, library_input, mask_input

_WHEN_TOO_LARGE = ("cut", "extend")
_PREFIX = "formats/"


class Job(NamedTuple):
    image: Place
    mask: Subject
    prefix: str


class Made(NamedTuple):
    """One job's picture in one format."""

    job: Job
    formatted: Formatted
    image: torch.Tensor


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
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="Each image in each format."),
                io.String.Output("names", is_output_list=True, tooltip="For Save Image's filename_prefix."),
                io.Mask.Output("masks", is_output_list=True, tooltip="The new canvas, to be painted. Otherwise blank."),
                io.BoundingBox.Output(
                    "titles", is_output_list=True, tooltip="The room for each title. With none, it has no size."
                ),
                io.String.Output("notes", tooltip="Says what was cut, enlarged or extended. Otherwise empty."),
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
    ) -> io.NodeOutput:
        wanted = parse_formats(formats)
        extend = _extends(only("if_too_large", if_too_large))
        chosen = EngineChoice(only("engine", engine), only("library", library)).load()
        images = each_image(image)
        jobs = paired_as(Job, image=places_in(images), mask=each_subject(mask, subject_boxes), prefix=_dated(prefix))
        made = _make_formats(chosen, jobs, images, wanted, extend)
        notes = _notes(made, several=len(jobs) > 1)
        host.report(f"{len(made)} images", notes, cls.hidden.unique_id)
        return _outputs(made, notes)


def _extends(if_too_large: str) -> bool:
    require_choice("if_too_large", if_too_large, _WHEN_TOO_LARGE)
    return if_too_large == "extend"


def _dated(prefixes: Sequence[str]) -> list[str]:
    now = datetime.now()
    return [dated(prefix, now) for prefix in prefixes]


def _make_formats(
    engine: Engine, jobs: Sequence[Job], images: Sequence[torch.Tensor], formats: Sequence[Format], extend: bool
) -> list[Made]:
    def make(job: Job, image: AnalysedImage) -> list[Made]:
        fitted = fit_formats(image, formats, subject_of(job.mask), extend)
        return [Made(job, each, each.apply(images[job.image.index])[None]) for each in fitted]

    return joined(run_on_analysed(make, jobs, images, lambda job: engine))


def _notes(made: Sequence[Made], several: bool) -> str:
    lines = []
    for job, formatted, _ in made:
        label = f"Image {job.image.index + 1}, " if several else ""
        lines += [f"{label}{formatted.name}: {note}" for note in formatted.crop.notes]
    return "\n".join(lines)


def _outputs(made: Sequence[Made], notes: str) -> io.NodeOutput:
    images = [each.image for each in made]
    names = [each.job.prefix + each.formatted.name for each in made]
    masks = [_new_canvas(each.formatted, each.image.device) for each in made]
    titles = [each.formatted.title or Box(0, 0, 0, 0) for each in made]
    return io.NodeOutput(images, names, masks, [title._asdict() for title in titles], notes)


def _new_canvas(formatted: Formatted, device: torch.device) -> torch.Tensor:
    if formatted.extended:
        return torch.from_numpy(formatted.mask)[None].to(device, torch.float32)
    return blank_masks((1, *formatted.format.size[::-1]), device)
