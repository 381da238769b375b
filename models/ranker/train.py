"""Trains the engine best on the training splits of GAICD and FCDB. See README.md beside this file."""

from __future__ import annotations

import torch
from torch import Tensor

from cropper_core.scorers.ranker.detector import Detector
from cropper_core.scorers.ranker.network import CompositionNet
from cropper_core.scorers.ranker.scorer import TrainedLayers

from .faces import fit_faces
from .fitting import fit, parser_for, save, validate, weights_path
from .losses import (
    CHOICE_COLUMNS,
    DETECTOR_COLUMNS,
    RATING_COLUMNS,
    choice_loss,
    detector_loss,
    imitation_loss,
    rating_loss,
)
from .rows import Rows, labelled_views, load_rows

TEACHERS, TEACHER_SHAPE = 4, (64, 12, 96)
TEACHER_STEPS, STUDENT_STEPS, FINDER_STEPS = 3200, 3500, 3000
LABELLED = {"photo": 1.5, "loose": 1.0, "square": 0.5, "finished": 0.2}
"""How often each kind of view is drawn. More of `finished` leaves more pictures whole."""
EVERY_KIND = {"photo": 1.0, "loose": 0.5, "square": 0.5, "finished": 0.3, "portrait": 0.7}
EVERY_KIND |= {"generated": 2.0, "part": 1.5, "titled": 2.0, "other": 2.5, "pair": 2.0}


def by_benchmark(rows: Rows, validating: bool) -> tuple[Tensor, Tensor]:
    """Weights for GAICD's views, and for FCDB's."""
    gaicd = rows.columns["is_gaicd"]
    weights = rows.weights(validating, **LABELLED)[: len(gaicd)]
    return weights * gaicd, weights * (1 - gaicd)


def fit_teacher(rows: Rows, validating: bool, seed: int) -> CompositionNet:
    gaicd, fcdb = by_benchmark(rows, validating)

    def loss(net: CompositionNet) -> Tensor:
        rated, chosen = rows.draw(gaicd, 16, RATING_COLUMNS, 0.35), rows.draw(fcdb, 16, CHOICE_COLUMNS, 0.35)
        return rating_loss(net, rated) + choice_loss(net, chosen)

    torch.manual_seed(seed)
    return fit(CompositionNet(*TEACHER_SHAPE), loss, TEACHER_STEPS, f"teacher {seed}", decay=1)


def fit_student(student: CompositionNet, teachers: list[CompositionNet], rows: Rows, validating: bool) -> None:
    """One net learns to stand in for several, which together rank better than any of them."""
    weights = rows.weights(validating, **dict.fromkeys(EVERY_KIND, 1.0))

    def loss(net: CompositionNet) -> Tensor:
        batch = rows.draw(weights, 24, ())
        return imitation_loss(net, batch["cells"], teachers, batch)

    # In evaluation mode: the targets aren't noisy, so it needs no dropout.
    fit(student.eval(), loss, STUDENT_STEPS, "student", decay=0.05)


def fit_detector(finder: Detector, rows: Rows, validating: bool) -> None:
    weights = rows.weights(validating, **EVERY_KIND)

    def loss(net: Detector) -> Tensor:
        batch = rows.draw(weights, 24, DETECTOR_COLUMNS, 0.1)
        return detector_loss(net(batch["cells"]), batch)

    fit(finder, loss, FINDER_STEPS, "finder", decay=0.2)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    torch.manual_seed(0)
    layers = TrainedLayers("best")
    rows, layers.reduction = load_rows(options.data, options.work, options.fonts)
    fit_detector(layers.detector, rows, options.validate)
    fit_faces(layers.detector.face, rows, labelled_views(options.data), options.work, options.validate)
    teachers = [fit_teacher(rows, options.validate, seed) for seed in range(TEACHERS)]
    fit_student(layers.composition, teachers, rows, options.validate)
    save(layers, path := weights_path("best", options.work, options.validate))
    if options.validate:
        validate("best", path, options.data)


if __name__ == "__main__":
    main()
