"""The labelled pictures that the benchmarks share, and their tables."""

from __future__ import annotations

import zlib
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from cropper_core.evaluation.datasets import Sample, read_dataset, read_heads
from cropper_core.evaluation.metrics import estimate
from cropper_core.geometry import Edges


@dataclass(frozen=True)
class Pictures:
    data: Path
    split: str = "test"
    """Or "validation": the quarter of the training splits that settings are chosen on."""
    faces: Path = Path(__file__).with_name("faces.json")
    """Each picture's dominant face, from hairline to chin, and its eye line. They are model-labelled."""

    @cached_property
    def samples(self) -> dict[Path, Sample]:
        if self.split == "test":
            return {x.path: x for name in ("gaicd", "fcdb", "flms") for x in read_dataset(name, self.data / name)}
        training = (x for name in ("gaicd", "fcdb") for x in read_dataset(name, self.data / name, "train"))
        return {x.path: x for x in training if zlib.crc32(x.path.name.encode()) % 4 == 0}

    @property
    def generated(self) -> list[Path]:
        return sorted(self.data.glob("generated/*.webp")) if self.split == "test" else []

    def boxes(self, name: str) -> dict[Path, Edges]:
        """From heads.json or people.json."""
        known = {*self.samples, *self.generated}
        return {path: box for path, box in read_heads(self.data / f"{name}.json").items() if path in known}


def parser_for(description: str | None, parts: Sequence[str]) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that `cropper eval` reads, with people.json")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--engines", nargs="+", default=["best", "fast"])
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    return parser


def read(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


def show(title: str, by_method: Mapping[str, Sequence[Any]], digits: int = 1) -> None:
    """A table row: each method's mean with its interval. The inner lists are the values of one picture."""
    cells = []
    for method, values in by_method.items():
        numbers = estimate([each for each in values if len(each)])
        cells.append("{} {:.{d}f} [{:.{d}f}, {:.{d}f}]".format(method, *numbers, d=digits))
    print(f"| {title}, n={sum(map(len, values))} | {' | '.join(cells)} |", flush=True)
