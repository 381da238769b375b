"""Flags duplicates, and leaves out what the user has asked to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from math import prod

from .duplicates import originals_of
from .manifest import DROPPED, Manifest, Record
from .options import BLURRED, DUPLICATE


def flag_duplicates(manifest: Manifest) -> None:
    """Of each group of copies, all but the best. One that the user has deleted stands in for none."""
    fingerprints: dict[str | None, dict[str, str]] = defaultdict(dict)
    for record in sorted(manifest.records, key=_worth, reverse=True):
        if record.fingerprint and record.left_out in (None, DROPPED):
            fingerprints[record.shot][record.source] = record.fingerprint
    originals = {shot: originals_of(each) for shot, each in fingerprints.items()}
    for source, records in list(manifest.current.items()):
        manifest.update([_flagged(record, originals.get(record.shot, {}).get(source)) for record in records])


def wanted_back(manifest: Manifest, drop: Collection[str]) -> list[str]:
    """The sources with a dropped crop that there is no longer a reason to drop."""
    dropped = [record for record in manifest.records if record.left_out == DROPPED and not record.error]
    return list(dict.fromkeys(record.source for record in dropped if not _is_unwanted(record, drop)))


def drop_flagged(manifest: Manifest, drop: Collection[str]) -> None:
    for records in list(manifest.current.values()):
        manifest.update([_dropped(record) if _is_unwanted(record, drop) else record for record in records])


def _dropped(record: Record) -> Record:
    return replace(record, left_out=record.left_out or DROPPED)


def _is_unwanted(record: Record, drop: Collection[str]) -> bool:
    return any(flag in drop for flag in record.flags)


def _worth(record: Record) -> tuple[int, ...]:
    has_caption_or_mask = len(set(record.names)) > 1
    pixels = prod(record.source_size or ())
    return BLURRED not in record.flags, pixels, has_caption_or_mask, record.source_bytes, -len(record.source)


def _flagged(record: Record, original: str | None) -> Record:
    if original == record.duplicate_of:
        return record
    flags = [DUPLICATE] * (original is not None) + [flag for flag in record.flags if flag != DUPLICATE]
    return replace(record, flags=flags, duplicate_of=original)
