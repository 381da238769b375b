"""Finds the test pictures and their labels. A set that the folder lacks gives none."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...geometry import Edges, areas_of, frame, placed, sides_of
from ...imaging.finding import find_images
from ..cases import unseen_boxes
from ..datasets import Sample, image_size, read_dataset

_LABELS = Path(__file__).with_name("labels.json")
_COCO_LABELS = "coco/annotations/instances_val2017.json"
_PERSON = "person"
_SUBJECT_KINDS = (_PERSON, "animal", "vehicle")
# A dominant instance covers this share of the picture, and this many times the next one.
_DOMINANT_SHARE, _DOMINANT_LEAD = 0.05, 1.5
_TALL_SHARE = 0.25
_LOOSE_SHARE = 0.5
_PORTRAIT_PIXELS = 40


class _Instance(NamedTuple):
    kind: str
    box: Edges
    area: float


@dataclass(frozen=True)
class Sources:
    data: Path
    labels: Path = _LABELS
    """Boxes are in percent of the picture, so that they suit a copy of any size."""

    def animals_and_vehicles(self) -> dict[Path, Edges]:
        of_coco = {path: each.box for path, each in self._dominant().items() if each.kind != _PERSON}
        return self._boxes("animals and vehicles") | of_coco

    def main_people(self) -> dict[Path, Edges]:
        of_coco = {path: each.box for path, each in self._dominant().items() if each.kind == _PERSON}
        return self._unseen("people.json") | of_coco

    def tall_people(self) -> dict[Path, Edges]:
        """A row for each of a COCO picture's people who stand over a quarter of its height."""
        groups = {}
        for path, instances in self._coco.items():
            least = _TALL_SHARE * image_size(path)[1]
            if tall := [box for kind, box, _ in instances if kind == _PERSON and box[3] - box[1] > least]:
                groups[path] = np.array(tall)
        return groups

    def heads(self) -> dict[Path, Edges]:
        return self._unseen("heads.json")

    def portraits(self) -> dict[Path, Edges]:
        """The heads that are large enough, less statues, posters and faces lost in the dark."""
        unfit = self._paths("not portraits")
        heads = self.heads().items()
        return {path: head for path, head in heads if sides_of(head).max() >= _PORTRAIT_PIXELS and path not in unfit}

    def plain_objects(self) -> dict[Path, Edges]:
        return self._boxes("objects on a plain ground")

    def designs(self) -> list[Path]:
        folders = [self.data / name for name in ("designs", "generated") if (self.data / name).is_dir()]
        with_bars = self._paths("designs with bars")
        return [path for folder in folders for path in find_images([folder]) if path not in with_bars]

    def loose_snapshots(self) -> list[Path]:
        return [x.path for x in self._samples("fcdb") if areas_of(x.boxes[0]) < _LOOSE_SHARE * np.prod(x.size)]

    def photos(self) -> list[Path]:
        return [sample.path for name in ("flms", "gaicd") for sample in self._samples(name)]

    def borderless(self) -> list[Path]:
        """Those that look most like a border come first."""
        return list(dict.fromkeys([*self._paths("dark or plain edges"), *self._paths("animals and vehicles")]))

    def scenery(self) -> list[Path]:
        return self._paths("scenery")

    @cached_property
    def _labels(self) -> dict[str, Any]:
        return json.loads(self.labels.read_bytes())

    def _paths(self, group: str) -> list[Path]:
        return [self.data / name for name in self._labels[group] if (self.data / name).is_file()]

    def _boxes(self, group: str) -> dict[Path, Edges]:
        percents = {self.data / name: np.array(box) for name, box in self._labels[group].items()}
        return {path: percents[path] / 100 * frame(image_size(path)) for path in self._paths(group)}

    def _samples(self, name: str) -> list[Sample]:
        return read_dataset(name, self.data / name) if (self.data / name).is_dir() else []

    def _unseen(self, name: str) -> dict[Path, Edges]:
        return unseen_boxes(self.data, name) if (self.data / name).is_file() else {}

    def _dominant(self) -> dict[Path, _Instance]:
        found, unfit = {}, self._paths("no main subject")
        for path, instances in self._coco.items():
            first, *others = sorted(instances, key=lambda each: -each.area)
            leads = all(first.area >= _DOMINANT_LEAD * other.area for other in others)
            if leads and first.area >= _DOMINANT_SHARE * np.prod(image_size(path)) and path not in unfit:
                found[path] = first
        return found

    @cached_property
    def _coco(self) -> dict[Path, list[_Instance]]:
        file = self.data / _COCO_LABELS
        try:
            return _read_coco(file, self.data / "coco/val2017") if file.is_file() else {}
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"Can't read COCO's instances from {file}: {error}") from error


def _read_coco(file: Path, folder: Path) -> dict[Path, list[_Instance]]:
    """Each picture's people, animals and vehicles, less crowds."""
    labels = json.loads(file.read_bytes())
    kinds = {each["id"]: each["supercategory"] for each in labels["categories"]}
    paths = {each["id"]: folder / each["file_name"] for each in labels["images"]}
    instances = defaultdict(list)
    for each in labels["annotations"]:
        kind, path = kinds[each["category_id"]], paths[each["image_id"]]
        if kind in _SUBJECT_KINDS and not each["iscrowd"] and path.is_file():
            instances[path].append(_Instance(kind, placed(*np.reshape(each["bbox"], (2, 2))), each["area"]))
    return dict(instances)
