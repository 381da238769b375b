"""Step 1: the saliency map and the blurred gradient."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ...colour.lab import to_lab
from ...imaging.pixels import resampled, size_of
from ...imaging.thumbnails import MODEL_ROWS, thumbnail

SIDE = 128
"""Every image is squeezed to a square of this side, so that a crop doesn't depend on the resolution."""

_PATCH = 9
_PATTERN_SIDES = (SIDE, SIDE // 2, SIDE // 4)
_REGIONS = 16
_PRIOR_SPREAD = 0.25
_CENTRE_WEIGHT = 5.0
_GRADIENT_BLUR = 1.5
_TINY = 1e-6


def lab_planes(pixels: Tensor) -> Tensor:
    """[1, 3, SIDE, SIDE], on the CPU."""
    return to_lab(thumbnail(pixels, (SIDE, SIDE), MODEL_ROWS).cpu()).permute(2, 0, 1)[None] / 100


def saliency(lab: Tensor) -> Tensor:
    """[SIDE, SIDE] from 0 to 1, after Margolin et al. 2013: distinct in pattern and in colour, and clustered."""
    pattern = sum(_scaled(_resized(_pattern(_resized(lab, side)), SIDE)) for side in _PATTERN_SIDES)
    distinct = _scaled(_blurred(pattern * _colour(lab), 1.5))[0, 0]
    return _scaled(distinct * _prior(distinct))


def saliency_map(pixels: Tensor) -> Tensor:
    """[height, width] from 0 to 1."""
    return resampled(saliency(lab_planes(pixels))[..., None], size_of(pixels))[..., 0].clamp_(0, 1)


def gradient(lab: Tensor) -> Tensor:
    """[SIDE, SIDE]. The blur removes fine texture, which is no object's edge."""
    across, down = torch.gradient(_blurred(lab, _GRADIENT_BLUR)[0], dim=(1, 2))
    return (across**2 + down**2).sum(dim=0).sqrt()


def _pattern(lab: Tensor) -> Tensor:
    """Each patch's L1 distance from the average patch, along the principal components of the image's patches."""
    padded = functional.pad(lab[:, :1], [_PATCH // 2] * 4, mode="reflect")
    patches = functional.unfold(padded, _PATCH)[0].T
    patches = patches - patches.mean(dim=1, keepdim=True)
    patches = patches - patches.mean(dim=0)
    components = torch.linalg.eigh((patches.T @ patches).double()).eigenvectors.float()
    return (patches @ components).abs().sum(dim=1).view(1, 1, *lab.shape[2:])


def _colour(lab: Tensor) -> Tensor:
    """Each pixel's mean distance in Lab from the image's regions. A grid of blocks stands in for superpixels."""
    regions, colours = (_resized(lab, side)[0].flatten(1).T for side in (_REGIONS, SIDE // 2))
    return _resized(torch.cdist(colours, regions).mean(dim=1).view(1, 1, SIDE // 2, SIDE // 2), SIDE)


def _prior(distinct: Tensor) -> Tensor:
    """Gaussians at the centres of mass of ever more distinct pixels, and one at the image's centre."""
    places = (torch.arange(SIDE) + 0.5) / SIDE
    levels = torch.linspace(0.1, 0.9, 9)
    above = (distinct > levels[:, None, None]).float() + _TINY
    weights = torch.cat([levels, torch.tensor([_CENTRE_WEIGHT])])
    gaussians = []
    for mass in (above.sum(dim=2), above.sum(dim=1)):
        centres = torch.cat([mass @ places / mass.sum(dim=1), torch.tensor([0.5])])
        gaussians.append((-((places - centres[:, None]) ** 2) / (2 * _PRIOR_SPREAD**2)).exp())
    return (gaussians[0].T * weights) @ gaussians[1]


def _scaled(values: Tensor) -> Tensor:
    """To a peak of 1. A flat picture comes out even, not as amplified rounding errors."""
    floor = 100 * _TINY
    return (values + floor) / (values.max() + floor)


def _resized(planes: Tensor, side: int) -> Tensor:
    return functional.interpolate(planes, (side, side), mode="bilinear", antialias=True)


def _blurred(planes: Tensor, sigma: float) -> Tensor:
    places = torch.arange(SIDE)
    kernel = (-((places - places[:, None]) ** 2) / (2 * sigma**2)).softmax(dim=1)
    # Numbers too small for a float's usual form make products slow.
    kernel = torch.where(kernel > _TINY, kernel, 0)
    return kernel @ planes @ kernel.T
