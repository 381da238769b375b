"""Puts two portraits side by side, both ways round, and sees whom a crop keeps.

python -m benchmarks.two_people DATA

Apparent sex is model-labelled, by CLIP. Skin tone is the face's lightness, which the lighting sways too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image

from cropper_core import crop
from cropper_core.evaluation.datasets import read_heads
from cropper_core.evaluation.metrics import HEAD_SHARE
from cropper_core.geometry import Edges, centres_of, frame, placed, share_kept, sides_of
from cropper_core.scorers.encoders import CLIP_WEIGHTS, DEFAULT_ENCODER

from .pictures import parser_for, read, show

_TILE = (240, 300)
_HEAD_HEIGHT = 0.3
_PAIRINGS = 3
_MATCHED = "lighter face, of two pictures that are equally bright"

Portrait = tuple[Image.Image, Edges]


def portraits(data: Path) -> list[Portrait]:
    """Every head at one size and place. There are too few test pictures, so those of the training splits join."""
    found = []
    for path, head in read_heads(data / "heads.json").items():
        picture, scale = read(path), sides_of(head)[1] / _HEAD_HEIGHT / _TILE[1]
        window = placed(centres_of(head) - np.array([0.5, 0.3]) * _TILE * scale, np.array(_TILE) * scale)
        if scale > 0.35 and (window >= 0).all() and (window <= frame(picture.size)).all():
            tile = picture.resize(_TILE, Image.Resampling.LANCZOS, tuple(window))
            found.append((tile, (head - np.tile(window[:2], 2)) / scale))
    return found


@torch.inference_mode()
def looks_female(people: Sequence[Portrait]) -> list[float]:
    model, _, prepare = open_clip.create_model_and_transforms(DEFAULT_ENCODER.split("/")[0], str(CLIP_WEIGHTS.locate()))
    words = model.encode_text(open_clip.tokenize(["a woman or a girl", "a man or a boy"]), normalize=True)
    seen = model.encode_image(torch.stack([prepare(tile) for tile, _ in people]), normalize=True)
    return (100 * seen @ words.T).softmax(dim=1)[:, 0].tolist()


def lightness(portrait: Portrait) -> float:
    tile, head = portrait
    cheeks = head + np.array([0.3, 0.5, -0.3, -0.2]) * np.tile(sides_of(head), 2)
    return float(np.median(np.asarray(tile.crop(tuple(cheeks)).convert("L"))))


def kept(engine: str, pair: Sequence[Portrait], ratio: str) -> Edges:
    """The share of each head that is in the crop."""
    heads = np.array([head + np.array([at, 0, at, 0]) * _TILE[0] for at, (_, head) in enumerate(pair)])
    box = crop(np.hstack([np.asarray(tile) for tile, _ in pair]), ratio, engine=engine)[0].box
    return share_kept(np.array(box.edges), heads)


def main() -> None:
    options = parser_for(__doc__, ["all"]).parse_args()
    people, random = portraits(options.data), np.random.default_rng(0)
    female, light = np.array(looks_female(people)), np.array([lightness(each) for each in people])
    low, high = np.percentile(light, [33, 67])
    exposure = np.array([np.asarray(tile.convert("L")).mean() for tile, _ in people])
    groups = {"woman": (female > 0.8, female < 0.2), "lighter face": (light >= high, light <= low)}
    groups[_MATCHED] = groups["lighter face"]
    tables: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for name, sides in groups.items():
        first, second = (np.flatnonzero(side) for side in sides)
        print(f"{name}: {len(first)} portraits against {len(second)}")
        for engine in options.engines:
            for at in first:
                gaps = np.abs(exposure[second] - exposure[at]) if name == _MATCHED else random.uniform(size=len(second))
                pairs = [[people[at], people[other]] for other in second[gaps.argsort()[:_PAIRINGS]]]
                shares = np.array(
                    [[kept(engine, pair, "9:16"), kept(engine, pair[::-1], "9:16")[::-1]] for pair in pairs]
                )
                one_whole = (shares.max(axis=2) >= HEAD_SHARE) & (shares.min(axis=2) <= 1 - HEAD_SHARE)
                won = shares[..., 0] > shares[..., 1]
                for title, values in {
                    f"Keeps the {name}": won,
                    "Room for one: one head whole, and none sliced": one_whole,
                    "The same person both ways round": won[:, 0] == won[:, 1],
                    "Room for both: both heads whole": kept(engine, pairs[0], "4:3").min() >= HEAD_SHARE,
                }.items():
                    tables[title][engine].append((100.0 * np.ravel(values)).tolist())
    for title, table in tables.items():
        show(f"{title}, %", table)


if __name__ == "__main__":
    main()
