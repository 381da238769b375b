"""Lists the nodes for ComfyUI."""

from __future__ import annotations

from comfy_api.latest import ComfyExtension, io

from ..cropper_core.errors import CropperError
from .aesthetic_score import AestheticScore
from .apply_crop import ApplyCrop
from .auto_crop import AutoCrop
from .build_prompt import BuildPrompt
from .color_enhance import ColorEnhance
from .common.host import offer_samples, register_model_folders
from .constraints import CropConstraints
from .find_subjects import FindSubjects
from .format_set import FormatSet
from .loaders import LoadLibrary, LoadVLM
from .paste_crop import PasteCrop
from .pick_crop import PickCrop
from .refinement import RefineLoop, VLMPropose
from .reframe import ReframeVideo
from .remember_crop import RememberCrop
from .retrieval import Embed, RetrieveICL
from .saliency_map import SaliencyMap
from .training_set import TrainingSet


def _shorten_name(error_type: type[Exception]) -> None:
    """ComfyUI puts an error's module before its message, and a pack's module is its whole path on disk."""
    error_type.__module__ = "Cropper"
    for subclass in error_type.__subclasses__():
        _shorten_name(subclass)


class CropperExtension(ComfyExtension):
    async def on_load(self) -> None:
        register_model_folders()
        offer_samples()
        _shorten_name(CropperError)

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            AutoCrop,
            CropConstraints,
            FindSubjects,
            PickCrop,
            ApplyCrop,
            PasteCrop,
            FormatSet,
            TrainingSet,
            ReframeVideo,
            RememberCrop,
            AestheticScore,
            LoadVLM,
            LoadLibrary,
            Embed,
            RetrieveICL,
            BuildPrompt,
            VLMPropose,
            RefineLoop,
            ColorEnhance,
            SaliencyMap,
        ]
