"""Finds stock weights: in a user's folder, in a cache, or at their makers'."""

from __future__ import annotations

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.request import urlopen

from ..errors import ModelError
from .storage import home, write_whole

MODELS_VARIABLE = "CROPPER_MODELS"

_TIMEOUT = 30
_MOST_BYTES = 2**20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StockFile(ABC):
    repository: str
    revision: str
    name: str
    local_name: str
    """What a user calls the file when they put it in a model folder themselves."""

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _cached(self) -> Path | None: ...

    @abstractmethod
    def _download(self) -> Path: ...

    def on_disk(self, folders: Iterable[str] = ()) -> Path | None:
        for folder in filter(None, [os.environ.get(MODELS_VARIABLE), *folders]):
            path = Path(folder, self.local_name)
            if path.is_file():
                return path
        return self._cached()

    def locate(self, folders: Iterable[str] = ()) -> Path:
        """The file on disk. Only the first use, with no copy anywhere, touches the network."""
        if path := self.on_disk(folders):
            return path
        logger.warning("Cropper: downloading %s. This happens once.", self.repository)
        try:
            return self._download()
        except Exception as error:  # The hub's HTTP client, and so its error types, vary by version.
            raise ModelError(
                f"Can't download {self.repository} ({error}). Connect once and try again, or save {self.url} as "
                f"{self.local_name} in ComfyUI's models/cropper folder or in the folder that {MODELS_VARIABLE} names."
            ) from error


class HubFile(StockFile):
    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, self.name, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, self.name, revision=self.revision))


@dataclass(frozen=True)
class GitHubFile(StockFile):
    """A small file that is used only if it has the pinned hash."""

    digest: str
    host: str = "https://raw.githubusercontent.com"

    @property
    def url(self) -> str:
        return f"{self.host}/{self.repository}/{self.revision}/{self.name}"

    def read(self, folders: Iterable[str] = ()) -> bytes:
        path = self.locate(folders)
        content = path.read_bytes()
        if sha256(content).hexdigest() != self.digest:
            raise ModelError(f"{path} is damaged, or isn't the file at {self.url}. Delete it and run again.")
        return content

    @property
    def _path(self) -> Path:
        return home() / "models" / self.local_name

    def _cached(self) -> Path | None:
        return self._path if self._path.is_file() else None

    def _download(self) -> Path:
        with urlopen(self.url, timeout=_TIMEOUT) as response:
            content = response.read(_MOST_BYTES)
        if sha256(content).hexdigest() != self.digest:
            raise ValueError("what came doesn't have the expected hash")
        write_whole(self._path, content)
        return self._path
