"""A picture gets the same crops in a batch as alone."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import STREET_WOMAN, box_iou
from PIL import ImageOps

from cropper_core import Box, ConstraintError, InputError
from cropper_core.constraints.value import Constraints
from cropper_core.engines import Engine, load_engine
from cropper_core.imaging.previews import preview_pixels
from cropper_core.imaging.thumbnails import thumbnail
from cropper_core.scorers.ranker.scorer import Ranker
from cropper_core.support.batching import in_groups

FORMATS = [
    Constraints.parse("9:16"),
    Constraints.parse("9:16", multiple_of=64),
    Constraints.parse("1:1", tightness=0.7),
    Constraints.parse("1:1", keep=STREET_WOMAN),
    Constraints.parse("1:1", STREET_WOMAN),
    Constraints(),
]


@given(st.lists(st.integers(0, 20)))
def test_grouped_work_comes_back_in_order(numbers):
    groups = []
    results = in_groups(lambda some: groups.append(some) or [-each for each in some], numbers, lambda each: each % 3)
    assert results == [-each for each in numbers] and len(groups) == len({each % 3 for each in numbers})


@pytest.mark.parametrize("name", ["fast", pytest.param("fang", marks=pytest.mark.slow)])
@pytest.mark.parametrize("plan", [FORMATS, FORMATS[1:2], FORMATS * 2], ids=["all", "one", "twice"])
def test_a_plan_changes_no_crop(street, rider, name, plan):
    engine, pictures = load_engine(name), [street, ImageOps.expand(rider, (0, 60)), rider.resize((700, 400))]
    for at, image in engine.analyse_each(enumerate(pictures), lambda at, image: plan):
        for planned, alone in zip(image.crop(FORMATS, 3), engine.analyse(pictures[at]).crop(FORMATS, 3), strict=True):
            assert [(each.box, each.notes) for each in planned] == [(each.box, each.notes) for each in alone]
        assert not image.analysis.searched_ahead


def test_what_one_picture_cannot_meet_fails_it_alone(street):
    wanted = [Constraints.parse("1:1", min_size=300)]
    pictures = enumerate([street, street.resize((200, 200)), street])
    first, small, last = (image for _, image in load_engine("fast").analyse_each(pictures, lambda at, image: wanted))
    assert first.crop(wanted) == last.crop(wanted)
    with pytest.raises(ConstraintError, match="least size"):
        small.crop(wanted)


def test_a_dark_picture_on_another_scale_is_not_hidden_by_its_batch():
    batch = torch.rand(64, 32, 32, 3)
    batch[5, 0] = 3
    with pytest.raises(InputError, match="floats from 0 to 1"):
        thumbnail(batch, (16, 16))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_thumbnails_of_a_batch_are_those_of_its_pictures(channels):
    batch = torch.rand(3, 200, 90, channels)
    assert torch.equal(thumbnail(batch, (16, 20), 3), torch.stack([thumbnail(each, (16, 20), 3) for each in batch]))


@pytest.mark.parametrize("shape", [(90, 120, 3), (90, 120, 1), (700, 900, 3), (700, 1300, 4)])
def test_a_preview_dims_its_own_copy(shape):
    pixels = torch.ones(shape)
    preview = preview_pixels(pixels, [Box(30, 30, 50, 50)])
    inside = 55 * len(preview) // shape[0]
    assert preview[-1, -1, 0] < 0.5 < preview[inside, inside, 2] and (pixels == 1).all()


@pytest.mark.parametrize("name", ["fast", pytest.param("best", marks=pytest.mark.slow)])
def test_bfloat16_gives_the_crops_of_full_precision(street, rider, name):
    full, half = (Engine(Ranker.load(name, torch.device("cpu"), (), each)) for each in (torch.float32, torch.bfloat16))
    overlaps = [
        box_iou(first[0].box, second[0].box)
        for picture in (street, rider)
        for first, second in zip(full.analyse(picture).crop(FORMATS), half.analyse(picture).crop(FORMATS), strict=True)
    ]
    assert np.mean(overlaps) > 0.97
