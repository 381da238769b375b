"""The outputs that the nodes which find crops have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io

from ..cropper_core.cutting import cut_out
from ..cropper_core.errors import naming_image
from ..cropper_core.masks import MaskLike
from ..cropper_core.preview import preview_pixels
from ..cropper_core.results import Usage
from . import host, values
from .sockets import CropsSocket
from .sources import Source

_lost_rounds: Counter[str] = Counter()


class RetriesLostRounds:
    """For a node whose result, when a round has failed, mustn't be served from ComfyUI's cache."""

    hidden: Any

    @classmethod
    def fingerprint_inputs(cls, **inputs: object) -> int:
        return _lost_rounds[cls.hidden.unique_id]


def count_lost_round(node_id: str, lost: bool) -> None:
    _lost_rounds[node_id] += lost


def crop_outputs() -> list[io.Output]:
    return [
        io.Image.Output("images", is_output_list=True, tooltip="The crops."),
        io.Mask.Output("masks", is_output_list=True, tooltip="The mask under each crop."),
        io.BoundingBox.Output("boxes", is_output_list=True, tooltip="Each crop, in pixels of its image."),
        io.Float.Output("scores", is_output_list=True, tooltip="Higher is better, among crops of one image."),
        io.Image.Output("preview", is_output_list=True, tooltip="Each image, small, with its boxes drawn."),
        CropsSocket.Output("crops", tooltip="For Pick Crop, or for Apply Crop, which repeats them on other images."),
        io.String.Output(
            "notes", tooltip="Says if a subject was cut, a crop enlarged or a round lost. Otherwise empty."
        ),
    ]


def crop_values(
    found: Sequence[values.ImageCrops],
    sources: Sequence[tuple[torch.Tensor, MaskLike | None]],
    node_id: str,
    earlier: Usage | None = None,
) -> list[Any]:
    """Values for `crop_outputs`, from each entry's image and mask. The node shows a summary.

    `earlier` is the part of their cost that another node has reported.
    """
    images, masks, previews, entries = [], [], [], []
    for index, (entry, (pixels, mask)) in enumerate(zip(found, sources, strict=True)):
        with naming_image(index, len(found)):
            for crop in entry.crops:
                images.append(cut_out(pixels, crop)[None])
                masks.append(values.cut_mask(mask, crop, images[-1]))
        previews.append(preview_pixels(pixels, [crop.box for crop in entry.crops])[None].to(pixels.device))
        entries.append(replace(entry, source=Source(pixels, mask, tuple(entry.crops))))
    count_lost_round(node_id, any(turn.proposal.failure for entry in found for turn in entry.crops.trace))
    every, notes = [crop for entry in found for crop in entry.crops], values.describe_notes(found)
    host.report(values.summarise(every), notes, node_id, values.usage_of(found) - (earlier or Usage()))
    boxes, scores = [crop.box._asdict() for crop in every], [crop.score for crop in every]
    return [images, masks, boxes, scores, previews, tuple(entries), notes]
