"""The values that pass between the method's nodes. Free of ComfyUI imports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from ..cropper_core.concurrency import Item
from ..cropper_core.method.prompts import Prompt
from ..cropper_core.method.retrieval import Query, Retrieved
from ..cropper_core.vlm.client import VLM


@dataclass(frozen=True, eq=False)
class Embedded:
    """CROPPER_EMBEDDINGS is a tuple of these."""

    encoder: str
    pixels: torch.Tensor = field(repr=False)
    embedding: NDArray[np.float32] = field(repr=False)


@dataclass(frozen=True)
class Task:
    """One crop to find. CROPPER_EXAMPLES is a tuple of these."""

    batch_index: int
    query: Query
    examples: tuple[Retrieved, ...] = field(repr=False)


@dataclass(frozen=True)
class Prompted:
    """CROPPER_PROMPT is a tuple of these. Crops carry one too, with their VLM, so that they can be refined."""

    batch_index: int
    prompt: Prompt
    vlm: VLM | None = None


def joined(tuples: Sequence[Sequence[Item]]) -> list[Item]:
    """A node that ran on a list gives a tuple for each entry."""
    return [item for items in tuples for item in items]
