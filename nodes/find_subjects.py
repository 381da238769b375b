"""Find Subjects"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.constraints.value import Constraints
from ..cropper_core.engines import AnalysedImage
from ..cropper_core.errors import SubjectNotFound
from ..cropper_core.search.options import EngineOptions
from ..cropper_core.subjects.phrases import read_words
from ..cropper_core.subjects.subject import Subject
from ..cropper_core.support.options import require_choice
from .common import host
from .common.blocking import output_of
from .common.engines import EngineChoice, run_on_analysed
from .common.images import each_image
from .common.masks import as_mask
from .common.pairing import Place, only, paired_as, places_in
from .common.repeats import repeat_of
from .common.reports import image_label
from .common.sockets import CATEGORY, engine_input, words_input
from .common.widgets import widget

_IF_MISSING = ("error", "skip")


class Job(NamedTuple):
    image: Place
    subject: str
    if_missing: str


class Matches(NamedTuple):
    place: Place
    subjects: list[Subject]
    note: str = ""


class FindSubjects(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperFindSubjects",
            display_name="Find Subjects",
            category=CATEGORY,
            description="Finds every person, or every match of your words, so that Auto Crop makes a crop of each.",
            search_aliases=["detect objects", "find people", "crop each", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list."),
                words_input("What to find, like: dogs, or: the left person. Empty: everyone, and the main things."),
                widget(
                    Constraints, "if_missing", options=list(_IF_MISSING), tooltip="What becomes of a picture with none."
                ),
                engine_input(),
            ],
            outputs=[
                io.Image.Output("images", is_output_list=True, tooltip="Each subject's whole image, for Auto Crop."),
                io.Mask.Output("masks", is_output_list=True, tooltip="Each subject's box, as a mask."),
                io.BoundingBox.Output("boxes", is_output_list=True, tooltip="For Auto Crop's subject_boxes."),
                io.String.Output("labels", is_output_list=True, tooltip="What each one is."),
                io.String.Output("notes", tooltip="Says which pictures were skipped. Otherwise empty."),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        subject: Sequence[str] = ("",),
        if_missing: Sequence[str] = (Constraints.if_missing,),
        engine: Sequence[str] = (EngineOptions.engine,),
    ) -> io.NodeOutput:
        images = each_image(image)
        jobs = paired_as(Job, image=places_in(images), subject=subject, if_missing=if_missing)
        chosen = EngineChoice(only("engine", engine)).load()
        found = run_on_analysed(_find, jobs, images, lambda job: chosen)
        host.report(_summary(found), _notes(found), cls.hidden.unique_id)
        return _outputs(found, images)


def _find(job: Job, image: AnalysedImage) -> Matches:
    require_choice("if_missing", job.if_missing, _IF_MISSING)
    words = read_words(job.subject.strip() or None)
    if subjects := image.locator.find(words):
        return Matches(job.image, subjects)
    missing = f"Nothing in the picture matches {words!r}." if words else "No subject was found in the picture."
    if job.if_missing == "error":
        raise SubjectNotFound(f"{missing} To go on without it, set if_missing to skip.")
    return Matches(job.image, [], f"{missing} It is skipped.")


def _summary(found: Sequence[Matches]) -> str:
    counts = Counter(subject.label for each in found for subject in each.subjects)
    return ", ".join(f"{label}: {count}" for label, count in counts.items())


def _notes(found: Sequence[Matches]) -> str:
    return "\n".join(image_label(each.place.index, len(found)) + each.note for each in found if each.note)


def _outputs(found: Sequence[Matches], images: Sequence[torch.Tensor]) -> io.NodeOutput:
    every = [(each.place, subject) for each in found for subject in each.subjects]
    return output_of(
        [repeat_of(images[place.index], place) for place, _ in every],
        [as_mask(subject.mask, images[place.index].device) for place, subject in every],
        [subject.box._asdict() for _, subject in every],
        [subject.label for _, subject in every],
        _notes(found),
    )
