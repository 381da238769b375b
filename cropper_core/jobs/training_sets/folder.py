"""Takes a whole folder through the batch step, and leaves the set true to its source."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from pathlib import Path

from ...engines import Engine, load_engine
from ...errors import InputError
from ...imaging.reading import FilePath
from ...search.options import EngineOptions
from ...support.models import Device
from ...support.threads import checkpoint
from ..options import BucketOptions
from ..review import SHEET, write_sheet
from .buckets import Buckets
from .cluster import run_on_ray
from .curation import drop_flagged, flag_duplicates, wanted_back
from .edits import withdraw
from .kohya import kohya_files
from .manifest import Manifest, Record
from .options import ContentOptions, CurationOptions
from .planning import Plan
from .result import TrainingSet
from .settings import claim
from .shared_files import update_shared_files
from .sources import Sources, find_sources
from .step import Job, Step
from .tables import tables_for

Progress = Callable[[int, int], None]
"""Hears of the pictures done and the pictures in all, many times a second. It may raise to cancel."""


def bucket_folder(
    source: FilePath,
    out: FilePath,
    buckets: str = BucketOptions.buckets,
    *,
    pixels: int | None = None,
    multiple: int | None = None,
    upscale: bool = BucketOptions.upscale,
    subject: str | None = None,
    shots: str | Sequence[str] | None = None,
    if_missing: str = ContentOptions.if_missing,
    drop: str | Sequence[str] | bool | None = None,
    restore: bool = CurationOptions.restore,
    eight_bit: bool = True,
    engine: str = EngineOptions.engine,
    device: Device | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> TrainingSet:
    """Crops each picture under `source` into the bucket that loses least, and saves it with its captions in `out`.

    `buckets` is "sd15", "sdxl" or "flux"; `pixels` and `multiple` replace its budget and its multiple.
    `subject` and `shots`, such as "head,half,full", say what to crop to, and `if_missing` what to do without them.
    `drop` leaves out what is "duplicate", "blurred" or "small". `restore` remakes what was deleted from the set.
    `eight_bit` has no effect, since every set has 8 bits a channel.
    A rerun resumes. `ray` is the address of a Ray cluster to run on, such as "auto" or "local".
    """
    sizes = Buckets.of(BucketOptions(buckets, upscale, pixels, multiple))
    content = ContentOptions.of({"subject": subject, "shots": shots, "if_missing": if_missing})
    curation = CurationOptions.of({"drop": drop, "restore": restore})
    step = Step(Path(source).absolute(), Path(out).absolute(), sizes, content)
    return fill(step, curation, engine, partial(load_engine, engine, device=device), ray, progress)


def fill(
    step: Step,
    curation: CurationOptions,
    engine: str,
    load: Callable[[], Engine],
    ray: str | None,
    progress: Progress | None,
) -> TrainingSet:
    source, out, drop = step.source, step.out, curation.drop or ()
    sources = _sources_for(step)
    loaded = load()
    origin = sha256(bytes(source.resolve())).hexdigest()[:8]
    claim(out, asdict(step.buckets) | {"engine": engine, "source": origin} | asdict(step.content))
    manifest = Manifest(out)

    def run(jobs: Sequence[Job]) -> None:
        done = len(sources.pictures) - len(jobs)

        def poll() -> None:
            checkpoint()
            if progress:
                progress(done, len(sources.pictures))

        with closing(run_on_ray(step, load, jobs, ray) if ray and jobs else step.run(loaded, jobs, poll)) as running:
            for records in running:
                manifest.update(records)
                done += 1
                poll()
        flag_duplicates(manifest)

    plan = Plan(step, sources, manifest)
    plan.note_deletions(curation.restore)
    set_aside = plan.follow_sources()
    jobs = plan.jobs(sources.pictures)
    done = {job.source for job in jobs if plan.is_done(job)}
    for mask in sources.masks:
        manifest.current.pop(mask, None)
    run([job for job in jobs if job.source not in done or _predates_flags(job)])
    if returning := plan.jobs(name for name in wanted_back(manifest, drop) if name in sources.pictures):
        run(returning)
    drop_flagged(manifest, drop)
    for name, problem in sources.problems.items():
        manifest.current[name] = [Record(name, "", problem)]
    set_aside |= withdraw(out, manifest.history, manifest.records, {*sources.pictures, *sources.masks})
    manifest.compact()
    return _described(step, manifest.records, len(done), set_aside)


def _sources_for(step: Step) -> Sources:
    source = step.source
    if not source.is_dir():
        raise InputError(f"{source} isn't a folder. Give the folder that holds the pictures.")
    if source.resolve().is_relative_to(step.out.resolve()):
        raise InputError(f"The output folder can't be, or hold, the source folder {source}. Give a new folder.")
    sources = find_sources(source, [step.out])
    if not sources.pictures:
        problems = "".join(f" {name}: {problem}" for name, problem in sources.problems.items())
        raise InputError(f"There are no images in {source}. Give the folder that holds the pictures.{problems}")
    return sources


def _predates_flags(job: Job) -> bool:
    """What version 0.4.0 made is looked at once more, and keeps its box."""
    return any(record.is_in_set and not record.fingerprint for record in job.earlier)


def _described(step: Step, records: Sequence[Record], resumed: int, set_aside: dict[str, str]) -> TrainingSet:
    """Writes the files that describe the set as a whole."""
    files = tables_for(step.source, records) | kohya_files(step.out, step.buckets)
    outdated, replaced = update_shared_files(step.source, step.out, files)
    result = TrainingSet(records, resumed, step.source, set_aside | replaced, outdated)
    write_sheet(step.out / SHEET, str(result), result.worst, result.lists)
    return result
