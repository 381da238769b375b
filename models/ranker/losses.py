"""What the composition net and the finder are asked to get right."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cropper_core.geometry import iou
from cropper_core.scorers.ranker.backbone import GRID
from cropper_core.scorers.ranker.detector import CELL_CORNERS, DetectorOutput
from cropper_core.scorers.ranker.network import CompositionNet, score_of

Batch = dict[str, Tensor]

RATING_COLUMNS = ("chosen", "rated", "ratings", "is_rated")
CHOICE_COLUMNS = ("chosen", "pairs", "preference", "is_voted")
DETECTOR_COLUMNS = ("things", "text", "may_hold_text")

# Puts overlap on about the scale of GAICD's ratings, so that the score can be a weighted mean of the two.
_OVERLAP_SCALE = 5
_RATED_BOXES, _RANDOM_BOXES = 40, 60


def random_boxes(images: int, count: int) -> Tensor:
    """Like those that the search tries. They ignore the labels, or the sampling would give the answer away."""
    most = torch.tensor([0.3, 0.5, 0.75])[torch.randint(3, (images, count, 2))]
    cut = torch.rand(images, count, 2) * most * (torch.rand(images, count, 2) > 0.2)
    cut[:, 0] = 0
    start = cut * (torch.rand(images, count, 2) * 1.3 - 0.15).clamp(0, 1)
    return torch.cat([start, start + 1 - cut], dim=2)


def rated_like_boxes(images: int, count: int) -> Tensor:
    """Like those that GAICD rates, which trim every side."""
    trims = 1 / 24 + torch.rand(images, count, 4) ** 1.5 / 4
    return torch.cat([trims[..., :2], 1 - trims[..., 2:]], dim=2)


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
        + 0.5 * _spread(score_of(outputs) / 0.8 - ratings, valid)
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
    outputs = net(net.feature_maps(batch["cells"], batch["aspect"]), torch.cat([boxes, labelled], dim=1))
    overlaps = torch.from_numpy(iou(boxes[:, :, None].numpy(), batch["chosen"][:, None].numpy())).mean(dim=2)
    errors = outputs[:, : boxes.shape[1], 1] - _OVERLAP_SCALE * overlaps
    return outputs[:, boxes.shape[1] :], _spread(errors, torch.ones_like(errors))


def imitation_loss(net: CompositionNet, cells: Tensor, teachers: list[CompositionNet], batch: Batch) -> Tensor:
    """Matches the teachers' mean on the batch's cells, most closely on the boxes that could win."""
    boxes = torch.cat([random_boxes(len(cells), 40), rated_like_boxes(len(cells), 24)], dim=1)
    with torch.no_grad():
        wanted = torch.stack(
            [each(each.feature_maps(batch["cells"], batch["aspect"]), boxes) for each in teachers]
        ).mean(dim=0)
    scores, errors = score_of(wanted), net(net.feature_maps(cells, batch["aspect"]), boxes) - wanted
    weights = 0.2 + (scores - scores.amax(dim=1, keepdim=True)).exp()
    return _spread(score_of(errors), weights) + 0.1 * (errors**2).mean()


def detector_loss(found: DetectorOutput, batch: Batch) -> Tensor:
    return _things_loss(found, batch["things"]) + _text_loss(found.text, batch)


def _things_loss(found: DetectorOutput, things: Tensor) -> Tensor:
    """Each thing counts alike, however many cells it covers."""
    boxes, sure = things[..., None, :4], things[..., 4:]
    centre, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    offsets = (torch.from_numpy(CELL_CORNERS + 0.5 / GRID).float() - centre).abs()

    def within(share: float, cells: float) -> Tensor:
        inside = (offsets <= (share * sides).clamp_min(cells / GRID)).all(dim=4) * sure
        # A cell on two things belongs to the smaller, and they come largest first.
        return inside * (inside.flip(2).cumsum(dim=2).flip(2) == 1)

    def per_thing(values: Tensor, cells: Tensor) -> Tensor:
        return (values * cells).sum(dim=3) / cells.sum(dim=3).clamp_min(1)

    # Around the middle a cell may fire or not, but must give the right box.
    middle, near = within(0.22, 0.6), within(0.38, 0.9)
    unsaid = near.any(dim=2) | ((offsets <= sides / 2 + 0.3 / GRID).all(dim=4) & (sure == 0)).any(dim=2)
    errors = ((found.boxes[:, :, None] - boxes).abs() / (sides.repeat(1, 1, 1, 1, 2) + 0.05)).mean(dim=4)
    misses = per_thing(functional.softplus(-found.logits)[:, :, None], middle) + 3 * per_thing(
        errors, middle + near / 2
    )
    weights = (sides[..., 0, :].amax(dim=3) / 0.08).clamp(max=1)
    false_alarms = functional.softplus(found.logits) * ~unsaid
    return ((misses * weights).sum() + 0.3 * false_alarms.sum()) / len(things)


def _text_loss(logits: Tensor, batch: Batch) -> Tensor:
    text = batch["text"]
    near = functional.max_pool2d(text, 5, 1, 2) > 0
    # A generated picture may have text of its own, which has no label.
    weights = torch.where(near, 1 + text, 1 - 0.95 * batch["may_hold_text"][:, None, None])
    return 20 * functional.binary_cross_entropy_with_logits(logits, text, weights)
