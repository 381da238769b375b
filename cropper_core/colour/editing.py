"""Applies steps to pixels, in floats."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from ..geometry import Size
from ..imaging.pixels import BACKDROP, as_floats, has_alpha, size_of
from ..imaging.thumbnails import MODEL_ROWS, thumbnail
from ..support.threads import Item
from .steps import Edit

SAMPLE_SIDE = 128

# What PIL's grey is made of.
_LUMA = (0.299, 0.587, 0.114)
# Rows are edited in blocks that stay in the processor's cache through all the steps.
_BLOCK_PIXELS = 2**16
_MOST_SAMPLED = 32
_NEARLY = 0.02
_GRAPHIC_SHARE = 0.5
_TINY = 1e-9
# How many times the amount multiplies red, green and blue.
_BALANCE_POWERS = {"warmth": (1.0, 0.0, -1.0), "tint": (0.0, -1.0, 0.0)}
_NEARLY_CLIPPED = 0.96


def luma(colours: Tensor) -> Tensor:
    """[..., 1] from [..., 3], or from grey."""
    return colours if colours.shape[-1] == 1 else (colours @ colours.new_tensor(_LUMA))[..., None]


def adjusted(colours: Tensor, name: str, amount: Tensor | float, mean: Tensor | float = 0.5) -> Tensor:
    """One step. Contrast turns about `mean`."""
    if name in _BALANCE_POWERS:
        return _balanced(colours, amount ** colours.new_tensor(_BALANCE_POWERS[name]))
    if name == "exposure":
        return _exposed(colours, amount)
    if name == "vibrance":
        return _vivid(colours, amount)
    if name == "gamma":
        return colours.clamp(_TINY, 1) ** (1 / amount)
    if name == "curve":
        return (colours + 2 * (amount - 1) * colours * (1 - colours) * (2 * colours - 1)).clamp_(0, 1)
    if name == "saturation":
        grey = luma(colours)
        return (colours - grey).mul_(amount).add_(grey).clamp_(0, 1)
    if name == "black":
        return ((colours - amount) / (1 - amount)).clamp_(0, 1)
    if name == "contrast":
        return (colours * amount).add_(mean * (1 - amount)).clamp_(0, 1)
    return (colours * amount if name == "brightness" else colours / amount).clamp_(0, 1)


def keeping_grey_level(gains: Tensor) -> Tensor:
    return gains / luma(gains)


def _balanced(colours: Tensor, gains: Tensor) -> Tensor:
    if colours.shape[-1] == 1:
        return colours
    balanced = (colours * keeping_grey_level(gains)).clamp_(0, 1)
    # A clipped channel was brighter than it says. Turning it down would tint a white sky.
    clipped = ((colours - _NEARLY_CLIPPED) / (1 - _NEARLY_CLIPPED)).clamp_(0, 1)
    return balanced.lerp(highest(balanced), clipped)


def _exposed(colours: Tensor, amount: Tensor | float) -> Tensor:
    """The gain eases off so that white stays white. All channels get the same, so bright skin keeps its colour."""
    gain = amount * (1 + (amount**2 - 1) * highest(colours) ** 2).rsqrt()
    return (colours * gain).clamp_(0, 1)


def _vivid(colours: Tensor, amount: Tensor | float) -> Tensor:
    """No channel goes more than halfway to white, or all the way to black."""
    grey, high, low = luma(colours), highest(colours), -highest(-colours)
    room_above = (1 - high) / (high - grey + 1e-4)
    room_below = low / (grey - low + 1e-4)
    most = 1 + torch.minimum(0.5 * room_above, 0.9 * room_below)
    return (grey + (colours - grey) * most.clamp(max=amount)).clamp_(0, 1)


def highest(colours: Tensor) -> Tensor:
    """As `amax`, which is several times slower over so short an axis."""
    return reduce(torch.maximum, colours.split(1, dim=-1))


def spread_of(items: Sequence[Item]) -> list[Item]:
    """Enough of a batch to stand for it."""
    return [items[round(at)] for at in torch.linspace(0, len(items) - 1, min(len(items), _MOST_SAMPLED)).tolist()]


def sample_of(images: Sequence[Tensor]) -> Tensor:
    """[N, 3]: the visible colours of thumbnails of `images`, or of an even spread of them."""
    samples = [torch.empty(0, 3)]
    for pixels in spread_of(images):
        width, height = size_of(pixels)
        colours, visible = visible_thumbnail(pixels, (min(width, SAMPLE_SIDE), min(height, SAMPLE_SIDE)))
        samples.append(colours[visible])
    joined = torch.cat(samples)
    return joined if len(joined) else torch.full((1, 3), 0.5)


def visible_thumbnail(pixels: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """A thumbnail's own colours, in main memory, and which of them show."""
    colours = thumbnail(pixels, size, MODEL_ROWS).cpu()
    if not has_alpha(pixels):
        return colours, torch.ones(colours.shape[:2], dtype=torch.bool)
    # The thumbnail has grey behind it, which is taken out again.
    alpha = thumbnail(pixels[..., -1:], size, MODEL_ROWS).cpu()
    colours = (colours - BACKDROP) / alpha.clamp_min(_TINY) + BACKDROP
    return colours.clamp(0, 1), alpha[..., 0] > alpha.max() / 2


