"""Which engine searches, and how many crops it gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.options import Options, option

if TYPE_CHECKING:
    from ..support.models import Device

KEYLESS_ENGINES = {"best": "ranker", "fast": "fast", "fang": "fang"}
"""Each with its scorer."""
VLM_ENGINE = "vlm"
MAX_TOP = 100


@dataclass(frozen=True)
class EngineOptions(Options):
    engine: str = option(
        "best",
        "best is our model, and fast a small copy of it that needs no download. fang is a cropper from 2014.",
        choices=(*KEYLESS_ENGINES, VLM_ENGINE),
    )
    library: Any = option(None, "Examples of your taste, which the crops then follow. A VLM is shown them too.", Path)
    device: Device | None = option(None, "cpu, cuda or mps. Otherwise the fastest there is.")


@dataclass(frozen=True)
class Selection(Options):
    top: int = option(1, "Distinct crops per image, best first.", limits=(1, MAX_TOP))
