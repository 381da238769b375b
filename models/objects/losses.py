"""What the object finder is taught from a batch of rows."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.scorers.ranker.objects import Votes

from .rows import Rows

# A cell lies fully on a subject that covers this share of it, or of the cell that the subject covers most.
_ON = 0.4
# A loose box from the detector teaches this much, beside one from an outline.
_LOOSE = 0.3


def object_loss(votes: Votes, batch: Rows) -> Tensor:
    cover, probabilities = batch["cover"], batch["probabilities"]
    on = (cover / (_ON * cover.amax(dim=2, keepdim=True)).clamp_min(1e-3)).clamp(max=1)
    owned = on * (cover >= cover.amax(dim=1, keepdim=True))
    shares = owned / owned.sum(dim=2, keepdim=True).clamp_min(1e-3)
    present = probabilities * (owned.sum(dim=2) > 0)
    trust = present * (_LOOSE + (1 - _LOOSE) * batch["outlined"])

    target = (on * probabilities[..., None]).amax(dim=1)
    # A small subject has few cells, so each counts for more.
    emphasis = 1 + (8 * shares).amax(dim=1)
    subject = functional.binary_cross_entropy_with_logits(votes.logits, target, emphasis)
    # The surest cell speaks for the picture, so one stray cell in a landscape is a whole mistake.
    picture = functional.binary_cross_entropy_with_logits(votes.logits.amax(dim=1), probabilities.amax(dim=1))
    mask = functional.binary_cross_entropy_with_logits(votes.mask, batch["mask"] * probabilities.amax(1)[:, None, None])
    surprise = -(shares @ votes.labels.log_softmax(dim=2)).gather(2, batch["labels"].long()[..., None])[..., 0]
    label = (surprise * present).sum() / present.sum().clamp_min(1)
    edges = (_edge_loss(votes, batch["boxes"], shares) * trust).sum() / trust.sum().clamp_min(1)
    return 4 * subject + 0.2 * picture + 3 * mask + 0.3 * label + edges


def _edge_loss(votes: Votes, boxes: Tensor, shares: Tensor) -> Tensor:
    """For each subject: each cell's own error, by its stated spread, and the error of their joint vote."""
    errors = (votes.boxes[:, None] - boxes[:, :, None]).abs()
    spreads = votes.spreads.clamp(-5.5, 0)[:, None]
    alone = ((errors * (-spreads).exp() + spreads).mean(dim=3) * shares).sum(dim=2)
    precision = (-2 * spreads[:, 0]).exp()
    joint = shares @ (precision * votes.boxes) / (shares @ precision).clamp_min(1e-3)
    sides = torch.cat([boxes[..., 2:] - boxes[..., :2]] * 2, dim=2)
    return 0.6 * alone + 4 * ((joint - boxes).abs() / (sides + 0.15)).mean(dim=2)
