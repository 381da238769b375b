"""Adds examples to a library's folder. Every file is written whole and once, so writers need no lock."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import save

from ..colour.editing import edited_alone
from ..colour.scorer import ColourAnalysis, best_random_sequence
from ..colour.steps import Edit, write_edit
from ..errors import InputError, LibraryError
from ..imaging.masks import MaskLike, small_mask
from ..imaging.pixels import as_pixels, to_pil
from ..imaging.reading import encoded, reading
from ..imaging.thumbnails import thumbnail
from ..imaging.views import viewed
from ..scorers.encoders import DEFAULT_ENCODER, Encoder, load_encoder
from ..support.models import Models
from ..support.storage import write_whole
from .examples import Example, Label
from .folder import FORMAT, MANIFEST, THUMBNAIL_SIDE, mask_name, open_library, thumbnail_name

PART_SIZE = 128
"""A kill loses at most this many examples' work."""


@dataclass(frozen=True)
class Entry:
    """A picture on its way into a library."""

    image: Path | torch.Tensor
    labels: Sequence[Label]
    subjects: Sequence[MaskLike] = ()
    source: str = ""
    licence: str = ""
    spoilt_by: Edit = ()
    own: bool = False
    """The user's own crops, which replace any that they gave earlier for this picture, ratio and `variant`."""
    variant: str = ""


@dataclass
class Outcome:
    added: int = 0
    present: int = 0
    refused: list[str] = field(default_factory=list)
    """Why each picture that couldn't be used was left out."""
    forgotten: list[str] = field(default_factory=list)
    """The ids of the examples that were offered again, and stay forgotten."""


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LibraryError(f"Can't write to {folder}: {error.strerror}. Put that right and run again.") from error


def add_examples(
    folder: Path,
    entries: Iterable[Entry],
    models: Models,
    encoder_name: str | None = None,
    read: Callable[[Path], torch.Tensor] = lambda path: viewed(path, THUMBNAIL_SIDE).pixels,
    on_error: Callable[[InputError], None] | None = None,
) -> Outcome:
    """Makes or extends the library. What it has already, or has forgotten, is passed over, so a rerun resumes.

    With `on_error`, a picture that can't be used is reported there and the rest are added.
    """
    folder, outcome = folder.expanduser(), Outcome()
    pending: list[tuple[Example, torch.Tensor]] = []
    with writing_to(folder):
        if not (folder / MANIFEST).exists():
            _create(folder, encoder_name or DEFAULT_ENCODER, models)
        library = open_library(folder)
        if encoder_name not in (None, library.encoder):
            raise LibraryError(f"{folder} was built with the encoder {library.encoder}, not {encoder_name}.")
        known = {example.id for example in library}
        forgotten = {example.id for example in library.forgotten}
        slots = {example.slot: example for example in (*map(library.example, library.own_rows), *library.forgotten)}
        filled: set[str] = set()
        for entry in entries:
            try:
                example = _described(entry, slots, filled)
                filled.add(example.slot)
                if example.id in forgotten:
                    outcome.forgotten.append(example.id)
                    continue
                if example.id in known:
                    outcome.present += 1
                    continue
                pixels = read(entry.image) if isinstance(entry.image, Path) else entry.image
                small = _save_pictures(folder, example.id, pixels, entry.subjects)
                pending.append((_with_edit(example, small, entry.spoilt_by), small))
            except InputError as error:
                if on_error is None:
                    raise
                on_error(error)
                continue
            known.add(example.id)
            slots[example.slot] = example
            outcome.added += 1
            if len(pending) == PART_SIZE:
                _save_part(folder, pending, load_encoder(models, library.encoder))
                pending = []
        if pending:
            _save_part(folder, pending, load_encoder(models, library.encoder))
    return outcome


def _create(folder: Path, encoder_name: str, models: Models) -> None:
    # A mistyped encoder must not leave a library that nothing can be added to.
    load_encoder(models, encoder_name)
    if any(folder.glob("[!.]*")) and not (folder / MANIFEST).exists():
        raise LibraryError(f"{folder} holds other files. Give a new or empty folder for the library.")
    write_whole(folder / MANIFEST, json.dumps({"format": FORMAT, "encoder": encoder_name}).encode() + b"\n")


def _described(entry: Entry, slots: dict[str, Example], filled: set[str]) -> Example:
    """An entry replaces what earlier runs put in its slot, but stands beside what this one has `filled` it with."""
    labels = tuple(Label._make([*np.round(label[:4], 4).tolist(), *label[4:]]) for label in entry.labels)
    image = entry.image
    with reading(image if isinstance(image, Path) else "the image"):
        content = sha256(
            image.read_bytes() if isinstance(image, Path) else to_pil(thumbnail(image, THUMBNAIL_SIDE)).tobytes()
        )

        def digest(facts: object) -> str:
            hasher = content.copy()
            hasher.update(json.dumps(facts).encode())
            return hasher.hexdigest()[:16]

        if not entry.own:
            return Example(digest(labels), entry.source, entry.licence, labels)
        slot = digest([labels[0].ratio, entry.variant])
        while slot in filled and slot in slots and slots[slot].labels != labels:
            slot = digest(slot)
        earlier = slots.get(slot)
        if earlier and earlier.labels == labels:
            return earlier
        version = earlier.version + 1 if earlier else 1
        return Example(digest([labels, version]), entry.source, entry.licence, labels, slot=slot, version=version)


def _with_edit(example: Example, pixels: torch.Tensor, spoilt_by: Edit) -> Example:
    analysis = ColourAnalysis([edited_alone(pixels, spoilt_by)])
    edit = best_random_sequence(analysis, np.random.default_rng(int(example.id, 16)))
    return replace(example, edit=write_edit(edit), spoilt_by=write_edit(spoilt_by) if spoilt_by else "")


def _save_pictures(folder: Path, example_id: str, pixels: torch.Tensor, subjects: Sequence[MaskLike]) -> torch.Tensor:
    small = to_pil(thumbnail(pixels, THUMBNAIL_SIDE))
    for number, subject in enumerate(subjects):
        mask = small_mask(subject, pixels, small.size, "subject")
        if mask is None:
            raise InputError(f"Subject {number + 1}'s mask is empty.")
        write_whole(folder / mask_name(example_id, number), encoded(Image.fromarray(mask), "PNG"))
    write_whole(folder / thumbnail_name(example_id), encoded(small, "JPEG", quality=85))
    return as_pixels(small)


def _save_part(folder: Path, pending: Sequence[tuple[Example, torch.Tensor]], encoder: Encoder) -> None:
    embeddings = encoder.embed(pixels for _, pixels in pending).astype(np.float16)
    lines = b"".join(example.to_line() for example, _ in pending)
    stem = folder / "parts" / sha256(lines).hexdigest()[:16]
    write_whole(stem.with_suffix(".jsonl"), lines)
    write_whole(stem.with_suffix(".safetensors"), save({"embeddings": embeddings}))
