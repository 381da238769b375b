"""Finds where a cropped copy came from in its original, also after resizing and recompression."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError
from ..geometry import Edges, distinct_best, frame, largest_sides, placed, sides_of, to_pixels
from ..imaging.integral import IntegralImage
from ..imaging.pixels import to_pil
from ..imaging.thumbnails import fit_within, thumbnail

LEAST_SIDE_SHARE = 0.12
"""Of the largest crop of that shape."""

_COARSE_SIDE, _FINE_SIDE, _WORKING_SIDE = 144, 128, 1024
_SCALES = np.geomspace(1, LEAST_SIDE_SHARE, 60)
_CANDIDATES = 5
_LEAST_MATCH = 0.8
_LEAST_DETAIL = 0.15


def find_crop(before: torch.Tensor, after: torch.Tensor) -> Edges:
    """The part of `before` that `after` shows, in shares."""
    original, copy = (to_pil(thumbnail(pixels, _WORKING_SIDE)).convert("L") for pixels in (before, after))
    if _detail(_at_most(copy, _FINE_SIDE)).std() < _LEAST_DETAIL:
        raise InputError("The crop is too plain to be found in its original.")
    tried = [_refined(original, copy, box, _FINE_SIDE // 3) for box in _coarse_matches(original, copy)]
    box = max(tried, key=lambda each: _match(original, _at_most(copy, _FINE_SIDE // 2), each))
    box = _refined(original, copy, box, _FINE_SIDE)
    # Neither picture can show finer detail than it has.
    match = _match(original, _at_most(copy, int(min(_FINE_SIDE, sides_of(box).max()))), box)
    if match < _LEAST_MATCH:
        raise InputError(f"It isn't a crop of its original: the best match is {match:.0%}. Was it turned or retouched?")
    return box / frame(original.size)


def _at_most(picture: Image.Image, side: int) -> Image.Image:
    return picture.resize(fit_within(picture.size, side), Image.Resampling.BILINEAR)


def _detail(picture: Image.Image) -> NDArray[Any]:
    """Less its broad shading, which any two skies have in common, and which a change of exposure alters."""
    levels = np.asarray(picture, dtype=np.float64)
    return levels - scipy.ndimage.uniform_filter(levels, 7)


def _match(original: Image.Image, copy: Image.Image, box: Edges) -> float:
    box = np.clip(box, 0, frame(original.size))
    if sides_of(box).min() < 1:
        return 0.0
    first = _detail(original.resize(copy.size, Image.Resampling.BILINEAR, tuple(box)))
    second = _detail(copy)
    return float((first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum() + 1e-9))


def _coarse_matches(original: Image.Image, copy: Image.Image) -> Edges:
    """Normalised cross-correlation at each scale."""
    small = _at_most(original, _COARSE_SIDE)
    source = _at_most(copy, 2 * _COARSE_SIDE)
    plane = _detail(small)
    boxes = []
    scores = []
    energies = IntegralImage(plane**2)
    shapes = np.maximum(to_pixels(_SCALES[:, None] * largest_sides(small.size, copy.width / copy.height)), 1)
    for width, height in np.unique(shapes, axis=0):
        template = _detail(source.resize((width, height), Image.Resampling.BILINEAR))
        energy = (energies.window_sums(np.array([width, height])) + width * height) * ((template**2).sum() + 1e-9)
        correlation = scipy.signal.fftconvolve(plane, template[::-1, ::-1], "valid") / np.sqrt(energy)
        top, left = np.unravel_index(correlation.argmax(), correlation.shape)
        boxes.append(placed(np.array([left, top]), np.array([width, height])))
        # A small template matches by chance more easily.
        scores.append(correlation.max() - 3 / np.sqrt(width * height))
    found = np.array(boxes) * frame(original.size) / frame(small.size)
    return found[distinct_best(found, np.array(scores), _CANDIDATES, 0.8)]


def _refined(original: Image.Image, copy: Image.Image, box: Edges, side: int) -> Edges:
    small, step = _at_most(copy, side), sides_of(box).max() / side
    options = {"initial_simplex": box + np.vstack([np.zeros(4), step * np.diag([1, 1, -1, -1])]), "maxfev": 120}
    found = scipy.optimize.minimize(
        lambda edges: -_match(original, small, edges), box, method="Nelder-Mead", options=options
    )
    return np.clip(found.x, 0, frame(original.size))
