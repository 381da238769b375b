"""What the nodes need from ComfyUI at run time: its folders, its device, its Cancel, and a line to the user."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
from comfy import model_management
from comfy.utils import ProgressBar
from comfy_execution.utils import get_executing_context
from numpy.typing import NDArray
from server import PromptServer

from ...cropper_core.errors import InputError
from ...cropper_core.library.folder import MANIFEST, STARTER
from ...cropper_core.results import Usage
from ...cropper_core.support.models import Models
from ...cropper_core.support.storage import write_whole
from ...cropper_core.support.threads import Item, Result, in_flight
from ...cropper_core.vlm.client import VLM
from .model_memory import manage
from .pairing import Place, places_in

STARTER_NAME = "starter"

_FOLDER_NAME = "cropper"
_PACK = Path(__file__).parents[2]
_BATCH = 16
# The KV cache of 16 images, twice over, and the activations of a 4B model.
_VLM_WORKING_BYTES = 3 * 2**30


logger = logging.getLogger(__name__)


def register_model_folders() -> None:
    for folder in (Path(folder_paths.models_dir, _FOLDER_NAME), _PACK / "models"):
        folder_paths.add_model_folder_path(_FOLDER_NAME, str(folder))


def models() -> Models:
    return Models.on(model_management.get_torch_device(), folder_paths.get_folder_paths(_FOLDER_NAME), manage)


def libraries() -> dict[str, Path]:
    """By name. A workflow can choose only among these, so it never gives a path."""
    folders = [Path(folder, "libraries") for folder in folder_paths.get_folder_paths(_FOLDER_NAME)]
    manifests = sorted(path for folder in folders for path in folder.glob(f"*/{MANIFEST}"))
    return {STARTER_NAME: STARTER} | {path.parent.name: path.parent for path in manifests}


def own_library(name: str) -> Path:
    """Where the library of that name is, or will be."""
    name = name.strip()
    if not re.fullmatch(r"\w([\w -]{0,60}\w)?", name) or name.lower() == STARTER_NAME:
        raise InputError(
            f"{name!r} can't name a library. Use letters, digits, spaces, - and _, and not {STARTER_NAME}."
        )
    return libraries().get(name) or Path(folder_paths.models_dir, _FOLDER_NAME, "libraries", name)


def progress() -> Callable[[int, int], None]:
    """Moves the node's bar to so many out of so many, and raises if the user has cancelled."""
    bar = ProgressBar(1)

    def show(done: int, total: int) -> None:
        model_management.throw_exception_if_processing_interrupted()
        if (done, total) != (bar.current, bar.total):
            bar.update_absolute(done, total)

    return show


def counted(items: Sequence[Item]) -> Iterator[Item]:
    show = progress()
    for done, item in enumerate(items):
        show(done, len(items))
        yield item


def run_each(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    places: Sequence[Place] | None = None,
    vlms: Sequence[VLM | None] = (),
    quick: bool = False,
    calls: int = 1,
) -> list[Result]:
    """With a progress bar, a prompt Cancel, and as many items under way as the VLMs allow.

    `quick` work with no VLM stays on this thread, and can be cancelled only between items.
    `calls` is the most that an item asks of its VLM, so that the bar moves with each.
    `places` has each item's picture, for its error to name. With them, an item is taken only when its turn comes.
    """
    if places is None:
        items = list(items)
        places = [Place()] * len(items)
    asked = set(filter(None, vlms))
    results: list[Result] = []
    total = len(places) * calls
    show = progress()
    show_wait = _wait_display()

    def replies() -> int:
        return sum(vlm.usage.calls + vlm.usage.cached_replies for vlm in asked)

    def poll() -> None:
        done = max(len(results) * calls, replies() - before)
        show(min(done, total), total)
        show_wait(max((vlm.waiting for vlm in asked), default=""))

    def work_on(placed: tuple[Item, Place]) -> Result:
        item, place = placed
        with place.naming_errors():
            return work(item)

    before = replies()
    count = min((vlm.endpoint.in_flight for vlm in asked), default=0 if quick else 1)
    with _managed([vlm for vlm in asked if vlm.in_process], poll):
        for result in in_flight(work_on, zip(items, places, strict=True), count, poll):
            results.append(result)
    poll()
    return results


def run_in_batches(work: Callable[[Sequence[Item]], NDArray[Any]], items: Sequence[Item]) -> NDArray[Any]:
    batches = [items[at : at + _BATCH] for at in range(0, len(items), _BATCH)]
    try:
        return np.concatenate(run_each(work, batches))
    except InputError:
        # One at a time, the picture at fault is named.
        run_each(work, [[item] for item in items], places_in(items))
        raise


@contextmanager
def _managed(in_process: Sequence[VLM], poll: Callable[[], None]) -> Iterator[None]:
    backends: list[Any] = list(in_flight(VLM.backend, in_process, 1, poll))
    for backend in backends:
        # Before each request, since loading another model in between may have taken this one off.
        backend.manage = partial(manage, working_bytes=_VLM_WORKING_BYTES)
    try:
        yield
    finally:
        for backend in backends:
            backend.release_memory()


def _wait_display() -> Callable[[str], None]:
    """Shows on the running node why its VLM waits, each time that changes."""
    shown = ""

    def show(waiting: str) -> None:
        nonlocal shown
        if waiting != shown:
            shown = waiting
            _show_text(waiting or "Asking again.", get_executing_context().node_id)

    return show


def offer_samples() -> None:
    """Load Image reads only the input folder, and the templates must run as they are loaded."""
    samples = _PACK / "workflows" / "samples"
    for sample in filter(Path.is_file, samples.rglob("*")):
        if not (target := folder_paths.get_input_directory() / sample.relative_to(samples)).exists():
            # A read-only input folder costs the samples, not the pack.
            with suppress(OSError):
                write_whole(target, sample.read_bytes())


def save_temporary(name: str, content: bytes) -> str:
    write_whole(Path(folder_paths.get_temp_directory(), name), content)
    return name


def report(summary: str, notes: str, node_id: str, usage: Usage | None = None) -> None:
    """The node keeps its text until new text comes, so a run with no notes must send some too."""
    if notes:
        logger.warning("Cropper: %s", notes)
    if usage:
        logger.info("Cropper: %s", usage)
    text = notes or summary
    _show_text(f"{text}\n{usage}" if usage else text, node_id)


def _show_text(text: str, node_id: str) -> None:
    # The frontend shows this as HTML, and it can quote a VLM.
    PromptServer.instance.send_progress_text(text.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}"), node_id)
