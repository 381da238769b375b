"""The canvas: a frame that reaches past the picture, for a subject that no crop can hold."""

from __future__ import annotations

import numpy as np

from ..geometry import Box, Edges, Size, centres_of, frame, placed, sides_of, to_pixels

NOTHING_RESERVED = np.zeros(4)

# A subject this near an edge of the picture is cut off by it.
_TOUCHING = 0.02


def canvas_around(
    subject: Edges, image_size: Size, ratio: float, margin: float, reserved: Edges = NOTHING_RESERVED
) -> Edges:
    """The smallest frame that shows the whole subject, placed to need the least paint.

    `reserved` is the share of each of its sides, in the order of edges, that the subject must stay out of.
    """
    size, shape = np.array(image_size), np.array([ratio, 1])
    reach = margin * sides_of(subject).max() * np.array([-1, -1, 1, 1])
    held = np.clip(subject + reach, 0, frame(image_size))
    needed = sides_of(held) / (1 - reserved[:2] - reserved[2:])
    sides = shape * max((needed / shape).max(), (size / shape).min())
    slack = size - sides
    corner = np.where(slack > 0, centres_of(held) - sides / 2, slack / 2)
    # Painting beyond an edge that cuts the subject off would have to invent the rest of it.
    at_start, at_end = subject[:2] < _TOUCHING * size, subject[2:] > (1 - _TOUCHING) * size
    cut_off = at_start != at_end
    # A head often comes near the top and is whole.
    cut_off[1] &= at_end[1]
    corner = np.where((slack < 0) & cut_off, at_end * slack, corner)
    corner = np.clip(corner, np.minimum(slack, 0), np.maximum(slack, 0))
    corner = np.clip(corner, held[2:] - sides * (1 - reserved[2:]), held[:2] - sides * reserved[:2])
    return placed(corner, sides)


def in_whole_pixels(canvas: Edges, multiple_of: int = 1) -> Box:
    sides = np.maximum(np.ceil(to_pixels(sides_of(canvas)) / multiple_of), 1) * multiple_of
    return Box.from_edges(placed(to_pixels(centres_of(canvas) - sides / 2), sides))


def part_within(canvas: Box, image_size: Size) -> Box:
    return Box.from_edges(np.clip(canvas.edges, 0, frame(image_size)))
