"""Trains the engine fast to imitate the engine best. See README.md beside this file."""

from __future__ import annotations

from collections.abc import Callable

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from cropper_core.scorers.ranker.backbone import GRID
from cropper_core.scorers.ranker.detector import DetectorOutput
from cropper_core.scorers.ranker.scorer import TrainedLayers
from cropper_core.scorers.ranker.small_backbone import SmallBackbone, Unit

from .fitting import fit, parser_for, save, validate, weights_path
from .losses import DETECTOR_COLUMNS, Batch, detector_loss, imitation_loss
from .rows import Rows, load_rows
from .train import EVERY_KIND

STOCK_MODEL = "mobilenetv4_conv_small.e2400_r224_in1k"
STEPS, BATCH = 15000, 16

_STEM_STEPS = 400
_EPSILON = 1e-5


def start_from_stock(backbone: SmallBackbone, pictures: Callable[[], Tensor]) -> None:
    """Gives each unit a batch norm and its ImageNet weights. The first two learn to stand in for three stock layers."""
    stock = timm.create_model(STOCK_MODEL, pretrained=True).eval()
    stages = [list(stage.children()) for stage in stock.get_submodule("blocks").children()]
    parts = nn.ModuleList([*stages[1], *(stages[2][at] for at in (0, 1, 3, 5)), *stages[3][:2]])
    layers = [layer for layer in parts.modules() if isinstance(layer, (nn.Conv2d, nn.BatchNorm2d))]
    units = [unit for unit in backbone.modules() if isinstance(unit, Unit)]
    for unit in units:
        unit.norm = nn.BatchNorm1d(len(unit.weight), _EPSILON)
    for unit, conv, norm in zip(units[2:-1], layers[::2], layers[1::2], strict=True):
        unit.weight.data = conv.state_dict()["weight"].reshape_as(unit.weight)
        unit.get_submodule("norm").load_state_dict(norm.state_dict())
    stock_stem = nn.Sequential(*map(stock.get_submodule, ("conv_stem", "bn1")), *stages[0]).requires_grad_(False)

    def loss(stem: nn.Module) -> Tensor:
        planes = pictures()
        wanted = stock_stem((planes.permute(0, 3, 1, 2) - 0.45) / 0.226)
        return functional.mse_loss(stem(planes), wanted.permute(0, 2, 3, 1))

    fit(backbone.stem[:2], loss, _STEM_STEPS, "stem", decay=0, rate=3e-2).train()


def fold_norms(module: nn.Module) -> None:
    for unit in list(module.eval().modules()):
        if isinstance(unit, Unit) and unit.norm is not None:
            norm, unit.norm = unit.norm.state_dict(), None
            unit.weight, unit.bias = fuse_conv_bn_weights(
                unit.weight,
                unit.bias,
                norm["running_mean"],
                norm["running_var"],
                _EPSILON,
                norm["weight"],
                norm["bias"],
            )


def relit(pixels: Tensor) -> Tensor:
    """The teacher's answer stays the same, so the student learns not to lean on colour, or on how light a face is."""
    count, side = pixels.shape[:2]
    patches = functional.interpolate(torch.randn(count, 1, 5, 5), (side, side), mode="bilinear")
    exponents = (0.3 * patches + 0.25 * torch.randn(count, 1, 1, 1) + 0.1).exp()
    planes = pixels.permute(0, 3, 1, 2).add_(1).div_(256).log_().mul_(exponents).exp_()
    gain = 1 + 0.1 * torch.randn(count, 1, 1, 1) + 0.04 * torch.randn(count, 3, 1, 1)
    return planes.mul_(gain).clamp_(0, 1).permute(0, 2, 3, 1)


def mirrored_boxes(boxes: Tensor) -> Tensor:
    left, top, right, bottom = boxes.unbind(-1)
    return torch.stack([1 - right, top, 1 - left, bottom], dim=-1)


def mirrored_cells(cells: Tensor, axis: int) -> Tensor:
    return cells.unflatten(axis, (GRID, GRID)).flip(axis + 1).flatten(axis, axis + 1)


def mirrored_output(found: DetectorOutput) -> DetectorOutput:
    boxes = mirrored_boxes(mirrored_cells(found.boxes, 2))
    return DetectorOutput(mirrored_cells(found.logits, 2), boxes, found.text.flip(2), mirrored_cells(found.faces, 1))


def mirror(batch: Batch) -> None:
    batch["pixels"], batch["text"] = batch["pixels"].flip(2), batch["text"].flip(2)
    batch["cells"] = mirrored_cells(batch["cells"], 1)
    batch["things"][..., :4] = mirrored_boxes(batch["things"][..., :4])


def detection_loss(found: DetectorOutput, wanted: DetectorOutput) -> Tensor:
    """The teacher also finds what the labels miss, such as a poster's own text."""
    likely = wanted.logits.sigmoid()
    things = functional.binary_cross_entropy_with_logits(found.logits, likely)
    boxes = (likely * (found.boxes - wanted.boxes).abs().sum(dim=3)).mean()
    # A clear face must look as clear to the student, or it would count for less than another.
    faces = (likely[:, 0] * (found.faces - wanted.faces) ** 2).mean()
    return 30 * (things + boxes + faces) + 10 * functional.binary_cross_entropy_with_logits(
        found.text, wanted.text.sigmoid()
    )


def distil(teacher: TrainedLayers, rows: Rows, validating: bool) -> TrainedLayers:
    student, weights = TrainedLayers("fast"), rows.weights(validating, **EVERY_KIND)
    backbone = student.backbone
    assert backbone is not None
    start_from_stock(backbone, lambda: rows.draw(weights, 8, ["pixels"])["pixels"] / 255)
    student.composition.eval()

    def loss(net: TrainedLayers) -> Tensor:
        batch = rows.draw(weights, BATCH, ("pixels", *DETECTOR_COLUMNS))
        with torch.no_grad():
            wanted = teacher.detector(batch["cells"])
        if flipped := bool(torch.randint(2, ())):
            mirror(batch)
        cells = backbone(relit(batch["pixels"]))
        found = net.detector(cells)
        return (
            4 * functional.mse_loss(cells, batch["cells"])
            + 20 * imitation_loss(net.composition, cells, [teacher.composition], batch)
            + 0.15 * detector_loss(found, batch)
            + 0.3 * detection_loss(found, mirrored_output(wanted) if flipped else wanted)
        )

    fit(student.to(memory_format=torch.channels_last), loss, STEPS, "fast", decay=0.05, rate=3e-3)
    fold_norms(backbone)
    return student


def main() -> None:
    options = parser_for(__doc__).parse_args()
    torch.manual_seed(0)
    teacher = TrainedLayers("best").eval()
    teacher.load_state_dict(load_file(weights_path("best", options.work, options.validate)))
    student = distil(teacher, load_rows(options.data, options.work, options.fonts)[0], options.validate)
    save(student, path := weights_path("fast", options.work, options.validate))
    if options.validate:
        validate("fast", path, options.data)


if __name__ == "__main__":
    main()
