"""What the commands that go through many images share: progress, failures and the VLM's bill."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..concurrency import Item, Result, in_flight, overlapped
from ..engines import Engine
from ..errors import CropperError, InputError, ReplyError, RequestError, VLMError
from ..files import FORMATS, find_images
from ..viewing import View, viewed
from ..vlm.client import VLM

ONE_IMAGE_ERRORS = (InputError, RequestError)

_MOST_REJECTIONS_IN_A_ROW = 3


class Batch:
    def __init__(self, paths: list[Path], skip: list[Path | None], kinds: Container[str] = FORMATS) -> None:
        self.names = find_images(paths, filter(None, skip), kinds)
        if not self.names:
            raise InputError(
                f"There are no {'images' if kinds is FORMATS else 'videos'} in {', '.join(map(str, paths))}."
            )
        self._failed: set[Path] = set()
        self._rejected: set[Path] = set()

    def each(
        self, work: Callable[[Path], Result], count: int = 0, vlm: VLM | None = None
    ) -> Iterator[tuple[Path, Result]]:
        """The results in order. An image can fail alone, but a VLM that can't be used at all ends the run."""
        return self._reported(in_flight(_guarded(work), self.names, count), vlm)

    def staged(
        self, engine: Engine, think: Callable[[View], Item], save: Callable[[Path, View, Item], Result]
    ) -> Iterator[tuple[Path, Result]]:
        """As `each`. A keyless model's work overlaps with decoding and saving, and a VLM's calls with one another."""
        stages: list[Callable[[Any], Any]] = [
            lambda path: (path, viewed(path, engine.view_side)),
            lambda seen: (*seen, think(seen[1])),
            lambda found: save(*found),
        ]
        if engine.in_flight:
            return self.each(lambda path: stages[2](stages[1](stages[0](path))), engine.in_flight, engine.vlm)
        first, second, third = map(_guarded, stages)
        return self._reported(overlapped(first, second, third, self.names), None)

    def _reported(self, outcomes: Generator[Any, None, None], vlm: VLM | None) -> Iterator[tuple[Path, Any]]:
        in_a_row = 0
        try:
            with closing(outcomes) as results:
                progress = tqdm(results, total=len(self.names), unit="image", disable=len(self.names) == 1)
                for result, path in zip(progress, self.names, strict=True):
                    if isinstance(result, CropperError):
                        self.fail(path, result)
                    else:
                        yield path, result
                    in_a_row = in_a_row + 1 if path in self._rejected else 0
                    if in_a_row == _MOST_REJECTIONS_IN_A_ROW:
                        raise VLMError(f"The VLM rejected or timed out on {in_a_row} images in a row, so the run ends.")
        finally:
            say_usage(vlm)

    def fail(self, path: Path, error: CropperError) -> None:
        self._failed.add(path)
        if isinstance(error, RequestError) and not isinstance(error, ReplyError):
            self._rejected.add(path)
        say(str(error) if str(path) in str(error) else f"{path}: {error}")

    def status(self) -> int:
        if self._failed and len(self.names) > 1:
            say(f"{len(self._failed)} of {len(self.names)} images failed.")
        return 1 if self._failed else 0


def _guarded(stage: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One image's error becomes its result, and passes through any later stages."""

    def attempt(given: Any) -> Any:
        try:
            return given if isinstance(given, CropperError) else stage(given)
        except ONE_IMAGE_ERRORS as error:
            # Its traceback would hold on to the picture.
            return error.with_traceback(None)

    return attempt


def out_folder(options: Namespace, default: str) -> Path | None:
    """With --json, nothing is saved unless --out says where."""
    return options.out or (None if options.json else Path(default))


def say(message: str) -> None:
    tqdm.write(f"cropper: {message}", file=sys.stderr)


def say_usage(vlm: VLM | None) -> None:
    if vlm and vlm.usage:
        say(str(vlm.usage))
