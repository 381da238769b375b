"""Cuts training windows from tiles, and varies their look. Positions run from -1 to 1 over a tile or a window."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.geometry import Edges, centres_of, frame, sides_of
from cropper_core.imaging.pixels import BACKDROP, size_of
from cropper_core.scorers.ranker import landmarks
from cropper_core.scorers.ranker.landmarks import ACROSS, CHIN, DOWN, EYES, FACING, HAIRLINE, SIDE, window_on
from cropper_core.subjects.faces import Face

_TILE_IN_HEADS, _TILE_SIDE = 3.8, 256
_ZOOM = landmarks.WINDOW_IN_HEADS / _TILE_IN_HEADS


class Tile(NamedTuple):
    """A head with room around it, or a batch of them."""

    pixels: Tensor
    labels: Tensor
    picture: Tensor
    """The picture's edges."""


def tile_of(pixels: Tensor, head: Edges, face: Face) -> Tile:
    tile, edges = window_on(pixels, head, _TILE_IN_HEADS, _TILE_SIDE)
    centre, reach = centres_of(edges), sides_of(edges) / 2
    labels = np.array(face)
    labels[ACROSS] = (labels[ACROSS] - centre[0]) / reach[0]
    labels[DOWN] = (labels[DOWN] - centre[1]) / reach[1]
    picture = (frame(size_of(pixels)) * [0, 0, 1, 1] - np.tile(centre, 2)) / np.tile(reach, 2)
    planes = (255 * tile).round().byte().permute(2, 0, 1).contiguous()
    return Tile(planes, torch.tensor(labels).float(), torch.tensor(picture).float().clamp(-1, 1))


def windows_from(tiles: Tile) -> tuple[Tensor, Tensor]:
    """[B, SIDE, SIDE, 3] and their labels."""
    transforms = _transforms(tiles.labels)
    steps = (torch.arange(SIDE) + 0.5) * 2 / SIDE - 1
    columns = transforms[:, None, None].unbind(4)
    grid = columns[0] * steps[:, None] + (columns[1] * steps[:, None, None] + columns[2])
    planes = _restyled(functional.grid_sample(tiles.pixels / 255, grid, align_corners=False))
    labels = _moved(tiles.labels, transforms)
    inside = ((grid > tiles.picture[:, None, None, :2]) & (grid < tiles.picture[:, None, None, 2:])).all(dim=3)
    shown = inside & _close_up(labels, steps)
    return torch.where(shown[..., None], planes.permute(0, 2, 3, 1), BACKDROP).contiguous(), labels


def _transforms(labels: Tensor) -> Tensor:
    """[B, 2, 3], from window to tile. Half keep near the finder's box, and half near a box made from the face."""
    count = len(labels)
    from_face = (torch.rand(count) < 0.5) & labels[:, CHIN].isfinite()
    face_height = labels[:, CHIN] - labels[:, HAIRLINE]
    zoom = torch.where(from_face, 0.72 * landmarks.WINDOW_IN_HEADS * face_height, _ZOOM)
    zoom = zoom * (torch.where(from_face, 0.22, 0.12) * torch.randn(count)).exp()
    centre = torch.stack([labels[:, ACROSS].mean(dim=1), labels[:, EYES]], dim=1).where(from_face[:, None], 0)
    centre = centre + 0.07 * zoom[:, None] * torch.randn(count, 2)
    angle = 0.13 * torch.randn(count)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    scales = zoom[:, None] * (0.06 * torch.randn(count, 2)).exp()
    scales[:, 0] *= torch.randn(count).sign()
    return torch.cat([rotation * scales[:, None], centre[..., None]], dim=2)


def _moved(labels: Tensor, transforms: Tensor) -> Tensor:
    """Heights follow the face's centre line, and its sides the middle of its height."""
    xs = torch.cat([labels[:, ACROSS], labels[:, ACROSS].mean(dim=1, keepdim=True).expand(-1, 4)], dim=1)
    ys = torch.cat([labels[:, [HAIRLINE, CHIN]].mean(dim=1, keepdim=True).expand(-1, 2), labels[:, DOWN]], dim=1)
    points = transforms[..., :2].inverse() @ (torch.stack([xs, ys], dim=1) - transforms[..., 2:])
    moved = labels.clone()
    moved[:, ACROSS], moved[:, DOWN] = points[:, 0, ACROSS].sort().values, points[:, 1, DOWN]
    moved[:, FACING] *= transforms[:, 0, 0].sign()
    return moved


def _close_up(labels: Tensor, steps: Tensor) -> Tensor:
    """[B, SIDE, SIDE]: what is left when, in some windows, the picture ends just outside the face."""
    count = len(labels)
    face = labels[:, [landmarks.LEFT, HAIRLINE, landmarks.RIGHT, CHIN]] * torch.tensor([-1, -1, 1, 1])
    reach = face.nan_to_num(0.33) - 0.05 + 0.45 * torch.rand(count, 4)
    reach = reach.where((torch.rand(count, 1) < 0.2) & (torch.rand(count, 4) < 0.75), 1)[..., None]
    across, down = ((-reach[:, :2] < steps) & (steps < reach[:, 2:])).unbind(1)
    return down[:, :, None] & across[:, None]


def _restyled(planes: Tensor) -> Tensor:
    for each in planes:
        chance = torch.rand(5).tolist()
        if chance[0] < 0.15:
            each[:] = _blurred(each, int(torch.randint(45, 100, ())))
        elif chance[0] < 0.4:
            each[:] = _inked(each, posterised=chance[1] < 0.7, blank=chance[1] > 0.9)
        if chance[2] < 0.12:
            each[:] = each.mean(dim=0)
        elif chance[2] < 0.2:
            each[:] = each[torch.randperm(3)]
        elif chance[2] < 0.5:
            each.lerp_(each.mean(dim=0), chance[3] * 1.3 - 0.9)
    count = len(planes)
    light = functional.interpolate(torch.randn(count, 1, 5, 5), (SIDE, SIDE), mode="bilinear")
    exponents = (0.25 * light + 0.3 * torch.randn(count, 1, 1, 1)).exp_()
    gain = 1 + 0.12 * torch.randn(count, 1, 1, 1) + 0.06 * torch.randn(count, 3, 1, 1)
    return planes.clamp_(0.004, 1).log_().mul_(exponents).exp_().mul_(gain).clamp_(0, 1)


def _blurred(planes: Tensor, side: int) -> Tensor:
    small = functional.interpolate(planes[None], (side, side), mode="bilinear")
    return functional.interpolate(small, (SIDE, SIDE), mode="bilinear")[0]


def _inked(planes: Tensor, posterised: bool, blank: bool) -> Tensor:
    """With dark lines at its edges, over flat tones, the picture itself or blank paper."""
    grey = planes.mean(dim=0, keepdim=True) + 0.02
    smooth = _blurred(grey, SIDE // 3)
    lines = (1 - 6 * (1 - grey / smooth).relu()).clamp(0, 1)
    if posterised:
        levels = int(torch.randint(3, 7, ()))
        planes = planes / grey * ((grey * levels).floor() + 0.8) / levels
    return lines.expand_as(planes) if blank else planes * lines
