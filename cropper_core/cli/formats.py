"""`cropper formats`"""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..engines import AnalysedImage
from ..imaging.masks import decoded_mask
from ..imaging.saving import save_changed, save_image
from ..imaging.views import View
from ..jobs.formats.fitting import Formatted, fit_formats
from ..jobs.formats.lists import DEFAULT_FORMATS, parse_formats
from ..support.text_files import read_text
from .batch import Batch, engine_of, out_folder, say


def run(options: Namespace) -> int:
    formats = parse_formats([*map(read_text, options.list), *options.formats] or DEFAULT_FORMATS)
    out, mask = out_folder(options), decoded_mask(options.mask)
    batch = Batch(options.paths, [out, options.mask], tags=[each.name for each in formats])
    engine = engine_of(options)

    def fit(path: Path, image: AnalysedImage) -> list[Formatted]:
        return fit_formats(image, formats, mask, options.extend)

    def save_all(path: Path, view: View, fitted: list[Formatted]) -> list[tuple[Formatted, list[Path]]]:
        if out is None:
            return [(each, []) for each in fitted]
        picture = view.original(path)
        return [(each, _save(each, picture, path, out / batch.names[path], options.eight_bit)) for each in fitted]

    for path, results in batch.staged(engine, fit, save_all):
        for each, saved in results:
            for note in each.crop.notes:
                say(f"{path}, {each.name}: {note}")
            tqdm.write(json.dumps(_record(path, each)) if options.json else "\n".join(map(str, saved)))
    return batch.status()


def _save(formatted: Formatted, picture: Any, source: Path, like: Path, eight_bit: bool) -> list[Path]:
    target = like.with_stem(f"{like.stem}_{formatted.name}")
    saved = save_changed(picture, source, formatted.apply, target, eight_bit=eight_bit)
    if not formatted.extended:
        return [saved]
    mask = Image.fromarray(formatted.mask).convert("L")
    return [saved, save_image(mask, saved.with_name(f"{saved.stem}_mask.png"), "PNG")]


def _record(path: Path, formatted: Formatted) -> dict[str, Any]:
    boxes = {"crop": formatted.crop.box, "placement": formatted.placement, "title": formatted.title}
    record = {"image": str(path), "name": formatted.name, "size": formatted.format.size}
    return record | {name: box and box._asdict() for name, box in boxes.items()} | {"notes": formatted.crop.notes}
