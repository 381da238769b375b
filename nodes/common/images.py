"""Converts to and from ComfyUI's IMAGE."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
from PIL import Image


def each_image(batches: Sequence[torch.Tensor] | None) -> list[torch.Tensor]:
    """A list of IMAGE batches as single [H, W, C] images."""
    return [image for batch in batches or [] for image in batch]


def stacked(images: Iterable[torch.Tensor], count: int) -> torch.Tensor:
    """As `torch.stack`, without holding a clip twice."""
    waiting = iter(images)
    first = next(waiting)
    batch = first.new_empty(count, *first.shape)
    for at, image in enumerate(chain([first], waiting)):
        batch[at] = image
    return batch


def as_image(picture: Image.Image, device: torch.device | None = None) -> torch.Tensor:
    return torch.from_numpy(np.array(picture))[None].to(device) / 255
