"""Shows the method's work: the examples, the rounds, and the trace."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from PIL import Image

from ..geometry import Box, frame
from ..imaging.pixels import as_pixels, size_of
from ..imaging.previews import draw_preview, tiled
from ..library.folder import THUMBNAIL_SIDE
from ..results import Round, top_candidates
from .retrieval import Query, Retrieved

_TILE, _COLUMNS, _MOST_BOXES = 256, 5, 5


def examples_sheet(examples: Sequence[Retrieved]) -> Image.Image:
    """Each example with its crops, its subject in blue, and its similarity to the query."""
    tiles = []
    for example in examples:
        scale = frame(example.picture.size)
        subject = None if example.subject is None else Box.from_edges(example.subject.edges * scale)
        boxes = [Box.from_edges(box) for box in example.boxes * scale]
        picture = draw_preview(as_pixels(example.picture), boxes, subject, _TILE)
        tiles.append((picture, f"{example.similarity:.2f}  {example.source}"))
    return tiled(tiles, (_TILE, _TILE), _COLUMNS)


def query_preview(query: Query, boxes: Iterable[Box], side: int = THUMBNAIL_SIDE) -> Image.Image:
    """Drawn on the query's small copy, since shrinking a large image again is slow."""
    small = dict.fromkeys(box.rescaled(size_of(query.pixels), query.picture.size) for box in boxes)
    return draw_preview(as_pixels(query.picture), list(small), side=side)


def rounds_strip(query: Query, trace: Sequence[Round]) -> Image.Image:
    """A tile per round: the best crop so far in yellow, and that round's best others in white."""
    tiles = []
    for number, turn in enumerate(trace):
        best, scores = top_candidates(trace[: number + 1], 1)
        edges = [*best, *top_candidates([turn], _MOST_BOXES)[0]]
        caption = f"Round {number}: best {scores[0]:.3f}" + " (failed)" * bool(turn.proposal.failure)
        tiles.append((query_preview(query, map(Box.from_edges, edges), _TILE), caption))
    return tiled(tiles, (_TILE, _TILE), len(tiles))


def trace_records(trace: Sequence[Round]) -> list[dict[str, Any]]:
    """For JSON. `proposed` is before the constraints, and `crops` after them, both as x, y, width and height."""
    return [
        {
            "round": number,
            "proposed": [Box.from_edges(box) for box in turn.proposed],
            "crops": [Box.from_edges(box) for box in turn.boxes],
            "scores": [round(score, 4) for score in turn.scores.tolist()],
            "chosen_by": "vlm" if turn.proposal.ranked else "score",
            "reply": turn.proposal.reply,
            "failure": turn.proposal.failure or None,
            "usage": asdict(turn.proposal.usage),
            "seconds": round(turn.seconds, 3),
        }
        for number, turn in enumerate(trace)
    ]
