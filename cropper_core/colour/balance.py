"""White balance: a small network that has learnt to tell a colour cast from a sunset or a grade, and to measure it."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .editing import visible_thumbnail
from .steps import Edit, Step

SIDE = 52
STEP_NAMES = ("warmth", "tint")

_PATCH_SIDE = 4
_PATCH_FEATURES, _WIDTH, _HEADS, _HIDDEN = 12, 64, 4, 96
# Added before taking logarithms, so that noise in the shadows isn't read as colour.
_FLARE = 0.03
_USUAL_CAST = 0.15
_LEAST_PATCHES = 16


def patch_features(thumbnails: Tensor) -> Tensor:
    """From [B, SIDE, SIDE, 3]: the hue and level of each patch's mean, highlight, shadow and edges, as [B, N, 12]."""
    planes = thumbnails.permute(0, 3, 1, 2)
    mean = functional.avg_pool2d(planes, _PATCH_SIDE)
    high = functional.max_pool2d(planes, _PATCH_SIDE)
    low = -functional.max_pool2d(-planes, _PATCH_SIDE)
    red, green, blue = (torch.stack([mean, high, low, high - low], dim=1) + _FLARE).log().unbind(dim=2)
    return torch.cat([3 * (red - blue), 3 * (red + blue - 2 * green), green + 1], dim=1).flatten(2).transpose(1, 2)


def patches_of(photos: Sequence[Tensor]) -> Tensor:
    """[N, 12]: the wholly visible patches of all the `photos`."""
    patches = [torch.empty(0, _PATCH_FEATURES)]
    for pixels in photos:
        colours, visible = visible_thumbnail(pixels, (SIDE, SIDE))
        hidden = functional.max_pool2d((~visible).float()[None], _PATCH_SIDE).flatten()
        patches.append(patch_features(colours[None])[0, hidden == 0])
    return torch.cat(patches)


class Balancer(nn.Module):
    """It learns which patches to trust, as people trust a white shirt or a highlight."""

    def __init__(self) -> None:
        super().__init__()
        self.each = nn.Sequential(nn.Linear(_PATCH_FEATURES, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.whole = nn.Sequential(nn.Linear(2 * _WIDTH, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 1 + len(STEP_NAMES)))

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The log odds that each picture has a cast and, if it has, the logarithms of the amounts that undo it."""
        features = self.each(patches)
        trust = features[..., :_HEADS].softmax(dim=1)
        trusted = (features.unflatten(2, (-1, _HEADS)) * trust[:, :, None]).sum(dim=1).flatten(1)
        outputs = self.whole(torch.cat([trusted, features.relu().mean(dim=1)], dim=1))
        return outputs[:, 0], _USUAL_CAST * outputs[:, 1:]

    def correction(self, photos: Sequence[Tensor]) -> tuple[Edit, float]:
        """The edit that undoes the cast of `photos`, and the chance that they have one."""
        patches = patches_of(photos)
        if len(patches) < _LEAST_PATCHES:
            return (), 0
        odds, amounts = self(patches[None])
        return tuple(map(Step, STEP_NAMES, amounts[0].exp().tolist())), float(odds.sigmoid())
