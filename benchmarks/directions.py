"""Measures whether a crop does what it is told: by a mask, by words, by a shot, by fill, and with a title.

python -m benchmarks.directions DATA
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cropper_core import Box, Crop, SubjectNotFound
from cropper_core.constraints.value import Constraints
from cropper_core.engines import AnalysedImage, load_engine
from cropper_core.evaluation.metrics import max_overlap
from cropper_core.geometry import Edges, areas_of, centres_of, frame, iou, overlap, placed, sides_of
from cropper_core.jobs.formats.fitting import fit_formats
from cropper_core.jobs.formats.lists import SIDES, parse_formats

from .pictures import Pictures, parser_for, read, show

RATIOS = (None, "1:1", "16:9", "9:16")
FACE_SHARES = {"head": (0.42, 0.75), "shoulders": (0.22, 0.45)}

_EDGE_CLEARANCE = 0.02
_ABSENT_PER_PICTURE = 4


class Face(NamedTuple):
    edges: Edges
    eyes: float
    drawn: bool


def crop_of(image: AnalysedImage, ratio: str | None, **options: Any) -> Crop:
    return image.crop([Constraints.parse(ratio, **options)])[0][0]


def is_about(crop: Crop, subject: Edges) -> bool:
    box = np.array(crop.box.edges)
    place = (centres_of(subject) - box[:2]) / sides_of(box)
    held = overlap(box, subject) >= 0.95 * areas_of(subject)
    return bool(held and (np.abs(place - 0.5) <= 0.3).all() and (sides_of(subject) / sides_of(box)).max() >= 0.25)


def coco(pictures: Pictures) -> Iterator[tuple[Path, list[tuple[str, Edges, float]], list[str]]]:
    """Each picture with its things that are clear of its edges, each with its share of it; and all its names."""
    labels = json.loads((pictures.data / "coco/annotations/instances_val2017.json").read_bytes())
    names = {each["id"]: each["name"] for each in labels["categories"]}
    for image in labels["images"]:
        scale, things = frame((image["width"], image["height"])), []
        own = [each for each in labels["annotations"] if each["image_id"] == image["id"]]
        for each in own:
            box = placed(*np.reshape(each["bbox"], (2, 2)))
            if not each["iscrowd"] and (np.abs(box / scale - 0.5) <= 0.5 - _EDGE_CLEARANCE).all():
                things.append((names[each["category_id"]], box, float(areas_of(box / scale))))
        yield pictures.data / "coco/val2017" / image["file_name"], things, [names[x["category_id"]] for x in own]


def masks(pictures: Pictures, engines: Sequence[str]) -> None:
    about, apart = defaultdict(list), defaultdict(list)
    for engine in engines:
        for path, things, _ in coco(pictures):
            small = [box for _, box, share in things if 0.004 <= share <= 0.06][:3]
            if not small:
                continue
            image = load_engine(engine).analyse(path)
            crops = [[crop_of(image, ratio, mask=Box.from_edges(box)) for ratio in RATIOS] for box in small]
            about[engine].append([100.0 * is_about(x, box) for box, own in zip(small, crops, strict=True) for x in own])
            if len(small) > 1 and not overlap(small[0], small[1]):
                pairs = zip(*([np.array(crop.box.edges) for crop in own] for own in crops[:2]), strict=True)
                apart[engine].append([100.0 * (iou(*pair) < 0.8) for pair in pairs])
    show("A masked object: about it, %", about)
    show("Two objects give two distinct crops, %", apart)


def people(pictures: Pictures, engines: Sequence[str]) -> None:
    overlaps = defaultdict(list)
    for path, person in pictures.boxes("people").items():
        references, box = pictures.samples[path].references, Box.from_edges(person)
        for engine in engines:
            image = load_engine(engine).analyse(path)
            for name, options in {"mask": {"mask": box}, "keep": {"keep": box}, "neither": {}}.items():
                edges = np.array([crop_of(image, None, **options).box.edges])
                overlaps[f"{engine}, {name}"].append([max_overlap(edges, references)])
    show("The main person's box: IoU with people's crops", overlaps, 3)


def words(pictures: Pictures, engines: Sequence[str]) -> None:
    about, invented, random = [], [], np.random.default_rng(0)
    vocabulary = sorted({name for _, _, names in coco(pictures) for name in names})
    for path, things, names in coco(pictures):
        image, counts, own = load_engine(engines[0]).analyse(path), Counter(names), []
        for name, box, share in things:
            if counts[name] == 1 and 0.004 <= share <= 0.25:
                try:
                    own.append(100.0 * is_about(crop_of(image, "1:1", subject=f"the {name}"), box))
                except SubjectNotFound:
                    own.append(0.0)
        about.append(own)
        absent = random.choice([name for name in vocabulary if name not in counts], _ABSENT_PER_PICTURE, replace=False)
        invented.append([100.0 * bool(image.locator.find(f"the {name}")) for name in absent])
    show("A named object: about it, %", {engines[0]: about})
    show("Absent things found, %", {engines[0]: invented})


def faces(pictures: Pictures) -> Iterator[tuple[Image.Image, Face]]:
    """Enlarged twice, so that the least size of a crop doesn't decide the shot."""
    for name, label in json.loads(pictures.faces.read_bytes()).items():
        picture = read(pictures.data / name)
        doubled = picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.BICUBIC)
        yield doubled, Face(2 * np.array(label["face"]), 2 * label["eyes"], label["drawn"])


