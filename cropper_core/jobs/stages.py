"""Takes many pictures through reading, analysis, cropping and saving, with the stages overlapping."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from ..engines import AnalysedImage, Engine, Plan
from ..errors import CropperError, InputError, RequestError
from ..imaging.views import View
from ..support.threads import THREADS, Item, Result, checkpoint, in_flight

ONE_IMAGE_ERRORS = (InputError, RequestError)
"""The others would fail every picture, and end the run."""

Found = TypeVar("Found")


def run_stages(
    engine: Engine,
    items: Iterable[Item],
    read: Callable[[Item], View],
    crop: Callable[[Item, AnalysedImage], Found],
    save: Callable[[Item, View, Found], Result],
    plan: Plan[Item],
    poll: Callable[[], None] = checkpoint,
) -> Generator[tuple[Item, Result | CropperError], None, None]:
    """Each item with its result or its own error, in order.

    The model works in batches on this thread, while others read and save. A VLM's calls overlap too.
    """

    def read_one(item: Item) -> tuple[Item, View | CropperError]:
        return item, attempt(partial(read, item))

    def crop_one(item: Item, image: AnalysedImage) -> tuple[View, Found]:
        return image.view, crop(item, image)

    def save_one(item: Item, cropped: tuple[View, Found]) -> Result:
        return save(item, *cropped)

    def crop_and_save(item: Item, image: AnalysedImage) -> Result:
        return save_one(item, crop_one(item, image))

    with closing(in_flight(read_one, items, THREADS, poll)) as views:
        analysed = engine.analyse_each(views, plan)
        if engine.in_flight:
            # A separate stage for saving would read ahead, and pay for calls after the caller has given up.
            yield from in_flight(partial(_next_stage, crop_and_save), analysed, engine.in_flight, poll)
            return
        with closing(in_flight(partial(_next_stage, crop_one), analysed, 0, poll)) as cropped:
            yield from in_flight(partial(_next_stage, save_one), cropped, THREADS, poll)


def attempt(work: Callable[[], Result]) -> Result | CropperError:
    """One image's error becomes its result."""
    try:
        return work()
    except ONE_IMAGE_ERRORS as error:
        # Its traceback would hold on to the picture.
        return error.with_traceback(None)


def _next_stage(stage: Callable[[Item, Any], Result], so_far: tuple[Item, Any]) -> tuple[Item, Result | CropperError]:
    item, outcome = so_far
    return item, outcome if isinstance(outcome, CropperError) else attempt(partial(stage, item, outcome))
