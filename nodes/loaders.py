"""Load VLM and Load Library"""

from __future__ import annotations

from typing import Any

from comfy_api.latest import io

from ..cropper_core.errors import VLMError
from ..cropper_core.library.folder import edition_of
from ..cropper_core.support.options import require_choice
from ..cropper_core.vlm.client import VLM, workflow_endpoint
from ..cropper_core.vlm.endpoints import BUILT_IN, endpoints, endpoints_file
from ..cropper_core.vlm.options import VLMOptions
from .common import host
from .common.libraries import linked_library
from .common.sockets import METHOD_CATEGORY, LibrarySocket, VLMSocket, seed_input
from .common.widgets import from_widgets, help_of, widget


class LoadVLM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        try:
            names = list(endpoints())
        except VLMError:
            # A slip in the file mustn't take the node away. Running it gives the error.
            names = list(BUILT_IN)
        return io.Schema(
            node_id="CropperLoadVLM",
            display_name="Load VLM",
            category=METHOD_CATEGORY,
            description="Chooses a vision-language model. Keys and URLs stay on your machine, out of the workflow.",
            search_aliases=["gemini", "openai", "ollama", "qwen", "vision language model", "cropper"],
            inputs=[
                io.Combo.Input(
                    "endpoint", names, tooltip="local runs inside ComfyUI. The help page says how to add more."
                ),
                io.String.Input("model", default="", optional=True, tooltip=help_of(VLMOptions, "vlm_model")),
                seed_input(),
                widget(VLMOptions, "temperature", step=0.1, advanced=True),
            ],
            outputs=[VLMSocket.Output("vlm", tooltip="For Auto Crop or VLM Propose.")],
        )

    @classmethod
    def validate_inputs(cls, endpoint: str) -> bool:
        """Leaves an unknown name to `execute`, whose error says how to set it up."""
        return True

    @classmethod
    def fingerprint_inputs(cls, **inputs: object) -> int:
        return endpoints_file().stat().st_mtime_ns if endpoints_file().exists() else 0

    @classmethod
    def execute(cls, endpoint: str, model: str = "", **settings: Any) -> io.NodeOutput:
        chosen = workflow_endpoint(endpoint, model)
        options = from_widgets(VLMOptions, settings)
        return io.NodeOutput(VLM(chosen, host.models().device, options.temperature, options.seed))


class LoadLibrary(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CropperLoadLibrary",
            display_name="Load Library",
            category=METHOD_CATEGORY,
            description="Opens a library of example pictures with good crops.",
            search_aliases=["examples", "cropper"],
            inputs=[
                io.Combo.Input(
                    "library", list(host.libraries()), tooltip="The starter, or a folder in models/cropper/libraries."
                )
            ],
            outputs=[LibrarySocket.Output("library", tooltip="For Retrieve ICL or Auto Crop.")],
        )

    @classmethod
    def fingerprint_inputs(cls, library: str | None) -> list[object]:
        """A linked name isn't known yet, and then any library's change counts."""
        return [edition_of(folder) for name, folder in host.libraries().items() if library in (name, None)]

    @classmethod
    def execute(cls, library: str) -> io.NodeOutput:
        known = host.libraries()
        require_choice("library", library, known)
        return io.NodeOutput(linked_library(known[library]))
