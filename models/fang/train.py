"""Trains the composition SVR of Fang's cropper: python -m models.fang.train DATA"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from cropper_core.evaluation.datasets import Sample
from cropper_core.geometry import frame, placed, sides_of
from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.fang import maps
from cropper_core.scorers.fang.cues import WEIGHTS, Composition, Sums, pyramid

from ..photos import training_samples

NEGATIVE_SIDES = (0.6, 1.0)
"""A random crop's sides, as shares of the well-composed crop that it is cut from."""
GAMMA, PENALTY = 0.3, 0.2
VECTORS = 256


def train(
    samples: Sequence[Sample],
    saliencies: Sequence[torch.Tensor],
    gamma: float = GAMMA,
    penalty: float = PENALTY,
    negative_sides: tuple[float, float] = NEGATIVE_SIDES,
) -> Composition:
    random, rows = np.random.default_rng(0), []
    for sample, saliency in zip(samples, saliencies, strict=True):
        good = sample.references[0] / frame(sample.size)
        mirrored = np.array([1 - good[2], good[1], 1 - good[0], good[3]])
        for box, view in ((good, saliency), (mirrored, saliency.flip(1))):
            sides = sides_of(box) * random.uniform(*negative_sides, 2)
            bad = placed(box[:2] + random.uniform(size=2) * (sides_of(box) - sides), sides)
            rows.append(pyramid(Sums(view), torch.from_numpy(np.stack([box, bad])).float())[0].numpy())
    features = np.concatenate(rows).astype(np.float64)
    svr = SVR(gamma=gamma, C=penalty).fit(features, np.tile([1, 0], len(rows)))
    # Thousands of support vectors would be too slow, so a few centres are fitted to the SVR's own output.
    centres = KMeans(VECTORS, n_init=1, random_state=0).fit(svr.support_vectors_).cluster_centers_
    kernel, outputs = rbf_kernel(features, centres, gamma=gamma), svr.predict(features) - svr.intercept_[0]
    weights = np.linalg.solve(kernel.T @ kernel + 1e-3 * np.eye(VECTORS), kernel.T @ outputs)
    likeness = np.corrcoef(kernel @ weights, outputs)[0, 1]
    print(f"{len(svr.support_)} support vectors; correlation with {VECTORS} centres: {likeness:.3f}")
    return Composition(*(torch.tensor(x, dtype=torch.float32) for x in (centres, weights, svr.intercept_[0], gamma)))


if __name__ == "__main__":
    photos = training_samples(Path(sys.argv[1]))[0]
    save_file(asdict(train(photos, [maps.saliency(maps.lab_planes(as_pixels(x.path))) for x in photos])), WEIGHTS)
