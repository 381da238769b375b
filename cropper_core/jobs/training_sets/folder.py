"""Takes a whole folder through the batch step, leaving out what an earlier run has done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from PIL import Image

from ...engines import Engine, load_engine
from ...errors import InputError
from ...imaging.finding import ALL_PICTURES, find_images
from ...imaging.reading import FilePath
from ...imaging.saving import writing
from ...search.options import EngineOptions
from ...support.models import Device
from ...support.storage import write_whole
from ...support.threads import checkpoint
from ..options import BucketOptions, SaveOptions
from ..review import SHEET, Tile, worst_first, write_sheet
from .buckets import Buckets
from .cluster import run_on_ray
from .manifest import SETTINGS, Record, appending, claim, read_records, withdraw, write_records
from .sheet import tiles_of
from .step import Step, captions_of

# Captions for a whole folder, as Hugging Face's image folders have them.
_SHARED_CAPTIONS = ("metadata.jsonl", "metadata.csv")

Progress = Callable[[int, int], None]
"""Hears of the pictures done and the pictures in all, many times a second. It may raise to cancel."""


@dataclass(frozen=True)
class TrainingSet:
    records: Sequence[Record] = field(repr=False)
    """One for each picture, as in the manifest."""
    resumed: int
    """How many an earlier run had done."""
    worst: Sequence[Tile] = field(repr=False)
    """The crops on the contact sheet."""

    @property
    def tiles(self) -> list[tuple[Image.Image, str]]:
        """The contact sheet's pictures and captions."""
        return [(tile.drawn(), tile.text) for tile in self.worst]

    @property
    def skipped(self) -> list[Record]:
        return [record for record in self.records if record.error]

    @property
    def warnings(self) -> list[str]:
        advice = "differs from what its source gives, and was left alone. Delete it to have it made again."
        edited = [f"{name} {advice}" for record in self.records for name in record.left_alone]
        return [f"Skipped {record.source}. {record.error}" for record in self.skipped] + edited

    def __str__(self) -> str:
        buckets = {tuple(record.bucket) for record in self.records if record.bucket}
        done = len(self.records) - len(self.skipped)
        skipped = len(self.skipped)
        return f"Pictures: {done}, buckets: {len(buckets)}, skipped: {skipped}"


def bucket_folder(
    source: FilePath,
    out: FilePath,
    buckets: str = BucketOptions.buckets,
    *,
    pixels: int | None = None,
    multiple: int | None = None,
    upscale: bool = BucketOptions.upscale,
    eight_bit: bool = SaveOptions.eight_bit,
    engine: str = EngineOptions.engine,
    device: Device | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> TrainingSet:
    """Crops each picture under `source` into the bucket that loses least, and saves it with its captions in `out`.

    `buckets` is "sd15", "sdxl" or "flux"; `pixels` and `multiple` replace its budget and its multiple.
    `eight_bit` saves deeper pictures at 8 bits a channel.
    A rerun resumes. `ray` is the address of a Ray cluster to run on, such as "auto" or "local".
    """
    sizes = Buckets.of(BucketOptions(buckets, upscale, pixels, multiple))
    step = Step(Path(source).absolute(), Path(out).absolute(), sizes, eight_bit)
    return fill(step, engine, partial(load_engine, engine, device=device), ray, progress)


def fill(
    step: Step, engine: str, load: Callable[[], Engine], ray: str | None, progress: Progress | None
) -> TrainingSet:
    source, out = step.source, step.out
    if not source.is_dir():
        raise InputError(f"{source} isn't a folder. Give the folder that holds the pictures.")
    if source.resolve().is_relative_to(out.resolve()):
        raise InputError(f"The output folder can't be, or hold, the source folder {source}. Give a new folder.")
    earlier_sets = [path.parent for path in source.rglob(SETTINGS)]
    pictures = find_images([source], [out, *earlier_sets], ALL_PICTURES)
    jobs = [Record(name.as_posix(), _stamp(path)) for path, name in pictures.items()]
    if not jobs:
        raise InputError(f"There are no images in {source}. Give the folder that holds the pictures.")
    loaded = load()
    claim(out, asdict(step.buckets) | {"engine": engine, "source": sha256(bytes(source.resolve())).hexdigest()[:8]})
    records = read_records(out)
    waiting = [job for job in jobs if not _is_done(records.get(job.source), job, out)]
    for at, job in enumerate(waiting):
        if (earlier := records.get(job.source)) and earlier.stamp != job.stamp:
            withdraw(out, earlier)
            if earlier.output and (out / earlier.output).is_file():
                waiting[at] = replace(earlier, stamp=job.stamp)
    write_records(out, records.values())
    done = resumed = len(jobs) - len(waiting)

    def poll() -> None:
        checkpoint()
        if progress:
            progress(done, len(jobs))

    running = run_on_ray(step, load, waiting, ray) if ray and waiting else step.run(loaded, waiting, poll)
    with closing(running):
        for record in appending(out, running):
            records[record.source], done = record, done + 1
            poll()
    # A picture whose source has gone stays in the set, and so in the manifest, until someone deletes it.
    current = {job.source for job in jobs}
    final = [record for name, record in sorted(records.items()) if name in current or record.is_in(out)]
    write_records(out, final)
    result = TrainingSet(final, resumed, worst_first(tiles_of(source, final)))
    reasons = {record.source: record.error or "" for record in result.skipped}
    write_sheet(out / SHEET, str(result), result.worst, {"Skipped": reasons})
    with writing(out):
        _copy_shared_captions(source, out, {Path(name).parent for name in current})
    return result


def _is_done(earlier: Record | None, job: Record, out: Path) -> bool:
    return earlier is not None and earlier.stamp == job.stamp and earlier.is_in(out)


def _stamp(picture: Path) -> str:
    facts = []
    for path in (picture, *captions_of(picture)):
        with suppress(OSError):
            stat = path.stat()
            facts.append((path.name, stat.st_size, stat.st_mtime_ns))
    return sha256(ascii(facts).encode()).hexdigest()[:16]


def _copy_shared_captions(source: Path, out: Path, folders: set[Path]) -> None:
    for folder in folders.union(*(each.parents for each in folders)):
        for name in (folder / each for each in _SHARED_CAPTIONS):
            if (source / name).is_file() and not (out / name).exists():
                write_whole(out / name, (source / name).read_bytes())
