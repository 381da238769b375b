"""Paste Crop"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from comfy_api.latest import io

from ..cropper_core.errors import InputError, naming_image
from ..cropper_core.jobs.options import PasteOptions
from ..cropper_core.jobs.pasting import paste_into
from ..cropper_core.results import Crop
from .common import host
from .common.image_crops import ImageCrops, checked_entries
from .common.images import each_image
from .common.pairing import joined, only
from .common.repeats import first_of_repeats
from .common.sockets import CATEGORY, CropsSocket
from .common.widgets import widget


class Paste(NamedTuple):
    batch_index: int
    crop: Crop
    edited: torch.Tensor


class PasteCrop(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperPasteCrop",
            display_name="Paste Crop",
            category=CATEGORY,
            description="Puts edited or upscaled crops back into their images. No other pixel changes.",
            search_aliases=["uncrop", "stitch", "paste back", "cropper"],
            is_input_list=True,
            inputs=[
                io.Image.Input("image", tooltip="The whole images, or larger copies."),
                CropsSocket.Input("crops", tooltip="From the node that cut the crops."),
                io.Image.Input("edited", tooltip="Each crop after your edit, in order, at any size of its shape."),
                widget(PasteOptions, "feather", step=0.01),
            ],
            outputs=[io.Image.Output("images", is_output_list=True, tooltip="Each whole image, with its edits.")],
        )

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        crops: Sequence[tuple[ImageCrops, ...]],
        edited: Sequence[torch.Tensor],
        feather: Sequence[float] = (PasteOptions.feather,),
    ) -> io.NodeOutput:
        images = each_image(image)
        pastes = _pastes(checked_entries(joined(crops), images), each_image(edited))
        return io.NodeOutput([pixels[None] for pixels in _pasted(images, pastes, only("feather", feather))])


def _pastes(entries: Sequence[tuple[int, ImageCrops]], edits: Sequence[torch.Tensor]) -> list[Paste]:
    """There is an edit of every crop, or of each entry's best."""
    every = [(index, crop) for index, entry in entries for crop in entry.crops]
    best = [(index, entry.crops[0]) for index, entry in entries]
    for crops in (every, best):
        if len(crops) == len(edits):
            return [Paste(index, crop, edit) for (index, crop), edit in zip(crops, edits, strict=True)]
    raise InputError(
        f"The counts don't match: {len(every)} for crops, {len(edits)} for edited. Give one for each crop."
    )


def _pasted(images: Sequence[torch.Tensor], pastes: Sequence[Paste], feather: float) -> list[torch.Tensor]:
    """All the edits of a repeated picture go into one copy."""
    firsts = first_of_repeats(images)
    results = {first: images[first] for first in firsts}
    # Where crops overlap, the earlier one is the main subject's, and goes on top.
    for index, crop, edited in host.counted(pastes[::-1]):
        first = firsts[index]
        with naming_image(index, len(images)):
            results[first] = paste_into(results[first], crop, edited, feather)
    return list(results.values())
