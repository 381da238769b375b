"""What the commands that go through many images share: progress, failures and the VLM's bill."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from ..concurrency import Result, in_flight
from ..errors import CropperError, InputError, ReplyError, RequestError, VLMError
from ..files import find_images
from ..vlm.client import VLM

ONE_IMAGE_ERRORS = (InputError, RequestError)

_MOST_REJECTIONS_IN_A_ROW = 3


class Batch:
    def __init__(self, paths: list[Path], skip: list[Path | None]) -> None:
        self.names = find_images(paths, filter(None, skip))
        if not self.names:
            raise InputError(f"There are no images in {', '.join(map(str, paths))}.")
        self._failed: set[Path] = set()
        self._rejected: set[Path] = set()

    def each(self, work: Callable[[Path], Result], count: int, vlm: VLM | None) -> Iterator[tuple[Path, Result]]:
        """The results in order. An image can fail alone, but a VLM that can't be used at all ends the run."""

        def attempt(path: Path) -> Result | CropperError:
            try:
                return work(path)
            except ONE_IMAGE_ERRORS as error:
                return error

        in_a_row = 0
        try:
            with closing(in_flight(attempt, self.names, count)) as results:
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


def say(message: str) -> None:
    tqdm.write(f"cropper: {message}", file=sys.stderr)


def say_usage(vlm: VLM | None) -> None:
    if vlm and vlm.usage:
        say(str(vlm.usage))
