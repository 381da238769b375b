"""Times an engine on a device, and compares its crops with the CPU's. The pictures are the starter library's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import torch
from PIL import ImageOps

from ..constraints.value import Constraints
from ..engines import Engine, load_engine
from ..errors import CropperError
from ..geometry import Edges, edges_of, iou
from ..imaging.pixels import as_pixels
from ..library.folder import open_library

SIDE = 1024
LEAST_AGREEMENT = 0.98
"""The mean IoU with the CPU's crops. Half precision may move a near tie."""

_FORMAT = Constraints.parse("9:16")
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class DeviceReport:
    pictures_a_second: float
    agreement: float | None
    """The mean IoU with the CPU's crops. None on the CPU itself."""
    peak_bytes: int | None
    """On a CUDA device, with the pictures."""


def check_device(engine_name: str, device: torch.device, count: int | None = None) -> DeviceReport:
    """`count` takes only the first pictures. They are on the device before the clock starts."""
    pictures, engine = _pictures(count), load_engine(engine_name, device=device)
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    on_device = [picture.to(device) for picture in pictures]
    # The first batch pays for choosing kernels.
    _boxes(engine, on_device[: engine.scorer.batch_size])
    start = perf_counter()
    boxes = _boxes(engine, on_device)
    rate = len(pictures) / (perf_counter() - start)
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None
    if device == _CPU:
        return DeviceReport(rate, None, peak)
    expected = _boxes(load_engine(engine_name, device=_CPU), pictures)
    return DeviceReport(rate, float(np.mean(iou(boxes, expected))), peak)


def _pictures(count: int | None) -> list[torch.Tensor]:
    library = open_library()
    return [as_pixels(ImageOps.fit(library.thumbnail(each), (SIDE, SIDE))) for each in list(library)[:count]]


def _boxes(engine: Engine, pictures: Sequence[torch.Tensor]) -> Edges:
    boxes = []
    for _, image in engine.analyse_each(enumerate(pictures), lambda at, image: [_FORMAT]):
        if isinstance(image, CropperError):
            raise image
        boxes.append(image.crop([_FORMAT])[0][0].box)
    return edges_of(boxes)
