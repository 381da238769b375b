"""Remember Crop"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from comfy_api.latest import io

from ..cropper_core.errors import InputError
from ..cropper_core.geometry import frame
from ..cropper_core.library.folder import Library, edition_of
from ..cropper_core.library.own import own_entry, pair_entry
from ..cropper_core.library.writing import Entry, add_examples
from .common import host
from .common.image_crops import ImageCrops, with_images
from .common.images import each_image
from .common.libraries import filled, linked_library
from .common.pairing import joined, only, paired, places_in
from .common.sockets import CATEGORY, CropsSocket, LibrarySocket

_added: Counter[Path] = Counter()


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
                io.Image.Input("image", tooltip="The whole images."),
                io.String.Input("name", default="my_taste", tooltip="The library, in models/cropper/libraries."),
                io.Boolean.Input(
                    "only_chosen",
                    default=True,
                    optional=True,
                    tooltip="Remember a crop only once you have clicked or dragged it in the picker.",
                ),
                CropsSocket.Input("crops", optional=True, tooltip="From Pick Crop."),
                io.Image.Input("cropped", optional=True, tooltip="In place of crops: your cropped copy of each image."),
            ],
            outputs=[LibrarySocket.Output("library", tooltip="For Auto Crop. While it is empty, it has no effect.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, name: Sequence[str | None], **inputs: object) -> list[object]:
        """Deleting a library restores the state that its first run was cached under, so additions count too."""
        names = [text for text in name if text is not None]
        # A linked name isn't known yet, and then any library's change counts.
        folders = map(host.own_library, names) if names else {*host.libraries().values(), *_added}
        return [(edition_of(folder), _added[folder]) for folder in sorted(folders)]

    @classmethod
    def execute(
        cls,
        image: Sequence[torch.Tensor],
        name: Sequence[str],
        only_chosen: Sequence[bool] = (True,),
        crops: Sequence[tuple[ImageCrops, ...]] | None = None,
        cropped: Sequence[torch.Tensor] | None = None,
    ) -> io.NodeOutput:
        if (crops is None) == (cropped is None):
            raise InputError("Connect either crops, from Pick Crop, or cropped copies of the images.")
        folder = host.own_library(only("name", name))
        if crops is None:
            entries = _from_copies(each_image(image), each_image(cropped))
        else:
            entries = _from_crops(each_image(image), joined(crops), only("only_chosen", only_chosen))
        return io.NodeOutput(_remember(entries, folder, cls.hidden.unique_id))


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


def _remember(entries: Sequence[Entry], folder: Path, node_id: str) -> Library:
    added = add_examples(folder, entries, host.models()).added if entries else 0
    _added[folder] += added
    library = linked_library(folder)
    total = len(filled(library) or ())
    hint = "" if entries else "\nChoose a crop in the picker, and run again."
    host.report(f"Added: {added}, in all: {total}{hint}", "", node_id)
    return library
