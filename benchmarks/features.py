"""Each feature as Python, the command and a workflow would run it, on one image or several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import cropper_core as core

Graph = dict[str, dict[str, Any]]
IMAGE = ["image", 0]


class Feature(NamedTuple):
    python: Callable[[Sequence[Any], Path], object]
    """Given decoded images, and a folder that holds them as files. Its result includes the new pixels."""
    command: Sequence[str]
    node: str
    inputs: dict[str, Any]


def _crops(**options: Any) -> Callable[[Sequence[Any], Path], object]:
    return _each(lambda image: core.apply_crop(image, core.crop(image, "9:16", **options)[0]))


def _each(work: Callable[[Any], object]) -> Callable[[Sequence[Any], Path], object]:
    """The results are kept, as a node's are, since fresh memory takes time."""
    return lambda images, folder: list(map(work, images))


def _reframe(images: Sequence[Any], folder: Path) -> None:
    size = images[0].shape[1::-1]
    for image, box in zip(images, core.reframe(images), strict=True):
        core.apply_crop(image, core.Crop(box, 0, size))


def features(library: Path) -> dict[str, Feature]:
    crop, auto = ["crop", "--ratio", "9:16"], {"image": IMAGE, "ratio": "9:16"}
    return {
        **{
            name: Feature(_crops(engine=name), [*crop, "--engine", name], "CropperAutoCrop", auto | {"engine": name})
            for name in ("best", "fast", "fang")
        },
        "taste": Feature(
            _crops(library=library),
            [*crop, "--library", str(library)],
            "CropperAutoCrop",
            auto | {"library": ["library", 0]},
        ),
        "method": Feature(_crops(vlm="test"), [*crop, "--vlm", "test"], "CropperAutoCrop", auto | {"vlm": ["vlm", 0]}),
        "colour": Feature(
            _each(core.enhance), ["enhance"], "CropperColorEnhance", {"image": IMAGE, "strength": 1, "same_edit": False}
        ),
        "formats": Feature(
            _each(core.format_set),
            ["formats"],
            "CropperFormatSet",
            {"image": IMAGE, "formats": "1:1,4:5,9:16,16:9,1200x630"},
        ),
        "buckets": Feature(
            lambda images, folder: core.bucket_folder(folder, folder.with_name(uuid4().hex)),
            ["buckets"],
            "CropperTrainingSet",
            {"buckets": "sdxl"},
        ),
        "video": Feature(_reframe, ["reframe"], "CropperReframe", {"frames": IMAGE, "ratio": "9:16"}),
    }
