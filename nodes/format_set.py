"""Format Set"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.constraints import require_choice
from ..cropper_core.engines import keyless_engine
from ..cropper_core.formats.fitting import Formatted, fit_formats
from ..cropper_core.formats.lists import DEFAULT_FORMATS, parse_formats
from ..cropper_core.geometry import Box
from ..cropper_core.library.folder import Library
from . import host, values
from .libraries import filled
from .prefixes import dated
from .sockets import CATEGORY, boxes_input, engine_input, library_input, mask_input

_WHEN_TOO_LARGE = ("cut", "extend")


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
                    default="formats/",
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
        prefix: Sequence[str] = ("formats/",),
        engine: Sequence[str] = ("best",),
        mask: Sequence[torch.Tensor] | None = None,
        subject_boxes: Sequence[Any] | None = None,
        library: Sequence[Library | None] = (None,),
    ) -> io.NodeOutput:
        wanted, when = parse_formats(formats), values.only("if_too_large", if_too_large)
        require_choice("if_too_large", when, _WHEN_TOO_LARGE)
        chosen = keyless_engine(values.only("engine", engine), host.models(), filled(values.only("library", library)))
        now = datetime.now()
        starts = [dated(text, now) for text in prefix]
        jobs = values.paired(image=values.each_image(image), mask=values.subjects(mask, subject_boxes), prefix=starts)

        def fit(job: tuple[Any, ...]) -> list[tuple[Formatted, torch.Tensor, str]]:
            pixels, subject, start = job
            fitted = fit_formats(chosen, chosen.look(pixels), wanted, values.subject_of(subject), when == "extend")
            return [(each, each.apply(pixels)[None], start + each.name) for each in fitted]

        results = host.run_each(fit, jobs, quick=True)
        fitted, images, names = map(list, zip(*(row for rows in results for row in rows), strict=True))
        notes = "\n".join(
            f"Image {number}, " * (len(jobs) > 1) + f"{each.name}: {note}"
            for number, rows in enumerate(results, start=1)
            for each, _, _ in rows
            for note in each.crop.notes
        )
        host.report(f"{len(images)} images", notes, cls.hidden.unique_id)
        masks = [_new_canvas(each, made.device) for each, made in zip(fitted, images, strict=True)]
        titles = [(each.title or Box(0, 0, 0, 0))._asdict() for each in fitted]
        return io.NodeOutput(images, names, masks, titles, notes)


def _new_canvas(formatted: Formatted, device: torch.device) -> torch.Tensor:
    if formatted.extended:
        return torch.from_numpy(formatted.mask)[None].to(device, torch.float32)
    return values.blank_masks((1, *formatted.format.size[::-1]), device)