def holds_face(box: Edges, face: Edges, size: tuple[int, int]) -> bool:
    visible = np.clip(face, 0, frame(size))
    return bool(overlap(box, visible) >= 0.98 * areas_of(visible))


def is_right_shot(crop: Crop, shot: str, face: Face) -> bool:
    box, (least, most) = np.array(crop.frame.edges), FACE_SHARES[shot]
    share, eye_line = sides_of(face.edges)[1] / crop.frame.height, (face.eyes - box[1]) / crop.frame.height
    return holds_face(box, face.edges, crop.source_size) and least <= share <= most and 0.22 <= eye_line <= 0.52


def shots(pictures: Pictures, engines: Sequence[str]) -> None:
    rows: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for picture, face in faces(pictures):
        for engine in engines:
            image, right, unsaid = load_engine(engine).analyse(picture), [], []
            for shot, (_, most) in FACE_SHARES.items():
                try:
                    crop = crop_of(image, "1:1", shot=shot)
                    good, said = is_right_shot(crop, shot, face), bool(crop.notes)
                except SubjectNotFound:
                    good, said = False, True
                unsaid.append(100.0 * (not good and not said))
                # The face must be small enough for the picture to give this shot at all.
                right += [100.0 * good] if sides_of(face.edges)[1] / most <= min(picture.size) else []
            rows[f"Right shots, {'drawn' if face.drawn else 'photos'}, %"][engine].append(right)
            rows["Right shots, all, %"][engine].append(right)
            rows["Wrong shots with no note or error, %"][engine].append(unsaid)
            tight = (np.array(crop_of(image, ratio, tightness=1).box.edges) for ratio in (None, "1:1", "4:5"))
            cut = [100.0 * (not holds_face(box, face.edges, picture.size)) for box in tight]
            rows["tightness=1 cuts the face, %"][engine].append(cut)
    for title, row in sorted(rows.items()):
        show(title, row)


def titles(pictures: Pictures, engines: Sequence[str]) -> None:
    covered = defaultdict(list)
    for picture, face in faces(pictures):
        for engine in engines:
            image, own = load_engine(engine).analyse(picture), []
            for shape in ("360x360", "640x360", "360x640"):
                formats = parse_formats([f"{side} = {shape} title {side}" for side in (*SIDES, "auto")])
                *fixed, chosen = (
                    holds_face(each.format.body_of(np.array(each.crop.box.edges)), face.edges, picture.size)
                    for each in fit_formats(image, formats, Constraints())[0]
                )
                own += [100.0 * (not chosen)] if any(fixed) else []
            covered[engine].append(own)
    show("title auto covers a face where a side is free, %", covered)


def fill(pictures: Pictures, engines: Sequence[str]) -> None:
    """A photo shrunk to a tile is the product, off centre on a plain or shaded ground."""
    close, random = defaultdict(list), np.random.default_rng(0)
    for path in list(pictures.samples)[::12]:
        sides = random.integers(150, 320, 2)
        corner = random.integers(200, 800 - sides)
        shade = np.linspace(0, random.choice([0, 25]), 1000)[:, None, None]
        ground = Image.fromarray(np.broadcast_to(random.uniform(60, 230, 3) + shade, (1000, 1000, 3)).astype(np.uint8))
        ground.paste(read(path).resize(tuple(sides)), tuple(corner))
        for engine in engines:
            image = load_engine(engine).analyse(ground)
            crops = (crop_of(image, ratio, fill=0.85, pad="colour") for ratio in ("1:1", "4:5"))
            close[engine].append([100.0 * (abs((sides / crop.frame[2:]).max() - 0.85) <= 0.05) for crop in crops])
    show("fill within 0.05, %", close)


def main() -> None:
    parts = {part.__name__: part for part in (masks, people, words, shots, titles, fill)}
    parser = parser_for(__doc__, list(parts))
    parser.add_argument("--faces", type=Path, default=Pictures.faces, help="other face labels")
    options = parser.parse_args()
    for name in options.only:
        parts[name](Pictures(options.data, options.split, options.faces), options.engines)


if __name__ == "__main__":
    main()
