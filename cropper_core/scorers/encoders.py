"""Image embeddings from open_clip, for retrieval and for the LAION scorer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError, ModelError
from ..imaging.pixels import size_of, to_pil, under
from ..imaging.thumbnails import thumbnail
from ..support.downloads import HubFile
from ..support.memory import in_batches
from ..support.models import Models

DEFAULT_ENCODER = "ViT-B-32-quickgelu/openai"
CLIP_WEIGHTS = HubFile(
    repository="timm/vit_base_patch32_clip_224.openai",
    revision="a6f597a30f7b82c51704746581f9a4e41421e878",
    name="open_clip_model.safetensors",
    local_name="vit_base_patch32_clip_224.openai.safetensors",
)

_BATCH = 8
_SIDE = 512
# open_clip enlarges the short side to the model's input, which makes a sliver huge.
_LONGEST_SHAPE = 8


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    name: str
    tower: torch.nn.Module
    prepare: Callable[[Image.Image], torch.Tensor]

    @classmethod
    def load(cls, name: str, device: torch.device, folders: Iterable[str] = ()) -> Encoder:
        """`name` is an open_clip architecture and its weights, like "ViT-B-16/laion2b_s34b_b88k"."""
        try:
            import open_clip
        except ImportError as error:
            raise ModelError(f"Can't import open_clip ({error}). Install the pack's requirements.txt.") from error

        architecture, _, weights = name.partition("/")
        # Workflows and libraries name the encoder, and open_clip would also take a path or any hub repository.
        if (architecture, weights) not in open_clip.list_pretrained():
            raise InputError(
                f"open_clip has no model {name!r}. Give a pair from open_clip.list_pretrained(), "
                f"like {DEFAULT_ENCODER}."
            )
        if name == DEFAULT_ENCODER:
            weights = str(CLIP_WEIGHTS.locate(folders))
        try:
            model, _, prepare = open_clip.create_model_and_transforms(architecture, weights)
        except Exception as error:  # Downloads and checkpoints fail in many ways.
            raise ModelError(f"Can't load the encoder {name} from {weights}: {error}") from error
        return cls(name, model.visual.eval().requires_grad_(False).to(device), prepare)

    @torch.inference_mode()
    def embed(self, images: Iterable[torch.Tensor]) -> NDArray[np.float32]:
        """A row of length 1 for each of `images`, which are as `as_pixels` gives them."""
        waiting, rows = iter(images), []
        while batch := [self.prepare(to_pil(thumbnail(_middle(pixels), _SIDE))) for pixels in islice(waiting, _BATCH)]:
            rows += in_batches(self._embedded, batch, _BATCH)
        return np.concatenate(rows)

    def _embedded(self, batch: Sequence[torch.Tensor]) -> NDArray[np.float32]:
        output = self.tower(torch.stack([*batch]).to(next(self.tower.parameters()).device))
        pooled = output[0] if isinstance(output, tuple) else output
        return torch.nn.functional.normalize(pooled.float()).cpu().numpy()


def _middle(pixels: torch.Tensor) -> torch.Tensor:
    size = np.array(size_of(pixels))
    trim = np.maximum(size - _LONGEST_SHAPE * size.min(), 0) / 2
    return under(pixels, np.concatenate([trim, size - trim]))


def load_encoder(models: Models, name: str = DEFAULT_ENCODER) -> Encoder:
    encoder = _cached(name, models.loading_device, models.folders)
    models.make_ready(encoder.tower)
    return encoder


_cached = lru_cache(maxsize=2)(Encoder.load)
