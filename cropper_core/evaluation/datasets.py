"""Readers for the five benchmarks, each in its own on-disk layout."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.io import loadmat

from ..constraints.parsing import parse_ratio
from ..errors import InputError
from ..geometry import Box, Edges, Size, frame, placed, sides_of
from ..imaging.reading import reading


@dataclass(frozen=True)
class Sample:
    """One image and what people said about it. Boxes are in its pixels as stored."""

    path: Path
    size: Size
    boxes: Edges
    """The crops that people made or, with `ratings`, rated."""
    ratings: NDArray[np.float64] | None = None
    ratio: float | None = None
    subject: Box | None = None

    @property
    def references(self) -> Edges:
        """The crops that count as right."""
        return self.boxes if self.ratings is None else self.boxes[self.ratings == self.ratings.max()]


def image_size(path: Path) -> Size:
    with reading(path), Image.open(path) as image:
        return image.size


def _sample(path: Path, boxes: ArrayLike, ratings: NDArray[np.float64] | None = None, **labels: Any) -> Sample:
    size = image_size(path)
    clipped = np.clip(np.reshape(boxes, (-1, 4)), 0, frame(size))
    valid = (sides_of(clipped) > 0).all(axis=1)
    return Sample(path, size, clipped[valid], None if ratings is None else ratings[valid], **labels)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _gaicd(root: Path, split: str) -> Iterator[Sample]:
    annotations = root / "annotations"
    if (annotations / split).is_dir():
        annotations /= split
    for path in sorted((root / "images" / split).glob("*.jpg")):
        rows = np.loadtxt(annotations / f"{path.stem}.txt", ndmin=2, encoding="utf-8-sig")
        rows = rows[rows[:, 4] != -2]
        yield _sample(path, rows[:, [1, 0, 3, 2]], rows[:, 4])


def _fcdb(root: Path, split: str) -> Iterator[Sample]:
    for entry in _read_json(root / f"cropping_{split}ing_set.json"):
        path = root / "data" / entry["url"].rsplit("/", 1)[-1]
        # Photos have left Flickr since: a download lacks them, or has a PNG notice under their name.
        if path.exists():
            with reading(path), Image.open(path) as image:
                placeholder = image.format == "PNG" and path.suffix.lower() != ".png"
            if not placeholder:
                yield _sample(path, placed(*np.reshape(entry["crop"], (2, 2))))


def _flms(root: Path, split: str) -> Iterator[Sample]:
    if split != "test":
        raise InputError("FLMS has only a test split.")
    entries = loadmat(root / "500_image_dataset.mat", squeeze_me=True)["img_gt"]
    for entry in np.atleast_1d(entries):
        rows = np.reshape(entry["bbox"], (-1, 4)).astype(np.int64)
        yield _sample(root / "image" / str(entry["filename"]), rows[(rows >= 0).all(axis=1)][:, [1, 0, 3, 2]])


def _sacd(root: Path, split: str) -> Iterator[Sample]:
    for name in _read_json(root / f"{split}.json")["jsons"]:
        labels = _read_json(root / name)
        base = Path(name).stem.rsplit("_", 1)[0]
        subject = Box.from_edges(placed(*np.reshape(json.loads(labels["mask_box"]), (2, 2))))
        yield _sample(root / "images" / f"{base}.jpg", [labels["best_box"][0], *labels["crop_box"]], subject=subject)


def _gnmc(root: Path, split: str) -> Iterator[Sample]:
    for entry in _read_json(root / "json" / f"{split}.json"):
        path = root / split / entry["filename"]
        scale = frame(image_size(path))
        for ratio, shares in entry["crop_bboxes"].items():
            yield _sample(path, shares * scale, ratio=parse_ratio(ratio))


READERS: dict[str, Callable[[Path, str], Iterator[Sample]]] = {
    "gaicd": _gaicd,
    "fcdb": _fcdb,
    "flms": _flms,
    "sacd": _sacd,
    "gnmc": _gnmc,
}


def read_dataset(name: str, root: Path, split: str = "test") -> list[Sample]:
    """The labelled images of one split of the benchmark `name`, whose files are under `root`."""
    try:
        samples = [sample for sample in READERS[name](root, split) if len(sample.boxes)]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{root} doesn't hold {name.upper()}'s {split} split in its own layout: {error}") from error
    if not samples:
        raise InputError(f"{root} holds no images of {name.upper()}'s {split} split.")
    return samples


def read_heads(path: Path) -> dict[Path, Edges]:
    """Boxes of heads or people, from a JSON object of image path (relative to the file) to left, top, right, bottom."""
    try:
        return {
            path.parent / name: np.array(edges, dtype=np.float64).reshape(4) for name, edges in _read_json(path).items()
        }
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise InputError(f"Can't read boxes from {path}: {error}") from error
