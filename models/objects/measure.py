"""Calibrates and measures an object finder on the held-out pictures.

python -m models.objects.measure WORK best|fast
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cropper_core.geometry import Edges, areas_of, iou, share_kept
from cropper_core.scorers.ranker.detector import Look
from cropper_core.scorers.ranker.objects import LABELS, ObjectFinder, objects_in, tally

from .rows import KINDS, read_rows

_MATCH = 0.5
_THRESHOLDS = (0.2, 0.3, 0.5, 0.7, 0.85)
_LARGE = 0.05


class Case(NamedTuple):
    name: str
    kind: str
    votes: Look
    mirrored: tuple[bool, ...]
    boxes: Edges
    probabilities: NDArray[Any]
    labels: list[str]

    def truth_of(self, boxes: Edges) -> NDArray[Any]:
        """The probability of the subject that each box matches, or 0."""
        return ((iou(boxes[:, None], self.boxes) >= _MATCH) * self.probabilities).max(axis=1, initial=0)


@torch.no_grad()
def held_out_cases(finder: ObjectFinder, engine: str, work: Path) -> list[Case]:
    cases, mirrored = [], (False, True) if engine == "best" else (False,)
    for name, rows in read_rows(work, held_out=True).items():
        for at in range(0, len(rows["kind"]), 2):
            votes, real = finder(rows[engine][at : at + len(mirrored)].float()), rows["probabilities"][at] > 0
            boxes, probabilities, labels = (
                rows[x][at][real].double().numpy() for x in ("boxes", "probabilities", "labels")
            )
            names = [LABELS[int(label)] for label in labels]
            arrays = [each.numpy() for each in votes]
            cases.append(Case(name, KINDS[rows["kind"][at]], arrays, mirrored, boxes, probabilities, names))
    return cases


def calibrate(cases: Sequence[Case]) -> Tensor:
    """A logistic fit from the evidence for a box to whether it is a subject's."""
    tallies = [(case, *tally(case.votes, case.mirrored)) for case in cases if case.kind == "whole"]
    evidence = torch.tensor(np.concatenate([evidence for _, _, evidence, _ in tallies]))
    truth = torch.tensor(np.concatenate([case.truth_of(boxes) for case, boxes, _, _ in tallies]))
    weights = torch.zeros(evidence.shape[1], dtype=torch.float64)
    # Newton's method, with a slight pull towards 0.
    for _ in range(20):
        fitted = torch.sigmoid(evidence @ weights)
        curvature = evidence.T * (fitted * (1 - fitted)) @ evidence + torch.eye(len(weights))
        weights += torch.linalg.solve(curvature, evidence.T @ (truth - fitted) - weights)
    return weights.float()


def report(cases: Sequence[Case], calibration: Tensor) -> None:
    whole = [case for case in cases if case.kind == "whole"]
    lone = [case for case in cases if case.probabilities.tolist() == [1]]
    large = [case for case in lone if case.kind == "whole" and areas_of(case.boxes)[0] >= _LARGE]
    _report_boxes("One clear subject", [case for case in lone if case.kind == "whole"], calibration)
    _report_boxes("  of 5% of the frame or more", large, calibration)
    _report_boxes("  and not a person", [case for case in large if case.labels != ["person"]], calibration)
    _report_boxes("On a plain ground", [case for case in lone if case.kind == "plain"], calibration)
    _report_probabilities(whole, calibration)


def _report_boxes(title: str, cases: Sequence[Case], calibration: Tensor) -> None:
    found = [objects_in(case.votes, case.mirrored, calibration.numpy()) for case in cases]
    boxes = np.array([each.boxes[0] if len(each.boxes) else [0, 0, 1, 1] for each in found])
    truth = np.array([case.boxes[0] for case in cases])
    overlaps, errors, short = iou(boxes, truth), np.abs(boxes - truth), (boxes - truth) * [1, 1, -1, -1]
    labelled = np.mean([list(each.labels[:1]) == case.labels for each, case in zip(found, cases, strict=True)])
    print(
        f"{title} ({len(cases)}): IoU {overlaps.mean():.3f}, matched {np.mean(overlaps >= _MATCH):.2f}, "
        f"edge error {errors.mean():.3f} (median {np.median(errors):.3f}), short by {np.quantile(short, 0.9):.3f} "
        f"at the 90th percentile, holds {np.mean(share_kept(boxes, truth)):.3f}, label {labelled:.2f}"
    )


def _report_probabilities(cases: Sequence[Case], calibration: Tensor) -> None:
    found = [objects_in(case.votes, case.mirrored, calibration.numpy()) for case in cases]
    said = np.array([each.probabilities.max(initial=0) for each in found])
    judged = np.array([case.probabilities.max(initial=0) for case in cases])
    clear, empty = judged == 1, judged == 0
    print(f"Has a subject: {clear.sum()} clearly, {empty.sum()} not; the arguable are left out")
    for threshold in _THRESHOLDS:
        yes = (said >= threshold) & (clear | empty)
        print(f"  at {threshold}: precision {clear[yes].mean():.3f}, recall {yes[clear].mean():.3f}")
    probabilities = np.concatenate([each.probabilities for each in found])
    truth = np.concatenate([case.truth_of(each.boxes) for case, each in zip(cases, found, strict=True)])
    for low, high in pairwise(np.linspace(0, 1, 6)):
        own = (probabilities > low) & (probabilities <= high)
        print(f"  {own.sum()} boxes at {probabilities[own].mean():.2f} are right {truth[own].mean():.2f} of the time")


def main(work: Path, name: str) -> None:
    finder = ObjectFinder.load(name)
    report(held_out_cases(finder, name, work), finder.calibration)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
