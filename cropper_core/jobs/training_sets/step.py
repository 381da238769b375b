"""The batch step, which is the same on one machine and under Ray: decode, choose and save, all at once."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from math import ceil
from pathlib import Path

from PIL import Image

from ...constraints.value import Constraints
from ...engines import AnalysedImage, Engine
from ...errors import CropperError, SubjectNotFound
from ...geometry import Box
from ...imaging.drafts import VIEW_SIDE, drafted
from ...imaging.finding import require_usual_format
from ...imaging.reading import reading
from ...imaging.saving import save_bytes, writing
from ...imaging.views import View, view_of_draft
from ...results import Crop
from ...search.judging import judged
from ...subjects.detections import SceneDetections
from ...support.threads import checkpoint
from ..cutting import LEAST_RESIZE, most_reduction
from ..stages import run_stages
from .blur import is_blurred
from .buckets import Buckets
from .captions import read_captions
from .choosing import Choices, Chooser
from .duplicates import fingerprint_of, look_alike
from .edits import is_edited, offer
from .encoding import cut_picture, encoded_mask, encoded_picture, suffix_for
from .manifest import DELETED, MISSING, Record, digest_of
from .options import BLURRED, SMALL, ContentOptions


@dataclass(frozen=True)
class Job:
    source: str
    stamp: str
    stem: str
    """What its outputs' names start with."""
    masks: dict[str, str]
    earlier: list[Record]
    digests: list[str]
    """Of the files that were made from it. Only those may be replaced."""

    def to_line(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_line(cls, line: str) -> Job:
        fields = json.loads(line)
        return cls(**fields | {"earlier": [Record(**each) for each in fields["earlier"]]})


@dataclass(frozen=True)
class Step:
    source: Path
    out: Path
    buckets: Buckets
    content: ContentOptions

    def run(
        self, engine: Engine, jobs: Iterable[Job], poll: Callable[[], None] = checkpoint
    ) -> Generator[list[Record], None, None]:
        """Each job's records, in order."""
        with closing(run_stages(engine, jobs, self._read, self._choose, self._save, self._plan, poll)) as outcomes:
            for job, outcome in outcomes:
                yield self._failed(job, outcome) if isinstance(outcome, CropperError) else outcome

    def _read(self, job: Job) -> View:
        path = self.source / job.source
        require_usual_format(path)
        # Large enough to cut an ordinary crop from, so that it is decoded once.
        side = max(VIEW_SIDE, ceil(LEAST_RESIZE * self.buckets.pixels**0.5))
        return view_of_draft(drafted(path, side), path)

    def _plan(self, job: Job, image: AnalysedImage) -> list[Constraints]:
        return [] if self.content.shots or self.content.subject else Chooser(image, self.buckets, self.content).formats

    def _choose(self, job: Job, image: AnalysedImage) -> tuple[Choices, SceneDetections]:
        return Chooser(image, self.buckets, self.content).choose(), image.analysis.detections

    def _save(self, job: Job, view: View, chosen: tuple[Choices, SceneDetections]) -> list[Record]:
        path, (choices, scene) = self.source / job.source, chosen
        with reading(path):
            content = path.read_bytes()
        common = Record(
            job.source,
            job.stamp,
            shots=list(filter(None, choices)),
            source_size=list(view.size),
            source_bytes=len(content),
            source_digest=digest_of(content),
            fingerprint=fingerprint_of(view.pixels),
        )
        return [self._save_crop(job, replace(common, shot=shot), view, crop, scene) for shot, crop in choices.items()]

    def _save_crop(self, job: Job, record: Record, view: View, crop: Crop, scene: SceneDetections) -> Record:
        path = self.source / job.source
        earlier = next((each for each in job.earlier if each.shot == record.shot), Record(job.source, ""))
        if earlier.left_out == DELETED and _is_same_picture(earlier, record):
            return replace(record, output=earlier.output, left_out=DELETED)
        edited = earlier.output is not None and is_edited(self.out / earlier.output, job.digests)
        if edited or _has_same_pixels(earlier, record):
            crop = _as_before(crop, earlier, scene)
        draft = view.reduced_within(most_reduction(crop))
        picture, cut, captions = draft.picture, cut_picture(draft, path, crop), read_captions(path)
        masks = {ending: encoded_mask(self.source / name, crop) for ending, name in job.masks.items()}
        output = self.out / (output_stem(job.stem, record.shot) + suffix_for(picture, path))
        with writing(output):
            content = encoded_picture(cut, picture, path)
        if earlier.output and (edited or Path(earlier.output).suffix == output.suffix):
            output = self.out / earlier.output
        else:
            output = save_bytes(content, output)
        files = {output: content}
        files |= {output.with_name(pattern.format(output)): text for pattern, text in captions.contents.items()}
        files |= {output.with_name(f"{output.stem}{ending}.png"): mask for ending, mask in masks.items()}
        written = {file: digest_of(data) for file, data in files.items() if offer(file, data, job.digests)}
        return replace(
            record,
            output=self._name(output),
            bucket=list(cut.size),
            box=list(crop.box),
            doubt=round(crop.doubt, 4),
            notes=[*crop.notes, *captions.notes],
            written={self._name(file): digest for file, digest in written.items()},
            left_alone=[self._name(file) for file in files if file not in written],
            flags=self._flags(cut, crop),
        )

    def _flags(self, cut: Image.Image, crop: Crop) -> list[str]:
        enlarged = crop.box.width < cut.width
        # Enlarging blurs, and that is said by the other flag.
        blurred = is_blurred(cut.resize(crop.box[2:], Image.Resampling.LANCZOS) if enlarged else cut)
        small = enlarged or not self.buckets.holds(cut.size)
        return [BLURRED] * blurred + [SMALL] * small

    def _name(self, file: Path) -> str:
        return file.relative_to(self.out).as_posix()

    def _failed(self, job: Job, error: CropperError) -> list[Record]:
        if isinstance(error, SubjectNotFound) and self.content.if_missing == "skip":
            return [Record(job.source, job.stamp, notes=[str(error)], left_out=MISSING)]
        # The manifest travels with the set, so it doesn't say where the source folder is.
        message = str(error)
        for name in (job.source, *job.masks.values()):
            message = message.replace(str(self.source / name), name)
        made = [replace(record, error=message) for record in job.earlier if record.output]
        return made or [Record(job.source, job.stamp, message)]


def output_stem(stem: str, shot: str | None) -> str:
    return f"{stem}_{shot}" if shot else stem


def _is_same_picture(earlier: Record, now: Record) -> bool:
    return not (earlier.fingerprint and now.fingerprint) or look_alike(earlier.fingerprint, now.fingerprint)


def _has_same_pixels(earlier: Record, now: Record) -> bool:
    return earlier.stamp == now.stamp or earlier.source_digest == now.source_digest


def _as_before(crop: Crop, earlier: Record, scene: SceneDetections) -> Crop:
    """A crop that the user has seen stays put, and its masks go by it."""
    if not (earlier.box and earlier.bucket) or earlier.source_size not in (None, list(crop.source_size)):
        return crop
    box, (width, height) = Box(*earlier.box), earlier.bucket
    if box.x + box.width > crop.source_size[0] or box.y + box.height > crop.source_size[1]:
        return crop
    if (box, (width, height)) == (crop.box, crop.output_size):
        return crop
    return judged(Crop(box, crop.score, crop.source_size, (width, height)), scene, Constraints(size=(width, height)))
