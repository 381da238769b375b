"""Fine-tunes a copy of the fast engine's back bone to measure faces. See README.md beside this file.

python -m models.landmarks.train WORK
"""

from __future__ import annotations

import random
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.ranker import scorer as ranker
from cropper_core.scorers.ranker.landmarks import CHIN, FACING, HAIRLINE, PERSON, WEIGHTS, LandmarkNet

from . import cartoons
from .augment import Tile, tile_of, windows_from
from .examples import Example, read_examples
from .heads import is_held_out

STEPS, BATCH = 5000, 32

_CARTOONS = 900
_RATE = 2e-3
# The back bone has no batch norms left, so each tensor's rate follows the size of its weights.
_RELATIVE_RATE = 8e-3
# Of left, right, top, hairline, eyes and chin.
_IMPORTANCE = torch.tensor([0.6, 0.6, 0.6, 0.8, 1.5, 1.3])


def cartoon_tile(backdrop: Path) -> Tile:
    picture = Image.open(backdrop).convert("RGB").resize((random.choice((1, 4, 30, cartoons.SIDE)),) * 2)
    picture = picture.resize((cartoons.SIDE,) * 2, Image.Resampling.BILINEAR)
    face = cartoons.paint_head(picture)
    return tile_of(as_pixels(picture), np.array([face.left, face.top, face.right, face.chin]), face)


def training_tiles(examples: list[Example]) -> tuple[list[Tile], Tensor]:
    """With how often to draw each. Drawn characters and profiles are scarce, so they come up more."""
    tiles = [tile_of(as_pixels(each.path), each.head, each.face) for each in examples]
    weights = [4 if each.drawn else 2.5 if abs(each.face.facing) > 0.7 else 1 for each in examples]
    backdrops = [each.path for each in examples if not each.face.person]
    tiles += [cartoon_tile(random.choice(backdrops)) for _ in range(_CARTOONS)]
    return tiles, torch.tensor(weights + [0.2] * _CARTOONS)


def loss_of(votes: Tensor, shares: Tensor, labels: Tensor) -> Tensor:
    outputs = (votes * shares).sum(dim=1)
    known, wanted = labels.isfinite(), labels.nan_to_num()
    face_height = (labels[:, CHIN] - labels[:, HAIRLINE]).nan_to_num(1).clamp_min(0.3)
    weights = known[:, :FACING] * _IMPORTANCE / face_height[:, None]
    positions = (weights * (outputs - wanted)[:, :FACING].abs()).sum(dim=1)
    each_vote = (weights[:, None] * shares * (votes - wanted[:, None])[..., :FACING].abs()).sum(dim=(1, 2))
    facing = known[:, FACING] * (outputs - wanted)[:, FACING].abs()
    person = functional.binary_cross_entropy_with_logits(outputs[:, PERSON], 0.01 + 0.98 * wanted[:, PERSON])
    return (positions + 0.3 * each_vote + 0.6 * facing).mean() + 0.6 * person


def train(tiles: list[Tile], weights: Tensor, steps: int) -> LandmarkNet:
    net = LandmarkNet()
    stock = {name.removeprefix("backbone."): each for name, each in load_file(ranker.WEIGHTS["fast"]).items()}
    new = net.load_state_dict(stock, strict=False).missing_keys
    nn.init.zeros_(net.vote.weight)
    net.stem[:2].requires_grad_(False)
    net.to(memory_format=torch.channels_last)
    learning = {name: each for name, each in net.named_parameters() if each.requires_grad}
    rates = [_RATE if name in new else _RELATIVE_RATE * float(each.detach().std()) for name, each in learning.items()]
    optimiser = torch.optim.AdamW([{"params": each} for each in learning.values()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=steps, pct_start=0.08)
    for _ in (progress := trange(steps, mininterval=30)):
        drawn = (tiles[at] for at in weights.multinomial(BATCH, replacement=True))
        windows, labels = windows_from(Tile(*map(torch.stack, zip(*drawn, strict=True))))
        loss = loss_of(*net.votes(windows), labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(net.parameters(), 5)
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return net


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    examples = [each for each in read_examples(options.work) if not is_held_out(each.path)]
    net = train(*training_tiles(examples), options.steps)
    save_file({name: tensor.half().contiguous() for name, tensor in net.state_dict().items()}, options.output)


if __name__ == "__main__":
    main()
