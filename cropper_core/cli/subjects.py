"""`cropper subjects`"""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from ..engines import AnalysedImage
from ..imaging.saving import save_image
from ..imaging.views import View
from ..subjects.phrases import read_words
from ..subjects.subject import Subject
from .batch import Batch, engine_of

_TAG = "subject"


def run(options: Namespace) -> int:
    words = read_words(options.subject)
    batch = Batch(options.paths, [options.out], tags=[_TAG], quiet=options.quiet)

    def find(path: Path, image: AnalysedImage) -> list[Subject]:
        return image.locator.find(words)

    def save_masks(path: Path, view: View, subjects: list[Subject]) -> list[Subject]:
        for number, subject in enumerate(subjects if options.out else (), start=1):
            target = (options.out / batch.names[path]).with_name(f"{path.stem}_{_TAG}_{number}.png")
            save_image(Image.fromarray(subject.mask), target, "PNG")
        return subjects

    for path, subjects in batch.staged(engine_of(options), find, save_masks, options.drafts):
        found = [{**each.box._asdict(), "label": each.label, "score": round(each.score, 3)} for each in subjects]
        tqdm.write(json.dumps({"image": str(path), "subjects": found}))
    return batch.status()
