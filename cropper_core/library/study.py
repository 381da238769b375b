"""What a scorer makes of a library's examples. It is kept on disk, so that each is looked at once."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..constraints.value import Constraints
from ..geometry import Edges, Size, frame, largest_sides, placed
from ..imaging.pixels import as_pixels
from ..imaging.views import viewed
from ..search.loop import search
from ..search.protocols import Analysis, Scorer
from ..support.storage import home, write_whole
from .examples import Example, Label
from .folder import Library
from .likeness import Look

logger = logging.getLogger(__name__)


class Anchors(NamedTuple):
    """A picture, as far as taste goes."""

    boxes: Edges
    """NaN where the picture has no such thing."""
    size: Size
    look: Look

    @classmethod
    def of(cls, analysis: Analysis, ratio: float | None) -> Anchors:
        size, detections = analysis.image_size, analysis.detections
        sides = largest_sides(size, ratio) / size
        own = np.array(search(analysis, Constraints(ratio))[0].box.edges) / frame(size)
        found = [detections.subject, *(next(iter(kind.main), None) for kind in (detections.figures, detections.heads))]
        anchors = [placed((1 - sides) / 2, sides), own, *(np.full(4, np.nan) if box is None else box for box in found)]
        return cls(np.array(anchors), size, Look.of(analysis))


class StudiedExample(NamedTuple):
    anchors: Anchors
    crop: Edges
    ratio: float | None
    penalty: float

    @classmethod
    def of(cls, analysis: Analysis, label: Label) -> StudiedExample:
        crop = np.array(label[:4])
        return cls(Anchors.of(analysis, label.ratio), crop, label.ratio, float(analysis.penalty(crop[None])[0]))

    @classmethod
    def from_json(cls, fields: Any) -> StudiedExample:
        (boxes, (width, height), (kind, is_sure, embedding)), crop, ratio, penalty = fields
        look = Look(kind, is_sure, np.array(embedding, np.float32))
        return cls(Anchors(np.array(boxes), (width, height), look), np.array(crop), ratio, penalty)


def studied(library: Library, examples: Sequence[Example], scorer: Scorer) -> list[StudiedExample]:
    """Only the examples that are new since the last time are analysed."""
    path = _cache_path(library, scorer)
    earlier = _recalled(path) if path else {}
    pictures = [library.thumbnail(example) for example in examples]
    keys = [_digest(example.to_line(), each.tobytes()) for example, each in zip(examples, pictures, strict=True)]
    new = [at for at, key in enumerate(keys) if key not in earlier]
    analyses = scorer.analyse([viewed(as_pixels(pictures[at])) for at in new])
    known = earlier | {
        keys[at]: StudiedExample.of(analysis, examples[at].best_label)
        for at, analysis in zip(new, analyses, strict=True)
    }
    if path and set(keys) != set(earlier):
        _keep(path, {key: known[key] for key in keys})
    return [known[key] for key in keys]


def _cache_path(library: Library, scorer: Scorer) -> Path | None:
    """Not in the library, which may be a stranger's, or read-only."""
    if scorer.identity is None:
        return None
    name = _digest(__version__.encode(), scorer.identity.encode(), bytes(library.folder.resolve()))
    return home() / "studies" / f"{name}.json"


def _digest(*parts: bytes) -> str:
    return sha256(b"\0".join(parts)).hexdigest()[:32]


def _recalled(path: Path) -> dict[str, StudiedExample]:
    try:
        return {key: StudiedExample.from_json(fields) for key, fields in json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError):
        return {}


def _keep(path: Path, studies: dict[str, StudiedExample]) -> None:
    try:
        write_whole(path, json.dumps(list(studies.items()), default=lambda array: array.tolist()).encode())
    except OSError as error:
        logger.warning("Cropper: can't keep the study of the library in %s: %s", path.parent, error.strerror)
