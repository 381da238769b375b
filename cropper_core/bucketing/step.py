"""The batch step, which is the same on one machine and under Ray: decode, choose and save, all at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..concurrency import checkpoint, overlapped
from ..cutting import apply_crop
from ..engines import KeylessEngine
from ..errors import InputError
from ..files import save_changed, writing
from ..images import reading, upright
from ..imaging.finding import require_usual_format
from ..storage import write_whole
from ..viewing import View, view_of_decoded
from .buckets import Buckets, Choice
from .manifest import Record, digest_of

CAPTION_SUFFIXES = (".txt", ".caption", ".tags", ".json")

Decoded = tuple[Record, View | None]
Chosen = tuple[Record, View | None, Choice | None]


def captions_of(picture: Path) -> dict[Path, str]:
    """Each caption file, and its name as a pattern: a.txt and a.jpg.txt both go with a.jpg."""
    endings = [case for suffix in CAPTION_SUFFIXES for case in (suffix, suffix.upper())]
    found: dict[str, tuple[Path, str]] = {}
    for pattern in (start + ending for start in ("{0.stem}", "{0.name}") for ending in endings):
        if os.path.isfile(path := picture.with_name(pattern.format(picture))):
            found.setdefault(pattern.lower(), (path, pattern))
    return dict(found.values())


@dataclass(frozen=True)
class Step:
    source: Path
    out: Path
    buckets: Buckets
    eight_bit: bool = False

    def run(
        self, engine: KeylessEngine, jobs: Iterable[Record], poll: Callable[[], None] = checkpoint
    ) -> Generator[Record, None, None]:
        """Each job with its outcome, in order."""
        return overlapped(self.decode, partial(self.choose, engine), self.save, jobs, poll)

    def decode(self, job: Record) -> Decoded:
        path = self.source / job.source
        try:
            require_usual_format(path)
            return job, view_of_decoded(upright(path), path)
        except InputError as error:
            return self._failed(job, error), None

    def choose(self, engine: KeylessEngine, decoded: Decoded) -> Chosen:
        job, view = decoded
        try:
            return job, view, self.buckets.choose(engine, engine.look(view)) if view else None
        except InputError as error:
            return self._failed(job, error), None, None

    def save(self, chosen: Chosen) -> Record:
        """A job that comes with an output has had its picture edited in the set, and gets only its captions."""
        job, view, choice = chosen
        if not (view and view.picture and choice):
            return job
        crop, path, edited = choice.crop, self.source / job.source, []
        try:
            with reading(path):
                captions = {pattern: caption.read_bytes() for caption, pattern in captions_of(path).items()}
            if job.output:
                saved, written = self.out / job.output, []
                edited.append(job.output)
            else:
                cut = partial(apply_crop, crop=crop)
                saved = save_changed(view.picture, path, cut, self.out / job.source, eight_bit=self.eight_bit)
                written = [saved]
            for pattern, text in captions.items():
                with writing(target := saved.with_name(pattern.format(saved))):
                    if not target.exists():
                        write_whole(target, text)
                    if target.read_bytes() == text:
                        written.append(target)
                    else:
                        edited.append(self._name(target))
        except InputError as error:
            return self._failed(job, error)
        digests = {self._name(file): digest_of(file) for file in written}
        bucket, doubt = list(crop.output_size or ()), round(choice.doubt, 4)
        made = self._name(saved), bucket, list(crop.box), doubt, list(crop.notes), digests, edited
        return Record(job.source, job.stamp, None, *made)

    def _name(self, file: Path) -> str:
        return file.relative_to(self.out).as_posix()

    def _failed(self, job: Record, error: InputError) -> Record:
        """The manifest travels with the set, so it doesn't say where the source folder is."""
        return Record(job.source, job.stamp, str(error).replace(str(self.source / job.source), job.source))
