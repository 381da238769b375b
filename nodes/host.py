"""What the nodes need from ComfyUI at run time: its folders, its device, its Cancel, and a line to the user."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import folder_paths
import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from server import PromptServer

from ..cropper_core.concurrency import in_flight
from ..cropper_core.library.folder import MANIFEST, STARTER
from ..cropper_core.loading import Models
from ..cropper_core.results import Usage
from ..cropper_core.vlm.client import VLM

STARTER_NAME = "starter"

_FOLDER_NAME = "cropper"
# The KV cache of 16 images, twice over, and the activations of a 4B model.
_VLM_WORKING_BYTES = 3 * 2**30

Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)


def register_model_folders() -> None:
    for folder in (Path(folder_paths.models_dir, _FOLDER_NAME), Path(__file__).parents[1] / "models"):
        folder_paths.add_model_folder_path(_FOLDER_NAME, str(folder))


def models() -> Models:
    return Models.on(model_management.get_torch_device(), folder_paths.get_folder_paths(_FOLDER_NAME))


def libraries() -> dict[str, Path]:
    """By name. A workflow can choose only among these, so it never gives a path."""
    folders = [Path(folder, "libraries") for folder in folder_paths.get_folder_paths(_FOLDER_NAME)]
    manifests = sorted(path for folder in folders for path in folder.glob(f"*/{MANIFEST}"))
    return {STARTER_NAME: STARTER} | {path.parent.name: path.parent for path in manifests}


def run_each(
    work: Callable[[Item], Result], items: Sequence[Item], vlms: Sequence[VLM | None] = (), quick: bool = False
) -> list[Result]:
    """With a progress bar, a prompt Cancel, and as many items under way as the VLMs allow.

    `quick` work with no VLM stays on this thread, and can be cancelled only between items.
    """
    progress, results = ProgressBar(len(items)), []
    count = min((vlm.endpoint.in_flight for vlm in vlms if vlm), default=0 if quick else 1)
    with _making_room(vlms):
        for result in in_flight(work, items, count, model_management.throw_exception_if_processing_interrupted):
            results.append(result)
            progress.update(1)
    return results


@contextmanager
def _making_room(vlms: Sequence[VLM | None]) -> Iterator[None]:
    """ComfyUI loads an in-process VLM, so that samplers give way to it and it gives way to them."""
    local = list(dict.fromkeys(vlm for vlm in vlms if vlm and vlm.in_process))
    poll = model_management.throw_exception_if_processing_interrupted
    backends: list[Any] = list(in_flight(VLM.backend, local, 1, poll))
    for backend in backends:
        model_management.load_models_gpu([_patcher(backend.weights)], _VLM_WORKING_BYTES, force_full_load=True)
    try:
        yield
    finally:
        for backend in backends:
            backend.weights.release_memory()


@lru_cache(maxsize=1)
def _patcher(weights: torch.nn.Module) -> ModelPatcher:
    return ModelPatcher(weights, model_management.get_torch_device(), torch.device("cpu"))


def report(summary: str, notes: str, node_id: str, usage: Usage | None = None) -> None:
    """The node keeps its text until new text comes, so a run with no notes must send some too."""
    if notes:
        logger.warning("Cropper: %s", notes)
    if usage:
        logger.info("Cropper: %s", usage)
    # The frontend shows this as HTML, and a note can quote a VLM.
    text = (notes or summary).replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")
    PromptServer.instance.send_progress_text(f"{text}\n{usage}" if usage else text, node_id)
