"""The training loop that both colour networks share."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn


def fit(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    """`loss` draws a new batch each time."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    network.eval()
