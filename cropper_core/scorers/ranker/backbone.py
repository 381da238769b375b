"""The first blocks of a stock DINOv2-S, which turn a thumbnail into a grid of features."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...support.downloads import HubFile

STOCK_WEIGHTS = HubFile(
    repository="timm/vit_small_patch14_reg4_dinov2.lvd142m",
    revision="c04b5193082a8d5b0c4856c7937384a48136c5de",
    name="model.safetensors",
    local_name="vit_small_patch14_reg4_dinov2.safetensors",
)

GRID = 13
PATCH = 14
INPUT_SIZE = (GRID * PATCH, GRID * PATCH)
"""Every image is squeezed to this, whatever its shape, so that the cost is fixed."""
WIDTH = 384
TAPS = (5, 7, 9)
"""The blocks whose output is used. Later ones cost time and rank no better."""
FEATURES = WIDTH * len(TAPS)

_HEADS = 6
_EPSILON = 1e-6
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _stock_linear(state: Mapping[str, Tensor], name: str, gain: Tensor | float = 1.0) -> nn.Linear:
    weight = state[f"{name}.weight"].flatten(1)
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.load_state_dict({"weight": (weight.T * gain).T, "bias": state[f"{name}.bias"] * gain}, assign=True)
    return layer


def _stock_norm(state: Mapping[str, Tensor], name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(WIDTH, _EPSILON)
    layer.load_state_dict({key: state[f"{name}.{key}"] for key in ("weight", "bias")})
    return layer


class _Block(nn.Module):
    def __init__(self, state: Mapping[str, Tensor], name: str, precision: torch.dtype) -> None:
        super().__init__()
        self.norms = nn.ModuleList(_stock_norm(state, f"{name}.{norm}") for norm in ("norm1", "norm2"))
        self.project = _stock_linear(state, f"{name}.attn.qkv")
        self.merge = _stock_linear(state, f"{name}.attn.proj", state[f"{name}.ls1.gamma"])
        self.mlp = nn.Sequential(
            _stock_linear(state, f"{name}.mlp.fc1"),
            nn.GELU(),
            _stock_linear(state, f"{name}.mlp.fc2", state[f"{name}.ls2.gamma"]),
        )
        for layer in (self.project, self.merge, self.mlp):
            layer.to(precision)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens keep their own precision, whatever the products'."""
        precision = self.project.weight.dtype
        projected = self.project(self.norms[0](tokens).to(precision))
        query, key, value = projected.unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(mixed.transpose(1, 2).flatten(2))
        interest = (key[:, :, -GRID * GRID :].float() @ query[:, :, 0, :, None].float())[..., 0]
        return tokens + self.mlp(self.norms[1](tokens).to(precision)), interest * (WIDTH / _HEADS) ** -0.5


class Backbone(nn.Module):
    """Built from plain torch layers: importing timm would add seconds to every start."""

    input_size = INPUT_SIZE
    mean: Tensor
    std: Tensor
    prefix: Tensor
    positions: Tensor

    def __init__(self, state: Mapping[str, Tensor], precision: torch.dtype = torch.float32) -> None:
        """`precision` is that of the blocks' matrix products, which take nearly all the time."""
        super().__init__()
        self.embed = _stock_linear(state, "patch_embed.proj")
        self.blocks = nn.ModuleList(_Block(state, f"blocks.{index}", precision) for index in range(max(TAPS)))
        stock = state["pos_embed"].transpose(1, 2)
        stock = stock.unflatten(2, (round(stock.shape[2] ** 0.5), -1))
        positions = functional.interpolate(stock, (GRID, GRID), mode="bicubic", antialias=True)
        self.register_buffer("positions", positions.flatten(2).transpose(1, 2).contiguous())
        self.register_buffer("prefix", torch.cat([state["cls_token"], state["reg_token"]], dim=1))
        self.register_buffer("mean", torch.tensor(_MEAN))
        self.register_buffer("std", torch.tensor(_STD))

    def forward(self, thumbnails: Tensor) -> Tensor:
        """From [B, height, width, 3] at `INPUT_SIZE`, 0 to 1, to [B, GRID², FEATURES + blocks].

        After the features comes where the class token looks in each block, which sums to 1 and marks the subject.
        """
        patches = ((thumbnails - self.mean) / self.std).reshape(-1, GRID, PATCH, GRID, PATCH, 3)
        tokens = self.embed(patches.permute(0, 1, 3, 5, 2, 4).flatten(3).flatten(1, 2)) + self.positions
        tokens = torch.cat([self.prefix.expand(len(tokens), -1, -1), tokens], dim=1)
        features, attention = [], []
        for depth, block in enumerate(self.blocks, start=1):
            tokens, interest = block(tokens)
            attention.append(interest.softmax(dim=2).mean(dim=1))
            if depth in TAPS:
                features.append(functional.layer_norm(tokens[:, -GRID * GRID :], (WIDTH,)))
        return torch.cat([*features, torch.stack(attention, dim=2)], dim=2)
