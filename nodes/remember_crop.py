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
from ..cropper_core.library.folder import edition_of
from ..cropper_core.library.own import own_entry, pair_entry
from ..cropper_core.library.writing import add_examples
from . import host, stages, values
from .libraries import filled, linked_library
from .sockets import CATEGORY, CropsSocket, LibrarySocket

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
        crops: Sequence[tuple[values.ImageCrops, ...]] | None = None,
        cropped: Sequence[torch.Tensor] | None = None,
    ) -> io.NodeOutput:
        if (crops is None) == (cropped is None):
            raise InputError("Connect either crops, from Pick Crop, or cropped copies of the images.")
        folder, sources = host.own_library(values.only("name", name)), values.each_image(image)
        if crops is None:
            pairs = values.paired(image=sources, cropped=values.each_image(cropped))
            entries = host.run_each(lambda pair: pair_entry(pair[0], *pair), pairs)
        else:
            wanted = not values.only("only_chosen", only_chosen)
            entries = [
                own_entry(pixels, [np.array(crop.box.edges) / frame(crop.source_size)], entry.constraints.ratio)
                for pixels, entry in values.with_images(stages.joined(crops), sources)
                for crop in entry.crops[:1]
                if wanted or entry.chosen
            ]
        added = add_examples(folder, entries, host.models()).added if entries else 0
        _added[folder] += added
        library = linked_library(folder)
        hint = "" if entries else "\nChoose a crop in the picker, and run again."
        host.report(f"Added: {added}, in all: {len(filled(library) or ())}{hint}", "", cls.hidden.unique_id)
        return io.NodeOutput(library)
