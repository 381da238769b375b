"""Cuts training views out of the labelled photos."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from cropper_core.evaluation.datasets import Sample
from cropper_core.geometry import Box, Edges, centres_of, frame, mirrored_shares, placed, sides_of

Kind = Literal["photo", "finished", "loose", "square", "portrait"]


@dataclass(frozen=True)
class View:
    """A window on a photo, treated as an image of its own.

    photo: all of it. finished: a crop that people chose, whose answer is the whole frame.
    loose: something between the two. square: a square, so that shape doesn't give the answer away.
    portrait: a close-up that only teaches where heads are.
    """

    sample: Sample
    kind: Kind
    window: Box
    mirrored: bool

    def picture(self) -> Image.Image:
        picture = Image.open(self.sample.path).convert("RGB").crop(self.window.edges)
        return ImageOps.mirror(picture) if self.mirrored else picture

    def shares(self, boxes: Edges) -> Edges:
        """The photo's `boxes` as shares of this view."""
        x, y, width, height = self.window
        shares = (boxes - [x, y, x, y]) / frame((width, height))
        return mirrored_shares(shares) if self.mirrored else shares


def views_of(sample: Sample, head: Edges | None, random: np.random.Generator) -> Iterator[View]:
    whole = np.array([0, 0, *sample.size])
    best = sample.boxes if sample.ratings is None else sample.boxes[np.argsort(-sample.ratings, kind="stable")]

    def view(kind: Kind, edges: Edges, mirrored: bool | None = None) -> View:
        return View(sample, kind, Box.from_edges(edges), bool(random.integers(2)) if mirrored is None else mirrored)

    def square(side: float, centre: Edges) -> Edges:
        return placed(np.clip(centre - side / 2, 0, np.array(sample.size) - side), np.array([side, side]))

    for mirrored in (False, True):
        yield view("photo", whole, mirrored)
        yield view("finished", best[min(int(mirrored), len(best) - 1)], mirrored)
    for _ in range(3):
        yield view("loose", whole + (best[0] - whole) * random.uniform(0, 1, 4) ** 2)
    yield view("square", square(min(sample.size), centres_of(best[0]) + random.uniform(-0.15, 0.15, 2) * sample.size))
    for _ in range(0 if head is None else 6):
        assert head is not None
        side = min(min(sample.size), sides_of(head).max() / random.uniform(0.15, 0.85))
        yield view("portrait", square(side, centres_of(head) + random.uniform(-0.5, 0.5, 2) * (side - sides_of(head))))
