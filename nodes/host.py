"""What the nodes need from ComfyUI at run time: its folders, its device, and a line to the user."""

from __future__ import annotations

import logging
from pathlib import Path

import folder_paths
from comfy import model_management
from server import PromptServer

from ..cropper_core.engines import load_scorer
from ..cropper_core.scorers import Scorer

_FOLDER_NAME = "cropper"

logger = logging.getLogger(__name__)


def register_model_folders() -> None:
    for folder in (Path(folder_paths.models_dir, _FOLDER_NAME), Path(__file__).parents[1] / "models"):
        folder_paths.add_model_folder_path(_FOLDER_NAME, str(folder))


def scorer() -> Scorer:
    return load_scorer("best", model_management.get_torch_device(), folder_paths.get_folder_paths(_FOLDER_NAME))


def report(summary: str, notes: str, node_id: str) -> None:
    """The node keeps its text until new text comes, so a run with no notes must send some too."""
    if notes:
        logger.warning("Cropper: %s", notes)
    PromptServer.instance.send_progress_text(notes or summary, node_id)
