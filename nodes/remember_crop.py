"""Remember Crop"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from comfy_api.latest import io, ui

from ..cropper_core.errors import InputError
from ..cropper_core.geometry import frame
from ..cropper_core.library.folder import Library, edition_of, open_library
from ..cropper_core.library.forgetting import SHORT_ID, examples_in, forget, restore, sheet_of
from ..cropper_core.library.own import own_entry, pair_entry
from ..cropper_core.library.writing import Entry, Outcome, add_examples
from .common import host
from .common.image_crops import ImageCrops, with_images
from .common.images import as_image, each_image
from .common.libraries import Unfilled, filled, linked_library
from .common.pairing import joined, only, paired, places_in
from .common.sockets import CATEGORY, CropsSocket, LibrarySocket

_changes: Counter[Path] = Counter()


class Tidying(NamedTuple):
    """The ids of the examples to forget, and of those to restore."""

    forget: list[str]
    restore: list[str]

    @classmethod
    def typed(cls, forget: Sequence[str], restore: Sequence[str]) -> Tidying:
        tidying = cls(*(" ".join(texts).lower().replace(",", " ").split() for texts in (forget, restore)))
        if both := {each[:SHORT_ID] for each in tidying.forget} & {each[:SHORT_ID] for each in tidying.restore}:
            raise InputError(f"{min(both)} is in both forget and restore. Take it out of one.")
        return tidying


class RememberCrop(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperRememberCrop",
            display_name="Remember Crop",
            category=CATEGORY,
            description="Adds the crops that you chose to a library, which then steers Auto Crop towards your taste.",
            search_aliases=["learn my style", "taste", "save example", "library", "cropper"],
            is_input_list=True,
            is_output_node=True,
            inputs=[
                io.Image.Input("image", optional=True, tooltip="The whole images."),
                io.String.Input("name", default="my_taste", tooltip="The library, in models/cropper/libraries."),
                io.Boolean.Input(
                    "only_chosen",
                    default=True,
                    optional=True,
                    tooltip="Remember a crop only once you have clicked or dragged it in the picker.",
                ),
                CropsSocket.Input("crops", optional=True, tooltip="From Pick Crop."),
                io.Image.Input("cropped", optional=True, tooltip="In place of crops: your cropped copy of each image."),
                io.Boolean.Input(
                    "show_examples",
                    default=False,
                    optional=True,
                    tooltip="Show the examples, with their ids.",
                ),
                io.String.Input("forget", default="", optional=True, tooltip="The ids of examples to stop following."),
                io.String.Input("restore", default="", optional=True, tooltip="The ids of examples to bring back."),
            ],
            outputs=[LibrarySocket.Output("library", tooltip="For Auto Crop. While it is empty, it has no effect.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, name: Sequence[str | None], **inputs: object) -> list[object]:
        """Deleting a library restores the state that its first run was cached under, so our changes count too."""
        names = [text for text in name if text is not None]
        # A linked name isn't known yet, and then any library's change counts.
        folders = map(host.own_library, names) if names else {*host.libraries().values(), *_changes}
        return [(edition_of(folder), _changes[folder]) for folder in sorted(folders)]

    @classmethod
    def execute(
        cls,
        name: Sequence[str],
        image: Sequence[torch.Tensor] | None = None,
        only_chosen: Sequence[bool] = (True,),
        crops: Sequence[tuple[ImageCrops, ...]] | None = None,
        cropped: Sequence[torch.Tensor] | None = None,
        show_examples: Sequence[bool] = (False,),
        forget: Sequence[str] = ("",),
        restore: Sequence[str] = ("",),
    ) -> io.NodeOutput:
        folder = host.own_library(only("name", name))
        tidying, show = Tidying.typed(forget, restore), only("show_examples", show_examples)
        only_tidies = (show or any(tidying)) and crops is None and cropped is None
        entries = [] if only_tidies else _entries(image, crops, cropped, only("only_chosen", only_chosen))
        hint = "" if entries or only_tidies else "Choose a crop in the picker, and run again."
        library = _update(folder, entries, tidying, hint, cls.hidden.unique_id)
        # The ids are shown, and are no output, so that a stranger's workflow can't feed them back to `forget`.
        return io.NodeOutput(library, ui=_sheet(folder) if show else None)


def _entries(
    image: Sequence[torch.Tensor] | None,
    crops: Sequence[tuple[ImageCrops, ...]] | None,
    cropped: Sequence[torch.Tensor] | None,
    only_chosen: bool,
) -> list[Entry]:
    if (crops is None) == (cropped is None):
        raise InputError("Connect either crops, from Pick Crop, or cropped copies of the images.")
    if image is None:
        raise InputError("Connect the whole images to image.")
    if crops is None:
        return _from_copies(each_image(image), each_image(cropped))
    return _from_crops(each_image(image), joined(crops), only_chosen)


def _from_copies(images: Sequence[torch.Tensor], copies: Sequence[torch.Tensor]) -> list[Entry]:
    def entry_of(pair: tuple[torch.Tensor, ...]) -> Entry:
        whole, copy = pair
        return pair_entry(whole, whole, copy)

    pairs = paired(image=images, cropped=copies)
    return host.run_each(entry_of, pairs, places_in(pairs))


def _from_crops(images: Sequence[torch.Tensor], found: Sequence[ImageCrops], only_chosen: bool) -> list[Entry]:
    entries = []
    for pixels, entry in with_images(found, images):
        if entry.chosen or not only_chosen:
            best = entry.crops[0]
            shares = np.array(best.box.edges) / frame(best.source_size)
            entries.append(own_entry(pixels, [shares], entry.constraints.ratio))
    return entries


def _update(folder: Path, entries: Sequence[Entry], tidying: Tidying, hint: str, node_id: str) -> Library:
    _tidy(folder, tidying)
    outcome = add_examples(folder, entries, host.models()) if entries else Outcome()
    _changes[folder] += outcome.added
    library = linked_library(folder) or Unfilled()
    summary = f"Added: {outcome.added}, in all: {len(filled(library) or ())}\n{hint}".strip()
    forgotten = ", ".join(sorted({each[:SHORT_ID] for each in (*tidying.forget, *outcome.forgotten)}))
    note = f"{summary}\nForgotten in {folder.name}: {forgotten}. To undo that, put the ids in restore."
    host.report(summary, note if forgotten else "", node_id)
    return library


def _tidy(folder: Path, tidying: Tidying) -> None:
    if tidying.restore:
        _changes[folder] += len(restore(folder, *tidying.restore))
    if tidying.forget:
        _changes[folder] += len(forget(folder, *tidying.forget))


def _sheet(folder: Path) -> ui.PreviewImage | None:
    if edition_of(folder) is None:
        return None
    library = open_library(folder)
    examples = examples_in(library, forgotten=False) + examples_in(library, forgotten=True)
    return ui.PreviewImage(as_image(sheet_of(library, examples))) if examples else None
