"""Captions for a whole folder, as Hugging Face's image folders have them. Each row follows its picture."""

from __future__ import annotations

import csv
import io
import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...imaging.reading import reading
from .manifest import Record

_COLUMN = "file_name"
_BYTES_KEPT = "surrogateescape"

Renaming = Callable[[str], list[str]]


def tables_for(source: Path, records: Sequence[Record]) -> dict[str, bytes]:
    """The set's metadata.jsonl and metadata.csv files, by name."""
    outputs = defaultdict(list)
    for record in records:
        if record.output and record.is_in_set:
            outputs[record.source].append(record.output)

    def renamed(folder: str, name: str) -> list[str]:
        picture = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
        return [posixpath.relpath(output, folder) for output in outputs.get(picture, ())]

    tables = {}
    for folder in {parent for name in outputs for parent in Path(name).parents}:
        for name, rewrite in ((folder / "metadata.jsonl", _json_lines), (folder / "metadata.csv", _csv_lines)):
            if not (source / name).is_file():
                continue
            with reading(source / name):
                text = (source / name).read_bytes().decode("utf-8-sig", _BYTES_KEPT)
            # One that can't be parsed is copied.
            with suppress(csv.Error):
                text = "".join(rewrite(text, partial(renamed, folder.as_posix())))
            tables[name.as_posix()] = text.encode(errors=_BYTES_KEPT)
    return tables


def _json_lines(text: str, renamed: Renaming) -> Iterator[str]:
    for line in io.StringIO(text, newline=""):
        try:
            row = json.loads(line)
            names = renamed(row[_COLUMN])
        except (ValueError, LookupError, TypeError, AttributeError):
            yield line
            continue
        for name in names:
            yield line if names == [row[_COLUMN]] else json.dumps(row | {_COLUMN: name}) + "\n"


def _csv_lines(text: str, renamed: Renaming) -> Iterator[str]:
    header, *rows = list(csv.reader(io.StringIO(text, newline=""))) or [[]]
    if _COLUMN not in header:
        yield text
        return
    at = header.index(_COLUMN)
    kept = [[*row[:at], name, *row[at + 1 :]] for row in rows if len(row) > at for name in renamed(row[at])]
    table = io.StringIO()
    csv.writer(table).writerows([header, *kept])
    yield text if kept == rows else table.getvalue()
