"""Tells a blurred picture from one that is sharp somewhere, such as a portrait with a soft background."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

_LEAST_SHARPNESS = 3.0

_PIXELS = 512**2
_SOFTENING = 2.0
_CELL = 32
# In levels a pixel, once softened. Grain and JPEG's blocks stay under it.
_LEAST_SLOPE = 1.5
_SHARPEST_CELLS = 3


def is_blurred(picture: Image.Image) -> bool:
    return sharpness_of(picture) < _LEAST_SHARPNESS


def sharpness_of(picture: Image.Image) -> float:
    """How many times softening flattens its sharpest edges, across or down. An edge that is soft already gives 1."""
    scale = min(1, (_PIXELS / (picture.width * picture.height)) ** 0.5)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.LANCZOS), np.float32)
    if min(size) <= _CELL:
        return np.inf
    soft = gaussian_filter(grey, _SOFTENING)
    sharpness = np.inf
    for axis in (0, 1):
        slopes, soft_slopes = _steepest(grey, axis), _steepest(soft, axis)
        edges = soft_slopes >= _LEAST_SLOPE
        if edges.any():
            sharpest = np.sort(slopes[edges] / soft_slopes[edges])[-_SHARPEST_CELLS:]
            sharpness = min(sharpness, float(sharpest.mean()))
    return sharpness


def _steepest(grey: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    """The steepest slope in each cell."""
    slopes = np.abs(np.gradient(grey, axis=axis))
    rows, columns = np.array(slopes.shape) // _CELL
    cells = slopes[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL)
    return cells.max(axis=(1, 3)).ravel()
