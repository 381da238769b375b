"""Masks as segmenters, editors and compressors really give them."""

import io

import numpy as np
import pytest
import torch
from pictures import mask_of
from PIL import Image, ImageFilter

from cropper_core.imaging.masks import bounds, decoded_mask, read_mask

SIZE = (120, 80)
REGIONS = [mask_of(SIZE, (5 + 18 * at, 10 + 8 * at, 12, 12)) for at in range(6)]


def read(source):
    return read_mask(decoded_mask(source), SIZE, "mask")


@pytest.mark.parametrize("count", [2, 3, 4, 6])
@pytest.mark.parametrize(
    "convert", [lambda x: x, lambda x: x.astype(np.uint8) * 255, lambda x: torch.from_numpy(x)[:, None].float()]
)
def test_a_stack_marks_every_mask_in_it(count, convert):
    stack = np.stack(REGIONS[:count])
    assert np.array_equal(read(convert(stack)), stack.any(axis=0))


@pytest.mark.parametrize("labels", [(1, 2, 5), (1, 18, 62), (60, 128, 255), (1, 300, 1000)])
@pytest.mark.parametrize("kind", [np.int32, np.uint16, np.float32])
def test_a_map_of_labels_marks_every_label(labels, kind):
    labelled = sum(label * region for label, region in zip(labels, REGIONS, strict=False)).astype(kind)
    assert np.array_equal(read(labelled), labelled > 0)


@pytest.mark.parametrize("ground", [0, 255, None])
def test_a_cut_out_with_its_channels_first_is_read_by_its_alpha(ground):
    colours = np.random.default_rng(0).integers(256, size=(3, *SIZE[::-1]), dtype=np.uint8)
    if ground is not None:
        colours[:, ~REGIONS[0]] = ground
    assert np.array_equal(read(np.concatenate([colours, REGIONS[0][None] * np.uint8(255)])), REGIONS[0])


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "blur"])
def test_soft_edges_and_compression_are_no_labels(kind):
    picture, file = Image.fromarray(mask_of(SIZE, (40, 20, 40, 40))).convert("L"), io.BytesIO()
    if kind == "blur":
        picture = picture.filter(ImageFilter.GaussianBlur(6))
    else:
        picture.save(file, kind, quality=40)
        picture = Image.open(file)
    assert np.abs(bounds(read(picture)) - [40, 20, 80, 60]).max() <= 1
