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
from ..errors import or_raise
from ..geometry import Edges, edges_of, iou
from ..imaging.pixels import as_floats, as_pixels
from ..library.folder import open_library

SIDE = 1024
LEAST_AGREEMENT = 0.98
"""The mean IoU with the CPU's crops. Half precision may move a near tie."""

_FORMAT = Constraints.parse("9:16")
_LEAST_SECONDS = 1
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class DeviceReport:
    pictures_a_second: float
    """With the pictures on the device before the clock starts."""
    from_main_memory: float | None = None
    """The same rate with them where ComfyUI keeps them. None, like the rest, on the CPU itself."""
    agreement: float | None = None
    """The mean IoU with the CPU's crops."""
    peak_bytes: int | None = None
    """On a CUDA device, with the pictures."""


def check_device(engine_name: str, device: torch.device, count: int | None = None) -> DeviceReport:
    """`count` takes only the first pictures."""
    pictures, engine = _pictures(count), load_engine(engine_name, device=device)
    if device == _CPU:
        return DeviceReport(_rate(engine, pictures))
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    on_device = [picture.to(device) for picture in pictures]
    rates = _rate(engine, on_device), _rate(engine, pictures)
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None
    expected = _boxes(load_engine(engine_name, device=_CPU), pictures)
    return DeviceReport(*rates, float(np.mean(iou(_boxes(engine, on_device), expected))), peak)


def _rate(engine: Engine, pictures: Sequence[torch.Tensor]) -> float:
    # The first batch pays for choosing kernels.
    _boxes(engine, pictures[: engine.scorer.batch_size])
    start, done = perf_counter(), 0
    while not done or perf_counter() - start < _LEAST_SECONDS:
        done += len(_boxes(engine, pictures))
    return done / (perf_counter() - start)


def _pictures(count: int | None) -> list[torch.Tensor]:
    """As floats, like ComfyUI's."""
    library = open_library()
    return [as_floats(as_pixels(ImageOps.fit(library.thumbnail(each), (SIDE, SIDE)))) for each in list(library)[:count]]


def _boxes(engine: Engine, pictures: Sequence[torch.Tensor]) -> Edges:
    boxes = []
    for _, image in engine.analyse_each(enumerate(pictures), lambda at, image: [_FORMAT]):
        boxes.append(or_raise(image).crop([_FORMAT])[0][0].box)
    return edges_of(boxes)
