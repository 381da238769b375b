"""The training photos that the small models share, and the part of them that is held out to choose settings."""

from __future__ import annotations

from pathlib import Path

from cropper_core.evaluation.datasets import Sample, read_dataset


def training_samples(data: Path) -> tuple[list[Sample], list[Sample]]:
    """GAICD's and FCDB's training splits: nine in ten to train on, and one in ten held out."""
    samples = [sample for name in ("gaicd", "fcdb") for sample in read_dataset(name, data / name, "train")]
    return [sample for at, sample in enumerate(samples) if at % 10], samples[::10]
