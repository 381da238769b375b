"""The outputs that the nodes which find crops have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ...cropper_core.imaging.masks import MaskLike
from ...cropper_core.imaging.previews import preview_pixels
from ...cropper_core.jobs.cutting import cut_out
from ...cropper_core.results import Usage
from . import host
from .image_crops import ImageCrops
from .masks import cut_mask
from .pairing import Place
from .reports import describe_notes, summarise, usage_of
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


class Found(NamedTuple):
    """One job's crops, with what they are cut from."""

    entry: ImageCrops
    place: Place
    pixels: torch.Tensor
    mask: MaskLike | None


def crop_values(found: Sequence[Found]) -> list[Any]:
    """Values for `crop_outputs`."""
    images, masks, previews, linked = [], [], [], []
    for entry, place, pixels, mask in found:
        with place.naming_errors():
            for crop in entry.crops:
                images.append(cut_out(pixels, crop)[None])
                masks.append(cut_mask(mask, crop, images[-1]))
        preview = preview_pixels(pixels, [crop.box for crop in entry.crops])
        previews.append(preview[None].to(pixels.device))
        linked.append(replace(entry, source=Source(pixels, mask, tuple(entry.crops))))
    crops = [crop for entry in linked for crop in entry.crops]
    boxes = [crop.box._asdict() for crop in crops]
    scores = [crop.score for crop in crops]
    return [images, masks, boxes, scores, previews, tuple(linked), describe_notes(linked)]


def report_crops(found: Sequence[Found], node_id: str, earlier: Usage | None = None) -> None:
    """`earlier` is the part of their cost that another node has reported."""
    entries = [each.entry for each in found]
    lost = any(turn.proposal.failure for entry in entries for turn in entry.crops.trace)
    count_lost_round(node_id, lost)
    summary = summarise([crop for entry in entries for crop in entry.crops])
    usage = usage_of(entries) - (earlier or Usage())
    host.report(summary, describe_notes(entries), node_id, usage)