def photos_in(images: Sequence[Tensor]) -> list[Tensor]:
    """An even spread of `images`, less what says nothing of a photo's colour: plain borders, and flat graphics."""
    photos = (_without_border(pixels) for pixels in spread_of(images) if not _is_graphic(pixels))
    return [pixels for pixels in photos if pixels.numel()]


def _grid(pixels: Tensor) -> tuple[Tensor, int, int]:
    """Single pixels at even steps, since averaging would hide thin lines and text; and those steps."""
    down, across = (max(1, side // SAMPLE_SIDE) for side in pixels.shape[:2])
    return as_floats(pixels[::down, ::across]).cpu(), down, across


def _without_border(pixels: Tensor) -> Tensor:
    grid, down, across = _grid(pixels)
    colours = grid[..., :-1] if has_alpha(grid) else grid
    blank = (colours.amax(dim=2) < _NEARLY) | (colours.amin(dim=2) > 1 - _NEARLY)
    rows, columns = (blank.all(dim=axis).logical_not().nonzero() for axis in (1, 0))
    if not len(rows):
        return pixels[:0]
    return pixels[rows[0] * down : rows[-1] * down + 1, columns[0] * across : columns[-1] * across + 1]


def _is_graphic(pixels: Tensor) -> bool:
    """Screenshots, diagrams and titles are mostly areas of one exact colour, which was chosen on purpose."""
    grid = _grid(pixels)[0]
    inner = grid[:-1, :-1]
    flat = ((inner == grid[1:, :-1]) & (inner == grid[:-1, 1:])).all(dim=2)
    return bool((flat[inner[..., -1] > 0.5] if has_alpha(grid) else flat).float().mean() > _GRAPHIC_SHARE)


def edited_sample(sample: Tensor, edit: Edit) -> tuple[Tensor, list[float]]:
    """The sample after `edit`, and its mean grey before each step."""
    means = []
    for name, amount in edit:
        means.append(float(luma(sample).mean()))
        sample = adjusted(sample, name, amount, means[-1])
    return sample, means


def edited(pixels: Tensor, edit: Edit, means: Sequence[float], into: Tensor | None = None) -> Tensor:
    """`pixels` after `edit`, with their alpha. uint8 is rounded once, at the end.

    Contrast turns about `means`, from `edited_sample`, so frames that share them map each colour alike.
    """
    result = pixels.clone() if into is None else into.copy_(pixels)
    rows = max(1, _BLOCK_PIXELS // pixels.shape[1]) if pixels.device.type == "cpu" else len(pixels)
    for block in (result[..., :-1] if has_alpha(pixels) else result).split(rows) if edit else ():
        colours = as_floats(block)
        for (name, amount), mean in zip(edit, means, strict=True):
            colours = adjusted(colours, name, amount, mean)
        block.copy_(colours.mul_(255).round_() if pixels.dtype == torch.uint8 else colours)
    return result


def edited_alone(pixels: Tensor, edit: Edit) -> Tensor:
    """For a picture that shares its edit with no other."""
    return edited(pixels, edit, edited_sample(sample_of([pixels]), edit)[1])
