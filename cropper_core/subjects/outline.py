"""Outlines a product: by its alpha, or against a plain ground."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
import torch
from numpy.typing import NDArray

from ..geometry import Edges, frame
from ..imaging.masks import Mask, bounds
from ..imaging.pixels import has_alpha
from ..imaging.thumbnails import MODEL_ROWS, thumbnail

_SIDE = 384
_RIM = 0.02
# A ground is plain if this share of the rim is within so much of one smooth surface.
_PLAIN_SHARE, _PLAIN_ERROR = 0.8, 0.025
_LEAST_CONTRAST, _NOISE_GAIN = 0.03, 5
# Shadows and glows fade gently, and an outline is at least this steep from one pixel to the next.
_LEAST_EDGE = 0.018
_JOINING_GAP = 5
# Beside the largest piece, one under this share of its area is a caption, a logo or dust.
_LEAST_PIECE = 0.2
_LEAST_AREA, _MOST_AREA = 0.001, 0.95


def outline_of(pixels: torch.Tensor) -> Edges | None:
    """The product's box, in shares. None if the picture is no cut-out and has no plain ground."""
    marked = _opaque(pixels)
    if marked is None:
        marked = _off_the_ground(thumbnail(pixels, _SIDE, MODEL_ROWS).cpu().numpy())
    if marked is None or not _LEAST_AREA < marked.mean() < _MOST_AREA:
        return None
    return bounds(_main_pieces(marked)) / frame((marked.shape[1], marked.shape[0]))


def _opaque(pixels: torch.Tensor) -> Mask | None:
    if not has_alpha(pixels):
        return None
    opaque = thumbnail(pixels[..., -1:], _SIDE, MODEL_ROWS)[..., 0].cpu().numpy() > 0.5
    return None if opaque.mean() > _MOST_AREA else opaque


def _off_the_ground(colours: NDArray[np.float32]) -> Mask | None:
    rim, width = np.ones(colours.shape[:2], dtype=bool), max(1, round(_RIM * max(colours.shape)))
    rim[width:-width, width:-width] = False
    errors = _errors_from_ground(colours, rim)
    if (errors[rim] < _PLAIN_ERROR).mean() < _PLAIN_SHARE:
        return None
    noise = float(np.median(errors[rim]))
    differs = errors > max(_LEAST_CONTRAST, _NOISE_GAIN * noise)
    steepness = scipy.ndimage.morphological_gradient(colours, (3, 3, 1)).max(axis=2) / 2
    edges = differs & (steepness > max(_LEAST_EDGE, _NOISE_GAIN * noise / 2))
    return scipy.ndimage.binary_fill_holes(scipy.ndimage.binary_closing(edges, iterations=2) | edges)


def _errors_from_ground(colours: NDArray[np.float32], rim: Mask) -> NDArray[Any]:
    """The ground is a quadratic surface through the rim, fitted again without what sticks out of it."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in rim.shape), indexing="ij")
    terms = np.stack([np.ones(rim.shape), across, down, across * down, across**2, down**2], axis=2)
    known, wanted = terms[rim], colours[rim]
    errors = np.abs(wanted - np.median(wanted, axis=0)).max(axis=1)
    for _ in range(3):
        usual = errors <= max(_PLAIN_ERROR, np.quantile(errors, _PLAIN_SHARE))
        surface = np.linalg.lstsq(known[usual], wanted[usual], rcond=None)[0]
        errors = np.abs(known @ surface - wanted).max(axis=1)
    return np.abs(terms @ surface - colours).max(axis=2)


def _main_pieces(marked: Mask) -> Mask:
    pieces = scipy.ndimage.label(scipy.ndimage.maximum_filter(marked, _JOINING_GAP))[0]
    areas = np.bincount(pieces[marked])
    return marked & np.isin(pieces, np.flatnonzero(areas >= _LEAST_PIECE * areas.max()))
