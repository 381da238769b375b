"""The values that pass between the method's nodes. Free of ComfyUI imports."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from ...cropper_core.constraints.value import Constraints
from ...cropper_core.directing.direction import Direction
from ...cropper_core.method.prompts import Prompt
from ...cropper_core.method.retrieval import Query, Retrieved
from ...cropper_core.vlm.client import VLM
from .pairing import Place


@dataclass(frozen=True, eq=False)
class Embedded:
    """CROPPER_EMBEDDINGS is a tuple of these."""

    encoder: str
    pixels: torch.Tensor = field(repr=False)
    embedding: NDArray[np.float32] = field(repr=False)
    original: Place | None = None


@dataclass(frozen=True)
class Task:
    """One crop to find. CROPPER_EXAMPLES is a tuple of these."""

    place: Place
    query: Query
    examples: tuple[Retrieved, ...] = field(repr=False)
    wanted: Constraints = field(repr=False)
    direction: Direction = field(repr=False)
    """What `wanted` came to in this picture."""
    original: Place | None = None


@dataclass(frozen=True)
class Prompted:
    """CROPPER_PROMPT is a tuple of these. Crops carry one too, with their VLM, so that they can be refined."""

    task: Task
    prompt: Prompt
    vlm: VLM | None = None
