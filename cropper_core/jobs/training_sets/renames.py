"""Tells a renamed source from a new one, and moves its files in the set along with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...imaging.saving import writing
from .captions import captions_of
from .edits import remove_if_empty, set_aside
from .manifest import Record, digest_of
from .sources import stem_of


def earlier_names(
    source: Path, records: Mapping[str, list[Record]], changed: Iterable[str], gone: Iterable[str]
) -> dict[str, str]:
    """For each of the new and `changed` sources that was known by another name, that name."""
    sizes = {record.source_bytes for record, *_ in records.values()}
    digests = {name: _digest_if_sized(source / name, sizes) for name in changed}
    known = {name: record.source_digest for name, (record, *_) in records.items() if record.source_digest}
    arrivals = {name: digest for name, digest in digests.items() if digest != known.get(name)}
    vacated = {known[name]: name for name in (*gone, *arrivals) if name in known}
    return {name: vacated.pop(digest) for name, digest in arrivals.items() if digest and digest in vacated}


def moved(out: Path, record: Record, stem: str) -> tuple[Record, dict[str, str]]:
    """Renames its files. Also returns where any that were in the way are set aside."""
    if record.output is None:
        return record, {}
    old_stem = stem_of(record.output)
    # Captions are often written in the set, by a tagger, and masks are painted there.
    beside = [*captions_of(out / record.output), out / f"{old_stem}-masklabel.png"]
    own = {*record.names, *(path.relative_to(out).as_posix() for path in beside)}
    names = {name: stem + name.removeprefix(old_stem) for name in own}
    present = {name: new_name for name, new_name in names.items() if (out / name).is_file()}
    in_the_way = {name: set_aside(out, name) for name in present.values() if (out / name).is_file()}
    for name, new_name in present.items():
        with writing(out / new_name):
            (out / new_name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).rename(out / new_name)
    remove_if_empty(out, record.output)
    written = {names[name]: digest for name, digest in record.written.items()}
    left_alone = [names[name] for name in record.left_alone]
    return replace(record, output=names[record.output], written=written, left_alone=left_alone), in_the_way


def _digest_if_sized(path: Path, sizes: set[int]) -> str | None:
    with suppress(OSError):
        return digest_of(path.read_bytes()) if path.stat().st_size in sizes else None
    return None
