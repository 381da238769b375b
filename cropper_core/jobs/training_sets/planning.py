"""Compares a set with its source, and says what is left to do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from ...imaging.saving import writing
from .captions import captions_of
from .edits import withdraw
from .manifest import DELETED, Manifest, Record, digest_of
from .sources import Sources, stamp_of, stem_of
from .step import Job, Step, output_stem


class Plan:
    def __init__(self, step: Step, sources: Sources, manifest: Manifest) -> None:
        self._step, self._sources, self._manifest = step, sources, manifest
        self._digests: dict[str, set[str]] = {}
        for record in manifest.history:
            self._digests.setdefault(record.source, set()).update(record.written.values())
        self._gone = [name for name in manifest.current if not sources.may_hold(name) and name not in sources.masks]
        self._stems = self._chosen_stems()

    def note_deletions(self, restore: bool) -> None:
        for records in list(self._manifest.current.values()):
            self._manifest.update([self._with_deletion(record, restore) for record in records])

    def follow_renames(self) -> None:
        """A renamed source takes its outputs along, with the user's edits and deletions."""
        current = self._manifest.current
        gone = {current[name][0].source_digest: name for name in self._gone}
        sizes = {current[name][0].source_bytes for name in self._gone}
        for name in [name for name in self._sources.pictures if gone and name not in current]:
            path, earlier = self._step.source / name, None
            with suppress(OSError):
                if path.stat().st_size in sizes:
                    earlier = gone.pop(digest_of(path.read_bytes()), None)
            if earlier:
                self._digests[name] = self._digests[earlier]
                self._manifest.update([self._moved(record, name) for record in current[earlier]])

    def withdraw_gone(self) -> dict[str, str]:
        """Takes out what was made from sources that are no more, and returns where it was set aside."""
        gone, manifest = set(self._gone), self._manifest
        leaving = [record for record in manifest.history if record.source in gone]
        staying = [record for record in manifest.records if record.source not in gone]
        set_aside = withdraw(self._step.source, self._step.out, leaving, staying)
        manifest.forget(gone)
        return set_aside

    def job(self, name: str) -> Job:
        masks, source = self._sources.pictures[name], self._step.source
        stamp = stamp_of(source / name, [source / mask for mask in masks.values()])
        earlier = self._manifest.current.get(name, [])
        # Version 0.4.0 took a mask for a picture, so it may have a record of its own.
        digests = [digest for each in (name, *masks.values()) for digest in self._digests.get(each, ())]
        return Job(name, stamp, self._stems[name], masks, earlier, digests)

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

    def _moved(self, record: Record, source: str) -> Record:
        if record.output is None:
            return replace(record, source=source)
        out, old_stem = self._step.out, stem_of(record.output)
        new_stem = output_stem(self._stems[source], record.shot)
        # Captions are often written in the set, by a tagger, and masks are painted there.
        beside = [*captions_of(out / record.output), out / f"{old_stem}-masklabel.png"]
        own = {*record.names, *(path.relative_to(out).as_posix() for path in beside)}
        names = {name: new_stem + name.removeprefix(old_stem) for name in own}
        for name, new_name in names.items():
            if (out / name).is_file() and not (out / new_name).exists():
                with writing(out / new_name):
                    (out / new_name).parent.mkdir(parents=True, exist_ok=True)
                    (out / name).rename(out / new_name)
        with suppress(OSError):
            (out / record.output).parent.rmdir()
        return replace(
            record,
            source=source,
            output=names[record.output],
            written={names[name]: digest for name, digest in record.written.items()},
            left_alone=[names[name] for name in record.left_alone],
        )

    def _chosen_stems(self) -> dict[str, str]:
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


def _stems_for(name: str) -> Iterator[str]:
    with_format = f"{stem_of(name)}_{Path(name).suffix[1:]}"
    return chain([stem_of(name), with_format], (f"{with_format}_{number}" for number in count(2)))
