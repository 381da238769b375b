"""Compares a set with its source, and says what is left to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from uuid import uuid4

from .edits import SET_ASIDE, withdraw
from .manifest import DELETED, Manifest, Record
from .renames import earlier_names, moved
from .sources import Sources, stamp_of, stem_of
from .step import Job, Step, output_stem


class Plan:
    def __init__(self, step: Step, sources: Sources, manifest: Manifest) -> None:
        self._step, self._sources, self._manifest = step, sources, manifest

    def note_deletions(self, restore: bool) -> None:
        for records in list(self._manifest.current.values()):
            self._manifest.update([self._with_deletion(record, restore) for record in records])

    def follow_sources(self) -> dict[str, str]:
        """Takes out what gone sources gave, and renames what renamed ones gave. Returns where any was set aside."""
        out, manifest, sources = self._step.out, self._manifest, self._sources
        current = manifest.current
        gone = {name for name in current if not sources.may_hold(name) and name not in sources.masks}
        changed = [
            name for name, stamp in self._stamps.items() if name not in current or current[name][0].stamp != stamp
        ]
        renames = earlier_names(self._step.source, current, changed, sorted(gone))
        # Renumbered pictures take each other's names, so all make way before any moves in.
        waiting = [[_made_way(out, record, name) for record in current[old]] for name, old in renames.items()]
        gone |= {*renames, *renames.values()}
        leaving = [record for record in manifest.history if record.source in gone]
        set_aside = withdraw(out, leaving, [record for record in manifest.records if record.source not in gone], ())
        manifest.forget(gone)
        for records in waiting:
            for at, record in enumerate(records):
                records[at], in_the_way = moved(out, record, output_stem(self._stems[record.source], record.shot))
                set_aside |= in_the_way
            manifest.update(records)
        return set_aside

    def jobs(self, names: Iterable[str]) -> list[Job]:
        made: dict[str, list[str]] = defaultdict(list)
        for record in self._manifest.history:
            made[record.source] += record.written.values()
        jobs = []
        for name in names:
            masks, earlier = self._sources.pictures[name], self._manifest.current.get(name, [])
            # Version 0.4.0 took a mask for a picture, so it may have a record of its own.
            digests = [digest for each in (name, *masks.values()) for digest in made[each]]
            jobs.append(Job(name, self._stamps[name], self._stems[name], masks, earlier, digests))
        return jobs

    def is_done(self, job: Job) -> bool:
        if not job.earlier or len(job.earlier) < len(job.earlier[-1].shots):
            return False
        return all(record.stamp == job.stamp and not record.error and self._is_whole(record) for record in job.earlier)

    def _is_whole(self, record: Record) -> bool:
        return bool(record.left_out) or all((self._step.out / name).is_file() for name in record.names)

    def _with_deletion(self, record: Record, restore: bool) -> Record:
        if record.output is None or record.left_out not in (None, DELETED):
            return record
        if (self._step.out / record.output).is_file():
            return replace(record, left_out=None)
        # With no stamp, it is made again, and a run that is cancelled before then doesn't take it for deleted anew.
        if restore or (not record.stamp and not record.left_out):
            return replace(record, left_out=None, stamp="")
        return replace(record, left_out=DELETED)

    @cached_property
    def _stamps(self) -> dict[str, str]:
        source, pictures = self._step.source, self._sources.pictures
        return {name: stamp_of(source / name, map(source.joinpath, masks.values())) for name, masks in pictures.items()}

    @cached_property
    def _stems(self) -> dict[str, str]:
        """Captions, masks and trainers' caches go by the stem, so a.jpg and a.png can't share one."""
        stems = {
            record.source: stem_of(record.output).removesuffix(output_stem("", record.shot))
            for record in self._manifest.records
            if record.output and self._sources.may_hold(record.source)
        }
        taken = {each for stem in stems.values() for each in self._with_shots(stem)}
        for name in self._sources.pictures:
            if name not in stems:
                stems[name] = next(stem for stem in _stems_for(name) if taken.isdisjoint(self._with_shots(stem)))
                taken.update(self._with_shots(stems[name]))
        return stems

    def _with_shots(self, stem: str) -> Iterable[str]:
        return [output_stem(stem, shot).casefold() for shot in (None, *(self._step.content.shots or ()))]


def _made_way(out: Path, record: Record, source: str) -> Record:
    return moved(out, replace(record, source=source), f"{SET_ASIDE}/{uuid4().hex}")[0]


def _stems_for(name: str) -> Iterator[str]:
    with_format = f"{stem_of(name)}_{Path(name).suffix[1:]}"
    return chain([stem_of(name), with_format], (f"{with_format}_{number}" for number in count(2)))
