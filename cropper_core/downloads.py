"""Finds stock weights: in a user's folder, in the hub's cache, or on the hub."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import ModelError

MODELS_VARIABLE = "CROPPER_MODELS"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    name: str
    local_name: str
    """What a user calls the file when they put it in a model folder themselves."""

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    def locate(self, folders: Iterable[str] = ()) -> Path:
        """The file on disk. Only the first use, with no copy anywhere, touches the network."""
        for folder in filter(None, [os.environ.get(MODELS_VARIABLE), *folders]):
            if (path := Path(folder, self.local_name)).is_file():
                return path

        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, self.name, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        logger.warning("Cropper: downloading %s. This happens once.", self.repository)
        try:
            return Path(hf_hub_download(self.repository, self.name, revision=self.revision))
        except Exception as error:  # The hub's HTTP client, and so its error types, vary by version.
            raise ModelError(
                f"Can't download {self.repository} ({error}). Connect once and try again, or save {self.url} as "
                f"{self.local_name} in ComfyUI's models/cropper folder or in the folder that {MODELS_VARIABLE} names."
            ) from error
