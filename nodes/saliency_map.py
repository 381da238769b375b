"""Saliency Map"""

from __future__ import annotations

import torch
from comfy_api.latest import io

from ..cropper_core.scorers.fang.maps import saliency_map
from .common import host
from .common.pairing import places_in
from .common.sockets import CATEGORY


class SaliencyMap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperSaliencyMap",
            display_name="Saliency Map",
            category=CATEGORY,
            description="Shows what stands out in an image, as Fang's cropper sees it.",
            search_aliases=["attention mask", "salient subject", "fang", "cropper"],
            inputs=[io.Image.Input("image", tooltip="An image, a batch or a list.")],
            outputs=[io.Mask.Output("mask", tooltip="At the image's size. 1 is the most salient.")],
        )

    @classmethod
    def execute(cls, image: torch.Tensor) -> io.NodeOutput:
        maps = host.run_each(saliency_map, image, places_in(image), quick=True)
        return io.NodeOutput(torch.stack(maps).to(image.device))
