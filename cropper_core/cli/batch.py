"""What the commands that go through many images share: progress, failures and the VLM's bill."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ..engines import AnalysedImage, Engine, Plan, load_engine
from ..errors import CropperError, InputError, ReplyError, RequestError, VLMError
from ..imaging.drafts import VIEW_SIDE, Draft, drafted
from ..imaging.finding import ALL_PICTURES, earlier_outputs, find_images, require_usual_format
from ..imaging.views import View, view_of_draft
from ..jobs.stages import Found, attempt, run_stages
from ..method.options import EngineKeywords
from ..search.options import EngineOptions
from ..support.options import share_of
from ..support.threads import Result, in_flight
from ..vlm.client import VLM

_MOST_REJECTIONS_IN_A_ROW = 3


class Batch:
    def __init__(
        self,
        paths: list[Path],
        skip: list[Path | None],
        kinds: Container[str] = ALL_PICTURES,
        tags: Iterable[str] = (),
        *,
        quiet: bool = False,
        doubts: bool = False,
    ) -> None:
        """`skip` is the output folder, and then any masks. `tags` are what the command adds to its files' names.

        `doubts` says whether the command tells doubtful results from others.
        """
        self._quiet, self._doubts = quiet, doubts
        self.names = find_images(paths, filter(None, skip), kinds)
        if not self.names:
            noun, where = "images" if kinds is ALL_PICTURES else "videos", ", ".join(map(str, paths))
            raise InputError(f"There are no {noun} in {where}. Name the files, or a folder that holds some.")
        if out := skip[0]:
            self._leave_out(earlier_outputs(self.names, out, tags))
        self._count = len(self.names)
        self.failed: dict[Path, str] = {}
        self.skipped: dict[Path, str] = {}
        self.doubtful: set[Path] = set()
        self._rejected: set[Path] = set()
        self._fail_other_formats(named=set(paths))

    def _leave_out(self, outputs: list[Path]) -> None:
        for path in outputs:
            del self.names[path]
        if outputs:
            self.note(
                f"Left out as earlier output: {len(outputs)}, such as {outputs[0]}. "
                "To have those done too, give another --out."
            )

    def _fail_other_formats(self, named: set[Path]) -> None:
        """A file that was named is tried whatever its format."""
        for path in [path for path in self.names if path not in named]:
            try:
                require_usual_format(path)
            except InputError as error:
                self.fail(path, error)
                del self.names[path]

    def each(
        self, work: Callable[[Path], Result], count: int = 0, vlm: VLM | None = None
    ) -> Iterator[tuple[Path, Result]]:
        """The results in order. An image can fail alone, but a VLM that can't be used at all ends the run."""
        outcomes = in_flight(lambda path: (path, attempt(partial(work, path))), self.names, count)
        return self._reported(outcomes, vlm)

    def staged(
        self,
        engine: Engine,
        crop: Callable[[Path, AnalysedImage], Found],
        save: Callable[[Path, View, Found], Result],
        drafts: dict[Path, Draft],
        plan: Plan[Path] = lambda path, image: (),
    ) -> Iterator[tuple[Path, Result]]:
        """As `each`, with decoding, the model's work and saving overlapped. It uses up `drafts`, decoded earlier."""
        for path in [path for path in drafts if path not in self.names or engine.view_side != VIEW_SIDE]:
            del drafts[path]

        def read(path: Path) -> View:
            draft = drafts.pop(path) if path in drafts else drafted(path, engine.view_side)
            return view_of_draft(draft, path, engine.view_side)

        return self._reported(run_stages(engine, self.names, read, crop, save, plan), engine.vlm)

    def _reported(
        self, outcomes: Generator[tuple[Path, Result | CropperError], None, None], vlm: VLM | None
    ) -> Iterator[tuple[Path, Result]]:
        in_a_row = 0
        try:
            # With None, there is a bar only on a terminal.
            hidden = self._quiet or len(self.names) <= 1 or None
            with closing(outcomes), tqdm(outcomes, total=len(self.names), unit="image", disable=hidden) as progress:
                for path, result in progress:
                    if isinstance(result, CropperError):
                        self.fail(path, result)
                    else:
                        yield path, result
                    in_a_row = in_a_row + 1 if path in self._rejected else 0
                    if in_a_row == _MOST_REJECTIONS_IN_A_ROW:
                        raise VLMError(
                            f"The VLM rejected or timed out on {in_a_row} images in a row, so the run ends. "
                            "`cropper doctor` with the same --vlm checks it."
                        )
        finally:
            say_usage(vlm)

    def fail(self, path: Path, error: CropperError) -> None:
        self.failed[path] = f"{self.failed.get(path, '')} {error}".lstrip()
        if isinstance(error, RequestError) and not isinstance(error, ReplyError):
            self._rejected.add(path)
        say(str(error) if str(path) in str(error) else f"{path}: {error}")

    def note(self, message: str) -> None:
        if not self._quiet:
            say(message)

    def show(self, result: object) -> None:
        """A line of standard output that isn't JSON, such as a saved file's name."""
        if not self._quiet:
            tqdm.write(str(result))

    @property
    def summary(self) -> str:
        """Each picture is done, failed or skipped. The doubtful are among the done."""
        skipped = len(self.skipped.keys() - self.failed.keys())
        counts = [f"{self._count - len(self.failed) - skipped} done"]
        if self._doubts:
            counts.append(f"{len(self.doubtful - self.failed.keys())} doubtful")
        counts.append(f"{len(self.failed)} failed")
        if skipped:
            counts.append(f"{skipped} skipped")
        return ", ".join(counts)

    def status(self, advice: str = "") -> int:
        """Ends the run with its summary."""
        tell = say if self.failed else self.note
        tell(f"{self.summary}. {advice}".rstrip())
        return 1 if self.failed else 0


def out_folder(options: Namespace) -> Path | None:
    """With --json, nothing is saved unless --out says where."""
    return options.out or (None if options.json else options.usual_out)


def engine_of(options: Namespace) -> Engine:
    return load_engine(options.engine or EngineOptions.engine, **share_of(vars(options), EngineKeywords))


def say(message: str) -> None:
    tqdm.write(f"cropper: {message}", file=sys.stderr)


def say_usage(vlm: VLM | None) -> None:
    if vlm and vlm.usage:
        say(str(vlm.usage))
