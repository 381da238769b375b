"""Color Enhance"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.colour.steps import write_edit
from ..cropper_core.errors import InputError
from ..cropper_core.imaging.previews import before_and_after
from ..cropper_core.jobs.enhancing import Enhancer, Plan, for_each_image, notes_of, shots_in
from ..cropper_core.jobs.options import COLOUR_ROUNDS, ColourOptions
from ..cropper_core.library.folder import Library
from ..cropper_core.method.options import MethodOptions
from ..cropper_core.results import Usage
from ..cropper_core.support.models import Models
from ..cropper_core.vlm.client import VLM
from .common import host
from .common.images import each_image
from .common.outputs import RetriesLostRounds, count_lost_round
from .common.pairing import Place, only, paired, places_in
from .common.sockets import CATEGORY, LibrarySocket, VLMSocket, instruction_input
from .common.widgets import widget


class Shot(NamedTuple):
    """The images that share an edit, by their places in the batch."""

    frames: list[int]
    options: ColourOptions


class Adviser(NamedTuple):
    """The VLM that chooses the steps, if there is one, and how it is asked."""

    vlm: VLM | None
    library: Library | None
    instruction: str
    rounds: int

    def enhancer(self, options: ColourOptions, models: Models) -> Enhancer:
        if self.vlm is None:
            MethodOptions(instruction=self.instruction).require_no_instruction()
            return Enhancer(options)
        return Enhancer.load(options, models, **self._asdict())


class ColorEnhance(RetriesLostRounds, io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperColorEnhance",
            display_name="Color Enhance",
            category=CATEGORY,
            description="Corrects dull, dark or hazy pictures and colour casts, and leaves good ones alone.",
            search_aliases=[
                "colour enhance",
                "auto levels",
                "auto contrast",
                "color correct",
                "white balance",
                "cropper",
            ],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="An image, a batch or a list. Alpha is kept."),
                widget(ColourOptions, "strength", optional=False),
                io.Boolean.Input(
                    "same_edit",
                    default=True,
                    optional=True,
                    tooltip="Frames of one shot share an edit, so that video doesn't flicker. Off: one per image.",
                ),
                widget(ColourOptions, "steps", placeholder="black 0.04, +contrast"),
                VLMSocket.Input("vlm", optional=True, tooltip="From Load VLM. The VLM then proposes eight steps."),
                LibrarySocket.Input("library", optional=True, tooltip="The VLM's examples. Without it, the starter."),
                instruction_input("a little moodier"),
                widget(MethodOptions, "rounds", default=COLOUR_ROUNDS, advanced=True),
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
        instruction: Sequence[str] = (MethodOptions.instruction,),
        rounds: Sequence[int] = (COLOUR_ROUNDS,),
    ) -> io.NodeOutput:
        images = each_image(image)
        adviser = Adviser(
            vlm=only("vlm", vlm),
            library=only("library", library or (None,)),
            instruction=only("instruction", instruction),
            rounds=only("rounds", rounds),
        )
        shots = _shots(images, strength, steps, only("same_edit", same_edit))
        plans = _plans(images, shots, adviser)
        _report(plans, shots, cls.hidden.unique_id)
        return _outputs(image, plans, shots)


def _shots(
    images: Sequence[torch.Tensor], strength: Sequence[float], steps: Sequence[str], same_edit: bool
) -> list[Shot]:
    """Frames share an edit only if they share their settings."""
    if len(strength) not in (1, len(images)) or len(steps) not in (1, len(images)):
        raise InputError(f"Give one strength and one set of steps for all {len(images)} images, or one for each.")
    options = [ColourOptions(own, text) for _, own, text in paired(image=images, strength=strength, steps=steps)]
    alike = shots_in(images) if same_edit else [[at] for at in range(len(images))]
    shots = []
    for frames in alike:
        by_options = defaultdict(list)
        for at in frames:
            by_options[options[at]].append(at)
        shots += [Shot(sharing, own) for own, sharing in by_options.items()]
    return shots


def _plans(images: Sequence[torch.Tensor], shots: Sequence[Shot], adviser: Adviser) -> list[Plan]:
    models = host.models()

    def plan(shot: Shot) -> Plan:
        return adviser.enhancer(shot.options, models).plan([images[at] for at in shot.frames])

    places = [Place(shot.frames[0], len(images)) for shot in shots]
    vlms = [adviser.vlm] if any(shot.options.strength for shot in shots) else []
    return host.run_each(plan, shots, places, vlms, quick=True, calls=adviser.rounds + 1)


def _report(plans: Sequence[Plan], shots: Sequence[Shot], node_id: str) -> None:
    notes = "\n".join(notes_of(plans, [shot.frames for shot in shots]))
    count_lost_round(node_id, bool(notes))
    usage = sum((plan.usage for plan in plans), Usage())
    host.report(_summary(plans), notes, node_id, usage)


def _summary(plans: Sequence[Plan]) -> str:
    if not any(plan.steps for plan in plans):
        return "No change"
    return f"{len(plans)} edits" if len(plans) > 1 else write_edit(plans[0].steps)


def _outputs(batches: Sequence[torch.Tensor], plans: Sequence[Plan], shots: Sequence[Shot]) -> io.NodeOutput:
    images = each_image(batches)
    by_image = for_each_image(plans, [shot.frames for shot in shots])
    results = [torch.empty_like(batch) for batch in batches]
    targets = each_image(results)
    host.run_each(
        lambda at: by_image[at].apply(images[at], targets[at]), range(len(images)), places_in(images), quick=True
    )
    texts = [write_edit(plan.steps) for plan in (by_image if len(plans) > 1 else plans)]
    middles = [shot.frames[len(shot.frames) // 2] for shot in shots]
    previews = [before_and_after(images[at], targets[at])[None].to(images[at].device) for at in middles]
    return io.NodeOutput(results, texts, previews)
