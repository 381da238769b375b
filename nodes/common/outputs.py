"""The outputs that the nodes which find crops have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from ...cropper_core.geometry import Box
from ...cropper_core.imaging.masks import MaskLike
from ...cropper_core.imaging.previews import preview_pixels
from ...cropper_core.jobs.cutting import cut_out
from ...cropper_core.results import Crop, Usage
from . import host
from .image_crops import ImageCrops
from .masks import cut_mask, padding_of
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
        io.String.Output("notes", tooltip="Says what was cut, enlarged, padded, skipped or lost. Otherwise empty."),
    ]


def detail_outputs() -> list[io.Output]:
    """These go after all of a node's other outputs."""
    numbers = (
        io.Int.Output(name, is_output_list=True, tooltip=f"Each box's {name}, in pixels of its image.")
        for name in Box._fields
    )
    return [*numbers, doubt_output(), padding_output()]


def doubt_output() -> io.Output:
    return io.Float.Output("doubt", is_output_list=True, tooltip="From 0 to 1. At 0.5 or over, look at the crop.")


def padding_output() -> io.Output:
    return io.Mask.Output("padding", is_output_list=True, tooltip="The new canvas, to be painted. Otherwise blank.")


def detail_values(crops: Sequence[Crop], boxes: Sequence[Box], images: Sequence[torch.Tensor]) -> list[Any]:
    """Values for `detail_outputs`. `images` are the crops as they were cut."""
    numbers = ([getattr(box, name) for box in boxes] for name in Box._fields)
    return [*numbers, [crop.doubt for crop in crops], list(map(padding_of, crops, images))]


def preview_of(pixels: torch.Tensor, crops: Sequence[Crop]) -> torch.Tensor:
    return preview_pixels(pixels, [crop.frame for crop in crops])[None].to(pixels.device)


class Found(NamedTuple):
    """One job's crops, with what they are cut from."""

    entry: ImageCrops
    place: Place
    pixels: torch.Tensor
    mask: MaskLike | None


def crop_values(found: Sequence[Found], *own: Any) -> list[Any]:
    """Values for `crop_outputs`, then the node's `own`, then for `detail_outputs`."""
    images, masks, previews, linked = [], [], [], []
    for entry, place, pixels, mask in found:
        with place.naming_errors():
            for crop in entry.crops:
                images.append(cut_out(pixels, crop)[None])
                masks.append(cut_mask(mask, crop, images[-1]))
        if entry.crops:
            previews.append(preview_of(pixels, entry.crops))
        linked.append(replace(entry, source=Source(pixels, mask, tuple(entry.crops))))
    crops = [crop for entry in linked for crop in entry.crops]
    boxes = [crop.box for crop in crops]
    scores = [crop.score for crop in crops]
    first = [images, masks, [box._asdict() for box in boxes], scores, previews, tuple(linked), describe_notes(linked)]
    return [*first, *own, *detail_values(crops, boxes, images)]


def report_crops(found: Sequence[Found], node_id: str, earlier: Usage | None = None) -> None:
    """`earlier` is the part of their cost that another node has reported."""
    entries = [each.entry for each in found]
    lost = any(turn.proposal.failure for entry in entries for turn in entry.crops.trace)
    count_lost_round(node_id, lost)
    summary = summarise([crop for entry in entries for crop in entry.crops])
    usage = usage_of(entries) - (earlier or Usage())
    host.report(summary, describe_notes(entries), node_id, usage)
