"""Fills the part of a canvas that the picture doesn't cover."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.polynomial import legendre
from numpy.typing import NDArray

from ..geometry import Box, Size
from ..imaging.pixels import STRIP_PIXELS, as_floats, resampled
from ..support.options import require_choice

Continuation = Callable[[torch.Tensor, int], tuple[torch.Tensor, torch.Tensor]]
"""Takes rows, from an edge inwards, and a count of new rows. Gives lines of colour, and each new row's mix of them."""

_BLUR_PER_PIXEL = 2.0
# Colour from deeper in the picture than this share would put a ghost of the subject beside it.
_BLUR_DEPTH = 0.03
_GROUND_SAMPLES = 256
_GROUND_ROWS = 2
_LEAST_GROUND = 0.25
# Each fit takes in what lies near the last, so a gradient is followed from where it was first met.
_GROUND_FITS = ((1, 0.06), (1, 0.04), (2, 0.03), (2, 0.03), (4, 0.02), (6, 0.015))
_CLEAR = 0.02


def on_colour(pixels: torch.Tensor, inner: Box, size: Size, colour: torch.Tensor) -> torch.Tensor:
    """`pixels` at `inner` in a canvas of `size`. `colour` has a value from 0 to 1 for each channel."""
    canvas = pixels.new_empty((size[1], size[0], pixels.shape[2]))
    canvas[:] = (colour * 255 if pixels.dtype == torch.uint8 else colour).to(canvas)
    left, top, right, bottom = inner.edges
    canvas[top:bottom, left:right] = pixels
    return canvas


def continued(pixels: torch.Tensor, inner: Box, size: Size, pad: str, alpha: bool) -> torch.Tensor:
    """As `on_colour`, with the picture carried on by "blur" or "colour". `alpha` says if the last channel is that."""
    require_choice("pad", pad, ("blur", "colour"))
    canvas = on_colour(pixels, inner, size, torch.zeros(pixels.shape[2]))
    border = _border(pixels, alpha)
    if alpha and border[:, -1].median() < _CLEAR:
        return canvas
    continuation: Continuation = partial(_blurred, alpha=alpha)
    if pad == "colour":
        continuation = partial(_ground, alpha=alpha, usual=_typical(border.numpy()))
    left, top, right, bottom = inner.edges
    _continue_rows(canvas[:, left:right], top, bottom, continuation, alpha)
    _continue_rows(canvas.transpose(0, 1), left, right, continuation, alpha)
    return canvas


def weighted_by_alpha(floats: torch.Tensor) -> torch.Tensor:
    """Keeps whatever lies under clear pixels from bleeding into those that they are mixed with."""
    opacity = floats[..., -1:]
    return torch.cat([floats[..., :-1] * opacity, opacity], dim=-1)


def unweighted(floats: torch.Tensor) -> torch.Tensor:
    """Undoes `weighted_by_alpha`, in place."""
    floats[..., :-1] /= floats[..., -1:].clamp_min(1e-6)
    return floats


def stored_like(floats: torch.Tensor, pixels: torch.Tensor) -> torch.Tensor:
    """Undoes `as_floats`."""
    return ((floats * 255).round_().clamp_(0, 255) if pixels.dtype == torch.uint8 else floats).to(pixels)


def _continue_rows(canvas: torch.Tensor, start: int, end: int, continuation: Continuation, alpha: bool) -> None:
    """Paints the rows before `start` and from `end` on."""
    known = canvas[start:end]
    depth = max(1, round(_BLUR_DEPTH * len(known)))
    if start:
        lines, mixes = continuation(known[:depth], start)
        _paint(canvas[:start], lines, mixes.flip(0), alpha)
    if end < len(canvas):
        lines, mixes = continuation(known[-depth:].flip(0), len(canvas) - end)
        _paint(canvas[end:], lines, mixes, alpha)


def _paint(rows: torch.Tensor, lines: torch.Tensor, mixes: torch.Tensor, alpha: bool) -> None:
    lines, mixes = lines.to(rows.device), mixes.to(rows.device)
    step = max(1, STRIP_PIXELS // rows.shape[1])
    for strip, mix in zip(rows.split(step), mixes.split(step), strict=True):
        colours = torch.tensordot(mix, lines, dims=1)
        strip.copy_(stored_like(unweighted(colours) if alpha else colours, rows))


def _mixable(pixels: torch.Tensor, alpha: bool) -> torch.Tensor:
    floats = as_floats(pixels.cpu())
    return weighted_by_alpha(floats) if alpha else floats


def _stretched(line: torch.Tensor, length: int) -> torch.Tensor:
    return resampled(line[None], (length, 1))[0]


def _border(pixels: torch.Tensor, alpha: bool) -> torch.Tensor:
    return _mixable(torch.cat([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), alpha)


def _blurred(rows: torch.Tensor, count: int, alpha: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The blur grows from nothing at the edge, so there is no seam, and no shape lasts for long."""
    rows, length = _mixable(rows, alpha), rows.shape[1]
    levels = torch.log2(_BLUR_PER_PIXEL * torch.arange(1, count + 1))
    levels = levels.clamp(max=max(0.0, float(np.log2(length / 3))))
    steps = torch.arange(int(levels.max()) + 2)
    lines = [_softened(rows[: max(1, 2**step // 4)].mean(dim=0), 2**step) for step in steps.tolist()]
    mixes = (1 - (levels[:, None] - steps).abs()).clamp_min(0)
    return torch.stack(lines), mixes


def _softened(line: torch.Tensor, reach: int) -> torch.Tensor:
    length = len(line)
    line = _stretched(line, max(1, length // reach))
    # Growing by doubles rounds off the corners that one linear stretch would leave.
    while len(line) < length:
        line = _stretched(line, min(length, 2 * len(line)))
    return line


def _ground(
    rows: torch.Tensor, count: int, alpha: bool, usual: NDArray[np.float32]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The ground's colour along the edge, passing behind whatever touches it. A busy edge gives one flat colour."""
    edge = _mixable(rows[:_GROUND_ROWS], alpha).mean(dim=0)
    samples = _stretched(edge, _GROUND_SAMPLES).numpy()
    typical = _typical(samples)
    guesses = (usual, np.linspace(samples[0], samples[-1], len(samples)), typical)
    fits = (_smooth_ground(samples, guess) for guess in guesses)
    ground = next((fit for fit in fits if fit is not None), typical[None])
    line = _stretched(torch.from_numpy(ground).float(), len(edge))
    return line[None], torch.ones(count, 1)


def _typical(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    """One of the colours. Each channel's own median could add up to a tint that the picture doesn't have."""
    few = colours[:: max(1, len(colours) // _GROUND_SAMPLES)]
    return few[np.abs(few[:, None] - few).sum(axis=(1, 2)).argmin()]


def _smooth_ground(samples: NDArray[np.float32], guess: NDArray[np.float32]) -> NDArray[np.float32] | None:
    """The smooth curve that the samples near `guess` lie on, or None if too few do."""
    places = np.linspace(-1, 1, len(samples))
    for degree, tolerance in _GROUND_FITS:
        near = np.abs(samples - guess).max(axis=1) <= tolerance
        if near.mean() < _LEAST_GROUND:
            return None
        terms = legendre.legvander(places, degree)
        guess = terms @ np.linalg.lstsq(terms[near], samples[near], rcond=None)[0]
    # Behind the subject nothing holds the curve, so it is bridged by a straight line.
    return np.stack([np.interp(places, places[near], channel[near]) for channel in guess.T], axis=1)
