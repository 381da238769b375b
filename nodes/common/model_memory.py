"""Puts our models under ComfyUI's memory management."""

from __future__ import annotations

from math import inf
from threading import Lock
from typing import Any

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher

_managing = Lock()


class WholeModelPatcher(ModelPatcher):
    """Moves all of a model or none. Only ComfyUI's own layers can run with their weights on another device."""

    def partially_load(self, device_to: torch.device, extra_memory: float = 0, *args: Any, **kwargs: Any) -> int:
        return super().partially_load(device_to, inf, *args, **kwargs)

    def partially_unload(self, *args: Any, **kwargs: Any) -> int:
        """Frees nothing, upon which ComfyUI unloads the whole model."""
        return 0


@torch.inference_mode()
def manage(module: torch.nn.Module, working_bytes: int = 0) -> None:
    """ComfyUI moves the model to its device, making room first, and takes it off when a sampler needs the memory."""
    with _managing:
        # ComfyUI holds patchers weakly, so each lives on its model and goes with it.
        if "cropper_patcher" not in vars(module):
            vars(module)["cropper_patcher"] = WholeModelPatcher(
                module, model_management.get_torch_device(), torch.device("cpu")
            )
        model_management.load_models_gpu([vars(module)["cropper_patcher"]], working_bytes, force_full_load=True)
