"""A second, closer look at each found head, which measures its face. One model serves every engine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ...geometry import Edges, centres_of, frame, sides_of, to_pixels
from ...imaging.pixels import BACKDROP
from ...imaging.thumbnails import MODEL_ROWS, thumbnail
from ...imaging.views import View, viewed
from ...subjects.faces import Face
from ...support.memory import in_batches
from ...support.models import Models
from .small_backbone import SmallBackbone, Unit

WEIGHTS = Path(__file__).parents[2] / "weights" / "landmarks.safetensors"

GRID = 9
SIDE = 16 * GRID
WINDOW_IN_HEADS = 2.5
"""The window's side, in the longer sides of the head's box."""

LEFT, RIGHT, TOP, HAIRLINE, EYES, CHIN, FACING, PERSON = range(8)
"""The net's outputs. Positions run from -1 to 1 over the window, and `PERSON` is a logit."""
ACROSS, DOWN = slice(LEFT, TOP), slice(TOP, FACING)

_WIDTH = 96
_HEADS_AT_ONCE = 32


class LandmarkNet(nn.Module):
    """Every cell votes on the measures, and those on the face count most."""

    origins: Tensor

    def __init__(self) -> None:
        super().__init__()
        backbone = SmallBackbone()
        self.stem, self.fine, self.coarse, self.merge = backbone.stem, backbone.fine, backbone.coarse, backbone.merge
        self.mix = nn.Sequential(Unit(len(self.merge.weight), _WIDTH), Unit(_WIDTH, _WIDTH, 3))
        self.vote = nn.Linear(_WIDTH, PERSON + 1)
        self.trust = nn.Linear(_WIDTH, 1)
        centres = (torch.arange(GRID) + 0.5) * 2 / GRID - 1
        down, across = torch.cartesian_prod(centres, centres).T
        origins = torch.zeros(GRID**2, PERSON + 1)
        origins[:, ACROSS], origins[:, DOWN] = across[:, None], down[:, None]
        self.register_buffer("origins", origins, persistent=False)

    def votes(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """From [B, SIDE, SIDE, 3], 0 to 1, to each cell's outputs, [B, GRID², 8], and its share, [B, GRID², 1]."""
        fine = self.fine(self.stem(windows))
        coarse = self.coarse(fine).permute(0, 3, 1, 2)
        coarse = functional.interpolate(coarse, (GRID, GRID), mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        cells = self.mix(self.merge(torch.cat([fine, coarse], dim=3))).flatten(1, 2)
        # The head in the middle is the one that is meant, however clear its neighbour's face.
        remoteness = self.origins[:, [LEFT, TOP]].square().sum(dim=1, keepdim=True)
        return self.origins + self.vote(cells), (self.trust(cells) - 8 * remoteness).softmax(dim=1)

    def forward(self, windows: Tensor) -> Tensor:
        """[B, 8]: the mean over each window and its mirror image, so that a mirrored picture gives mirrored answers."""
        votes, shares = self.votes(torch.cat([windows, windows.flip(2)]))
        plain, flipped = (votes * shares).sum(dim=1).chunk(2)
        return (plain + mirrored(flipped)) / 2

    @classmethod
    def load(cls, device: torch.device, weights: Path = WEIGHTS) -> LandmarkNet:
        net = cls().eval().requires_grad_(False)
        net.load_state_dict(load_file(weights))
        return net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_landmarks(models: Models) -> LandmarkNet:
    """It is too small for a host to manage."""
    return _cached(models.loading_device)


_cached = cache(LandmarkNet.load)


def mirrored(outputs: Tensor) -> Tensor:
    result = outputs.clone()
    result[:, [LEFT, RIGHT, FACING]] = -outputs[:, [RIGHT, LEFT, FACING]]
    return result


def window_on(
    image: View | Tensor, head: Edges, heads: float = WINDOW_IN_HEADS, side: int = SIDE
) -> tuple[Tensor, Edges]:
    """A square around `head`, grey where it leaves the picture, and its exact edges in the picture."""
    view, reach = viewed(image), max(heads * sides_of(head).max() / 2, 1)
    wanted = np.concatenate([centres_of(head) - reach, centres_of(head) + reach])
    inside = np.concatenate([np.floor(wanted[:2]), np.ceil(wanted[2:])]).clip(0, frame(view.size))
    margins = to_pixels((inside - wanted) * [1, 1, -1, -1] * side / (2 * reach)).clip(0, side // 2 - 1)
    width, height = (side - margins[:2] - margins[2:]).tolist()
    seen = thumbnail(view.detail(inside, side), (width, height), MODEL_ROWS)
    window = functional.pad(seen, (0, 0, *margins[[0, 2, 1, 3]].tolist()), value=BACKDROP)
    scale = np.tile(sides_of(inside) / (width, height), 2)
    return window, inside + margins * scale * [-1, -1, 1, 1]


@torch.inference_mode()
def measure_faces(net: LandmarkNet, image: View | Tensor, heads: Edges) -> list[Face]:
    """One for each of `heads`: [N, 4] boxes within the picture, in pixels, as the detector gives them (unpadded)."""

    def measure(batch: Sequence[Edges]) -> list[Face]:
        windows, edges = zip(*(window_on(image, head) for head in batch), strict=True)
        outputs = net(torch.stack(windows).to(net.origins)).float().cpu()
        return list(map(_in_picture, outputs, edges))

    return [face for faces in in_batches(measure, list(heads), _HEADS_AT_ONCE) for face in faces]


def _in_picture(outputs: Tensor, window: Edges) -> Face:
    shares = (outputs.double().numpy() + 1) / 2
    width, height = sides_of(window)
    across = window[0] + np.sort(shares[ACROSS]) * width
    down = window[1] + np.sort(shares[DOWN]) * height
    facing, person = outputs[FACING].clamp(-1, 1), outputs[PERSON].sigmoid()
    return Face(*map(float, (*across, *down, facing, person)))
