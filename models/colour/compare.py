"""Compares colour scorers on held-out training photos: python -m models.colour.compare DATA

Each scorer picks among the same few edits, since CLIP is too slow to search more.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from cropper_core.colour.editing import edited_sample, sample_of
from cropper_core.colour.scorer import ColourAnalysis
from cropper_core.colour.steps import Edit, Step
from cropper_core.colour.tone import describe, layers
from cropper_core.evaluation.colour import dulled_and_not, enhancers, measure
from cropper_core.evaluation.report import distances_as_markdown
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.reading import upright
from cropper_core.jobs.enhancing import Enhancer, Plan
from cropper_core.scorers.aesthetic import load_aesthetic
from cropper_core.scorers.encoders import CLIP_WEIGHTS, load_encoder
from cropper_core.support.models import Models

from ..photos import training_samples
from .fitting import fit
from .tone import examples
from .train import photos_at

PHOTOS = 40
EDITS: list[Edit] = [
    (Step("brightness", light), Step("contrast", punch), Step("saturation", punch))
    for light, punch in product((1, 1.2, 1.4), (0.85, 1, 1.2, 1.4))
]
PROMPT_PAIRS = (
    ("A photo with good colour.", "A photo with bad colour."),
    ("A well exposed photo.", "A badly exposed photo."),
    ("A photo with natural colours.", "A dull, washed-out photo."),
    ("A photo with natural colours.", "An oversaturated, harsh photo."),
)


def prompt_direction() -> Tensor:
    name = "ViT-B-32-quickgelu"
    model, tokenizer = open_clip.create_model(name, str(CLIP_WEIGHTS.locate())), open_clip.get_tokenizer(name)
    good, bad = (functional.normalize(model.encode_text(tokenizer(list(x)))) for x in zip(*PROMPT_PAIRS, strict=True))
    return (good - bad).mean(dim=0).detach()


def classifier(data: Path) -> Callable[[Tensor], Tensor]:
    """From the shipped model's features, whether a photo is an original."""
    torch.manual_seed(0)
    network = layers(1)
    features, _ = examples(photos_at([sample.path for sample in training_samples(data)[0]]), copies=8)

    def loss() -> Tensor:
        pictures, copies = (torch.randint(count, (256,)) for count in features.shape[:2])
        odds = network(features[pictures, copies])[:, 0]
        return functional.binary_cross_entropy_with_logits(odds, 1.0 * (copies == 0))

    fit(network, loss, 3000, 4e-3)
    return network.requires_grad_(False)


def main(data: Path) -> None:
    models, direction, is_original = Models.on(), prompt_direction().numpy(), classifier(data)
    laion = load_aesthetic(models)

    def embedded(pixels: Tensor, sample: Tensor) -> NDArray[np.float32]:
        return load_encoder(models).embed(Plan(edit, sample).apply(pixels) for edit in EDITS)

    scorers: dict[str, Callable[[Tensor, Tensor], Any]] = {
        "LAION": lambda pixels, sample: laion.predict(Plan(edit, sample).apply(pixels) for edit in EDITS),
        "CLIP prompts": lambda pixels, sample: embedded(pixels, sample) @ direction,
        "classifier": lambda _, sample: is_original(
            torch.stack([describe(edited_sample(sample, x)[0]) for x in EDITS])
        ),
        "restorer": lambda pixels, _: ColourAnalysis([pixels]).score(EDITS),
    }

    def picked(scorer: Callable[[Tensor, Tensor], Any], picture: Image.Image) -> Image.Image:
        pixels = as_pixels(picture)
        sample = sample_of([pixels])
        return Plan(EDITS[int(np.asarray(scorer(pixels, sample)).argmax())], sample).apply(picture)

    held_out, random = training_samples(data)[1], np.random.default_rng(0)
    photos = (upright(sample.path).convert("RGB") for sample in held_out[:: len(held_out) // PHOTOS][:PHOTOS])
    pairs = (pair for photo in photos for pair in dulled_and_not("Held out", photo, random))
    methods = {name: partial(picked, scorer) for name, scorer in scorers.items()}
    print(distances_as_markdown(measure(pairs, methods | enhancers(Enhancer()))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
