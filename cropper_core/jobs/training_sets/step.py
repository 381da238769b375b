"""The batch step, which is the same on one machine and under Ray: decode, choose and save, all at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...engines import AnalysedImage, Engine
from ...errors import CropperError
from ...imaging.finding import require_usual_format
from ...imaging.reading import reading, upright
from ...imaging.saving import save_changed, writing
from ...imaging.views import View, view_of_decoded
from ...support.storage import write_whole
from ...support.threads import checkpoint
from ..cutting import apply_crop
from ..stages import run_stages
from .buckets import Buckets, Choice
from .manifest import Record, digest_of

CAPTION_SUFFIXES = (".txt", ".caption", ".tags", ".json")


def captions_of(picture: Path) -> dict[Path, str]:
    """Each caption file, and its name as a pattern: a.txt and a.jpg.txt both go with a.jpg."""
    endings = [case for suffix in CAPTION_SUFFIXES for case in (suffix, suffix.upper())]
    found: dict[str, tuple[Path, str]] = {}
    for pattern in (start + ending for start in ("{0.stem}", "{0.name}") for ending in endings):
        path = picture.with_name(pattern.format(picture))
        if os.path.isfile(path):
            found.setdefault(pattern.lower(), (path, pattern))
    return dict(found.values())


def _offer(target: Path, content: bytes) -> bool:
    """Writes a file that isn't there yet, and says whether it now holds `content`."""
    with writing(target):
        if not target.exists():
            write_whole(target, content)
        return target.read_bytes() == content


@dataclass(frozen=True)
class Step:
    source: Path
    out: Path
    buckets: Buckets
    eight_bit: bool = False

    def run(
        self, engine: Engine, jobs: Iterable[Record], poll: Callable[[], None] = checkpoint
    ) -> Generator[Record, None, None]:
        """Each job with its outcome, in order."""
        with closing(run_stages(engine, jobs, self._read, self._choose, self._save, poll)) as outcomes:
            for job, outcome in outcomes:
                yield outcome if isinstance(outcome, Record) else self._failed(job, outcome)

    def _read(self, job: Record) -> View:
        path = self.source / job.source
        require_usual_format(path)
        return view_of_decoded(upright(path), path)

    def _choose(self, job: Record, image: AnalysedImage) -> Choice:
        return self.buckets.choose(image)

    def _save(self, job: Record, view: View, choice: Choice) -> Record:
        """A job that comes with an output has had its picture edited in the set, and gets only its captions."""
        crop, path = choice.crop, self.source / job.source
        with reading(path):
            captions = {pattern: caption.read_bytes() for caption, pattern in captions_of(path).items()}
        if job.output:
            picture = self.out / job.output
        else:
            cut = partial(apply_crop, crop=crop)
            picture = save_changed(view.original(path), path, cut, self.out / job.source, eight_bit=self.eight_bit)
        as_made = {picture: not job.output}
        for pattern, text in captions.items():
            caption = picture.with_name(pattern.format(picture))
            as_made[caption] = _offer(caption, text)
        return Record(
            job.source,
            job.stamp,
            output=self._name(picture),
            bucket=list(crop.output_size or ()),
            box=list(crop.box),
            doubt=round(choice.doubt, 4),
            notes=list(crop.notes),
            written={self._name(file): digest_of(file) for file, ours in as_made.items() if ours},
            left_alone=[self._name(file) for file, ours in as_made.items() if not ours],
        )

    def _name(self, file: Path) -> str:
        return file.relative_to(self.out).as_posix()

    def _failed(self, job: Record, error: CropperError) -> Record:
        """The manifest travels with the set, so it doesn't say where the source folder is."""
        message = str(error).replace(str(self.source / job.source), job.source)
        return Record(job.source, job.stamp, message)
