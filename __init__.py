"""ComfyUI's entry to the pack. Nothing is imported until ComfyUI asks, so that other tools can load this folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from comfy_api.latest import ComfyExtension

WEB_DIRECTORY = "./web"


async def comfy_entrypoint() -> ComfyExtension:
    from .nodes.extension import CropperExtension

    return CropperExtension()
