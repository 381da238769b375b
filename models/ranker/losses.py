"""What the composition net and the head finder are asked to get right."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.geometry import iou
from cropper_core.scorers.backbone import GRID
from cropper_core.scorers.heads import HeadFinder, cell_centres
from cropper_core.scorers.network import CompositionNet

Batch = dict[str, Tensor]

# Puts overlap on about the scale of GAICD's ratings, so that the score can be their plain mean.
_OVERLAP_SCALE = 5
_RATED_BOXES, _RANDOM_BOXES = 40, 60


def random_boxes(images: int, count: int) -> Tensor:
    """Like those that the search tries. They ignore the labels, or the sampling would give the answer away."""
    most = torch.tensor([0.3, 0.5, 0.75])[torch.randint(3, (images, count, 2))]
    cut = torch.rand(images, count, 2) * most * (torch.rand(images, count, 2) > 0.2)
    cut[:, 0] = 0
    start = cut * (torch.rand(images, count, 2) * 1.3 - 0.15).clamp(0, 1)
    return torch.cat([start, start + 1 - cut], dim=2)


def _spread(errors: Tensor, valid: Tensor) -> Tensor:
    """The squared error left after each image's mean: only the order within an image matters."""
    centred = errors - (errors * valid).sum(dim=1, keepdim=True) / valid.sum(dim=1, keepdim=True).clamp_min(1)
    return _mean(centred**2, valid)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp_min(1)


def rating_loss(net: CompositionNet, batch: Batch) -> Tensor:
    """On GAICD's views."""
    picks = (batch["is_rated"] + torch.rand_like(batch["is_rated"]) / 2).topk(_RATED_BOXES).indices
    valid, ratings = batch["is_rated"].gather(1, picks), batch["ratings"].gather(1, picks)
    outputs, overlap_loss = _with_overlap_loss(net, batch, batch["rated"].take_along_dim(picks[..., None], dim=1))
    hidden = 1e4 * (valid - 1)
    best_first = (3 * ratings + hidden).softmax(dim=1) * (3 * outputs[..., 0] + hidden).log_softmax(dim=1) * valid
    return (
        _spread(outputs[..., 0] - ratings, valid)
        + 0.5 * _spread(outputs.mean(dim=2) / 0.7 - ratings, valid)
        - 0.03 * best_first.sum(dim=1).mean()
        + 0.35 * overlap_loss
    )


def choice_loss(net: CompositionNet, batch: Batch) -> Tensor:
    """On FCDB's views."""
    outputs, overlap_loss = _with_overlap_loss(net, batch, batch["pairs"].flatten(1, 2))
    lead = outputs[:, 0::2, 0] - outputs[:, 1::2, 0]
    votes = functional.binary_cross_entropy_with_logits(lead, batch["preference"], reduction="none")
    return 0.7 * overlap_loss + 0.2 * _mean(votes, batch["is_voted"])


def _with_overlap_loss(net: CompositionNet, batch: Batch, labelled: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs for `labelled` boxes, and the overlap output's loss on random ones."""
    boxes = random_boxes(len(labelled), _RANDOM_BOXES)
    outputs = net(net.scene(batch["cells"], batch["aspect"]), torch.cat([boxes, labelled], dim=1))
    overlaps = torch.from_numpy(iou(boxes[:, :, None].numpy(), batch["chosen"][:, None].numpy())).mean(dim=2)
    errors = outputs[:, : boxes.shape[1], 1] - _OVERLAP_SCALE * overlaps
    return outputs[:, boxes.shape[1] :], _spread(errors, torch.ones_like(errors))


def imitation_loss(net: CompositionNet, teachers: list[CompositionNet], batch: Batch) -> Tensor:
    """Matches the teachers' mean, most closely on the boxes that could win."""
    boxes = torch.cat([random_boxes(len(batch["cells"]), 48), batch["rated"][:, int(torch.randint(5, ())) :: 5]], dim=1)

    def judge(model: CompositionNet) -> Tensor:
        return model(model.scene(batch["cells"], batch["aspect"]), boxes)

    with torch.no_grad():
        wanted = torch.stack([judge(teacher) for teacher in teachers]).mean(dim=0)
    scores, errors = wanted.mean(dim=2), judge(net) - wanted
    weights = 0.2 + (scores - scores.amax(dim=1, keepdim=True)).exp()
    return _spread(errors.mean(dim=2), weights) + 0.1 * (errors**2).mean()


def head_loss(finder: HeadFinder, batch: Batch) -> Tensor:
    logits, boxes = finder(batch["cells"])
    head = batch["head"][:, None]
    centre, sides = (head[..., :2] + head[..., 2:]) / 2, head[..., 2:] - head[..., :2]
    on_head = ((cell_centres() - centre).abs() <= (0.35 * sides).clamp_min(0.7 / GRID)).all(dim=2).float()
    misses = functional.softplus(-logits) + 2 * (boxes - head).abs().mean(dim=2) / sides.mean(dim=2)
    found = (misses * on_head).sum(dim=1) / on_head.sum(dim=1).clamp_min(1)
    # Only the main head is labelled, so a cell that fires elsewhere may well be right.
    false_alarms = (functional.softplus(logits) * (1 - on_head)).sum(dim=1)
    return (found + 0.1 * false_alarms).mean()
