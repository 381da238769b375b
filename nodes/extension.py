"""Lists the nodes for ComfyUI."""

from __future__ import annotations

from comfy_api.latest import ComfyExtension, io

from .apply_crop import ApplyCrop
from .auto_crop import AutoCrop
from .constraints import CropConstraints
from .host import register_model_folders


class CropperExtension(ComfyExtension):
    async def on_load(self) -> None:
        register_model_folders()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [AutoCrop, CropConstraints, ApplyCrop]
