"""Runs both frozen back bones over the training views once, and keeps their cells and labels, a file per picture.

python -m models.objects.rows DATA WORK FONTS
"""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from cropper_core.scorers.ranker.backbone import GRID
from cropper_core.scorers.ranker.objects import CLASSES, MASK_GRID
from cropper_core.scorers.ranker.scorer import Ranker

from .pictures import training_pictures
from .subjects import box_of, is_held_out, read_choices, read_subjects
from .views import Random, View, captioned, cut_out, pasted, plain_ground, varied, window_on
from .vocabulary import CLASS_OF

Rows = dict[str, Tensor]

KINDS = ("whole", "mirror", "window", "plain", "pasted")
MOST_SUBJECTS = 4

# The fast back bone is cheap, so it sees this many times as many views.
_FAST_REPEATS = 3


class RowMaker:
    def __init__(self, pictures: Sequence[Path], work: Path, fonts: Path) -> None:
        self.work, self.choices, self.fonts = work, read_choices(), sorted(fonts.rglob("*.[ot]tf"))
        self.rankers = {name: Ranker.load(name, torch.device("cpu")) for name in ("best", "fast")}
        empty = [path for path in pictures if path.name in self.choices and not len(self.choices[path.name])]
        self.scenery = [path for path in empty if not is_held_out(path.name)]
        self.last_piece: View | None = None

    def save(self, path: Path) -> None:
        random = np.random.default_rng(zlib.crc32(path.name.encode()))
        whole = View(Image.open(path).convert("RGB"), read_subjects(self.work, path, self.choices[path.name]))
        if is_held_out(path.name):
            views = list(_measuring_views(whole, self.fonts, random))
            seen_by_best = len(views)
        else:
            views = [("whole", whole)] if whole.subjects else []
            views += self._training_views(whole, random)
            seen_by_best = len(views)
            views += [each for _ in range(_FAST_REPEATS - 1) for each in self._training_views(whole, random)]
        labels = [_labels(view) | {"kind": torch.tensor(KINDS.index(kind))} for kind, view in views]
        rows = {name: torch.stack([each[name] for each in labels]) for name in labels[0]}
        pictures = [view.picture for _, view in views]
        rows |= {"best": self._cells("best", pictures[:seen_by_best]), "fast": self._cells("fast", pictures)}
        save_file(rows, rows_path(self.work, path))

    def _training_views(self, whole: View, random: Random) -> Iterator[tuple[str, View]]:
        def finished(view: View, captions: float) -> View:
            return varied(captioned(view, self.fonts, random) if random.uniform() < captions else view, random)

        for _ in range(2 if whole.subjects else 1):
            yield "window", finished(window_on(whole, random), 0.08)
        if not whole.subjects and random.uniform() < 0.05:
            yield "plain", finished(plain_ground(random), 0.8)
        if piece := cut_out(whole):
            yield "plain", finished(pasted(piece, plain_ground(random), random), 0.5)
            scenery = View(Image.open(self.scenery[random.integers(len(self.scenery))]).convert("RGB"), [])
            ground = scenery if random.uniform() < 0.7 else plain_ground(random)
            if self.last_piece and random.uniform() < 0.3:
                yield "pasted", finished(pasted(piece, pasted(self.last_piece, ground, random, 0.6), random, 0.6), 0.1)
            else:
                yield "pasted", finished(pasted(piece, ground, random), 0.1)
            self.last_piece = piece

    @torch.inference_mode()
    def _cells(self, name: str, pictures: Sequence[Image.Image]) -> Tensor:
        ranker = self.rankers[name]
        size = ranker.backbone.input_size
        small = np.stack([np.asarray(each.resize(size, Image.Resampling.BILINEAR)) for each in pictures])
        with torch.autocast("cpu", torch.bfloat16, enabled=name == "best"):
            features = ranker.backbone(torch.from_numpy(small) / 255)
        return ranker.layers.reduction(features.float()).half().contiguous()


def _measuring_views(whole: View, fonts: Sequence[Path], random: Random) -> Iterator[tuple[str, View]]:
    """Each is followed by its mirror image, which `best` also looks at."""
    yield from (("whole", whole), ("mirror", whole.changed(ImageOps.mirror)))
    if piece := cut_out(whole):
        plain = captioned(pasted(piece, plain_ground(random), random), fonts, random)
        yield from (("plain", plain), ("mirror", plain.changed(ImageOps.mirror)))


def _labels(view: View) -> Rows:
    boxes, probabilities, labels = np.zeros((MOST_SUBJECTS, 4)), np.zeros(MOST_SUBJECTS), np.zeros(MOST_SUBJECTS)
    masks, outlined = np.zeros((MOST_SUBJECTS, MASK_GRID, MASK_GRID)), np.zeros(MOST_SUBJECTS)
    for at, subject in enumerate(view.subjects[:MOST_SUBJECTS]):
        boxes[at], probabilities[at], outlined[at] = box_of(subject.mask), subject.probability, subject.outlined
        labels[at] = CLASSES.index(CLASS_OF[subject.name])
        masks[at] = np.asarray(subject.mask.resize((MASK_GRID, MASK_GRID), Image.Resampling.BOX)) / 255
    cover = masks.reshape(-1, GRID, 3, GRID, 3).mean(axis=(2, 4)).reshape(MOST_SUBJECTS, -1)
    row = {"boxes": boxes, "probabilities": probabilities, "labels": labels, "outlined": outlined, "cover": cover}
    return {name: torch.tensor(value).half() for name, value in (row | {"mask": masks.max(axis=0)}).items()}


def rows_path(work: Path, picture: Path) -> Path:
    return work / "rows" / f"{picture.name}.safetensors"


def read_rows(work: Path, held_out: bool) -> dict[str, Rows]:
    """By the picture's name."""
    paths = sorted(work.glob("rows/*.safetensors"))
    return {path.stem: load_file(path) for path in paths if is_held_out(path.stem) == held_out}


def main(data: Path, work: Path, fonts: Path) -> None:
    pictures = training_pictures(data, work)
    maker = RowMaker(pictures, work, fonts)
    (work / "rows").mkdir(exist_ok=True)
    for path in tqdm([path for path in pictures if path.name in maker.choices], mininterval=30):
        maker.save(path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
