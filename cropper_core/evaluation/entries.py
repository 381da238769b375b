"""Turns a benchmark's labels into examples for a library."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from ..geometry import frame
from ..library.examples import Label
from ..library.writing import Entry
from .datasets import Sample, read_dataset

_TERMS = {
    "gaicd": "Zeng et al. 2019; no licence stated",
    "fcdb": "Chen et al. 2017; labels MIT, pictures under their Flickr licences",
    "flms": "Fang et al. 2014; research only",
    "sacd": "SACD's own terms",
    "gnmc": "GNMC's own terms; non-commercial",
}


def benchmark_entries(name: str, root: Path, split: str) -> list[Entry]:
    """One entry per picture, with all its subjects and ratios."""
    by_picture: dict[Path, list[Sample]] = defaultdict(list)
    for sample in read_dataset(name, root, split):
        by_picture[sample.path].append(sample)
    entries = []
    for path, samples in by_picture.items():
        subjects = list(dict.fromkeys(sample.subject for sample in samples if sample.subject))
        labels = []
        for sample in samples:
            ratings = [None] * len(sample.boxes) if sample.ratings is None else sample.ratings.tolist()
            subject = subjects.index(sample.subject) if sample.subject else None
            for edges, rating in zip((sample.boxes / frame(sample.size)).tolist(), ratings, strict=True):
                labels.append(Label._make([*edges, rating, sample.ratio, subject]))
        entries.append(Entry(path, labels, subjects, f"{name.upper()} {split} {path.name}", _TERMS[name]))
    return entries
