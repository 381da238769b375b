"""Joins like work into one call, so that an accelerator's launches and transfers don't grow with a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import torch
from torch import Tensor

from .memory import in_batches
from .threads import Item, Result

# 64 pictures of 1024 px. Stacking them makes a copy.
_MOST_STACKED = 64 * 1024 * 1024 * 3


def in_groups(
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], key: Callable[[Item], Hashable]
) -> list[Result]:
    """A result for each item, in order. `work` is given all the items that share a key, and gives one for each."""
    groups = defaultdict(list)
    for at, item in enumerate(items):
        groups[key(item)].append(at)
    results: dict[int, Result] = {}
    for places in groups.values():
        results.update(zip(places, work([items[at] for at in places]), strict=True))
    return [results[at] for at in range(len(items))]


def in_stacks(work: Callable[[Tensor], Tensor], tensors: Sequence[Tensor]) -> list[Tensor]:
    """`work` of each tensor, which takes and gives a stack. On the CPU each goes alone, since that needs no copy."""

    def of_group(alike: Sequence[Tensor]) -> list[Tensor]:
        size = 1 if alike[0].is_cpu else max(1, _MOST_STACKED // alike[0].numel())
        return [each for stack in in_batches(lambda some: work(stacked(some)), alike, size) for each in stack]

    return in_groups(of_group, tensors, lambda tensor: (tensor.shape, tensor.dtype, tensor.device))


def stacked(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0][None] if len(tensors) == 1 else torch.stack(list(tensors))


def on_cpu(batches: Sequence[Tensor]) -> list[Tensor]:
    """By one transfer. All have the same type and the same first dimension."""
    if batches[0].is_cpu:
        return list(batches)
    rows = [each.flatten(1) for each in batches]
    parts = torch.cat(rows, dim=1).cpu().split([row.shape[1] for row in rows], dim=1)
    return [part.reshape(each.shape) for part, each in zip(parts, batches, strict=True)]
