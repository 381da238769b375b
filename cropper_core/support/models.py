"""Where models run, and where their weights are looked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import torch

from ..errors import InputError
from .versions import ALWAYS_NEEDED, require_recent

Device: TypeAlias = str | torch.device
Manager = Callable[[torch.nn.Module], None]


@dataclass(frozen=True)
class Models:
    """A loader caches its model by `loading_device` and `folders`, and calls `make_ready` before each use."""

    device: torch.device
    folders: tuple[str, ...] = ()
    """Searched for stock weights before anything is downloaded."""
    manage: Manager | None = None
    """A host's way to put a large model on `device`. The host may take it off again, and then it runs on the CPU."""

    @classmethod
    def on(cls, device: Device | None = None, folders: Iterable[str] = (), manage: Manager | None = None) -> Models:
        """`device` defaults to CUDA, then MPS, then the CPU."""
        for package in ALWAYS_NEEDED:
            require_recent(package)
        if device is None:
            device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            return cls(torch.empty(0, device=device).device, tuple(folders), manage)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"Can't use the device {device!r}: {str(error).splitlines()[0]}") from error

    @property
    def loading_device(self) -> torch.device:
        return torch.device("cpu") if self.manage else self.device

    @property
    def precision(self) -> torch.dtype:
        """For large matrix products. A CPU with instructions for bfloat16 is several times quicker with it."""
        has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        return torch.bfloat16 if self.device.type == "cpu" and has_bfloat16() else torch.float32

    def make_ready(self, module: torch.nn.Module) -> None:
        if self.manage:
            self.manage(module)
