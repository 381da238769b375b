"""Geometry alone must enforce the constraints, whatever box a proposer gives."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pictures import holds, mask_of

from cropper_core import Box, ConstraintError, InputError
from cropper_core.constraints.space import crop_space
from cropper_core.constraints.value import Constraints
from cropper_core.search.dense import grid

NO_HEADS = np.empty((0, 4), dtype=int)

sizes = st.tuples(st.integers(1, 400), st.integers(1, 400))
ratios = st.sampled_from([1, 16 / 9, 9 / 16, 0.8, 1.91]) | st.floats(0.05, 20)
multiples = st.sampled_from([1, 1, 2, 8, 64])


@st.composite
def boxes_in(draw, size):
    x, y = (draw(st.integers(0, side - 1)) for side in size)
    return Box(x, y, draw(st.integers(1, size[0] - x)), draw(st.integers(1, size[1] - y)))


def crops(size, /, heads=NO_HEADS, **settings):
    """The space, and what it makes of the search grid and of wild boxes: inverted, huge, outside."""
    space = crop_space(size, Constraints.parse(**settings), np.array(heads))
    wild = np.random.default_rng(0).uniform(-0.5, 1.5, (30, 4)) * [*size, *size]
    return space, [Box.from_edges(edges) for edges in space.project(np.vstack([wild, grid(size, space.ratio)]))]


def largest(boxes):
    return max(boxes, key=lambda box: box.area)


@pytest.mark.slow
@given(sizes, st.none() | ratios)
def test_boxes_are_inside_and_at_the_ratio_and_the_largest_is_among_them(size, ratio):
    _, boxes = crops(size, ratio=ratio)
    for box in boxes:
        assert box.width >= 1 and box.height >= 1 and holds((0, 0, *size), box)
        assert ratio is None or min(abs(box.width - box.height * ratio), abs(box.height - box.width / ratio)) <= 1
    biggest = largest(boxes)
    assert biggest[2:] == size if ratio is None else (biggest.width == size[0] or biggest.height == size[1])


@pytest.mark.slow
@given(st.data(), sizes, st.none() | ratios, st.floats(0, 1))
def test_a_subject_that_fits_is_never_cut(data, size, ratio, margin):
    subject = data.draw(boxes_in(size))
    space, boxes = crops(size, ratio=ratio, keep=mask_of(size, subject), margin=margin)
    if ratio is None or (subject.width <= size[1] * ratio and subject.height <= size[0] / ratio):
        assert not space.subject_cut
    assert all(holds(box, subject) != space.subject_cut for box in boxes)


@pytest.mark.slow
@given(st.data(), sizes, st.none() | ratios, multiples, st.floats(0, 1))
def test_some_of_the_subject_is_always_kept(data, size, ratio, multiple, margin):
    assume(min(size) >= multiple)
    mask = mask_of(size, *data.draw(st.lists(boxes_in(size), min_size=1, max_size=3)))
    _, boxes = crops(size, ratio=ratio, keep=mask, multiple_of=multiple, margin=margin)
    assert all(mask[y : y + height, x : x + width].any() for x, y, width, height in boxes)


@pytest.mark.slow
@given(st.data(), sizes, st.none() | ratios, multiples, st.integers(1, 60))
def test_all_constraints_hold_together(data, size, ratio, multiple, least):
    subject, unwanted = data.draw(st.none() | boxes_in(size)), data.draw(boxes_in(size))
    avoid = mask_of(size, unwanted)
    try:
        space, boxes = crops(size, ratio=ratio, keep=subject, avoid=avoid, multiple_of=multiple, min_size=least)
    except ConstraintError:
        return
    for box in boxes:
        assert holds((0, 0, *size), box) and min(box[2:]) >= least
        assert box.width % multiple == box.height % multiple == 0
        assert not (avoid & mask_of(size, box)).any()
        assert subject is None or space.subject_cut or holds(box, subject)
        assert (
            ratio is None or min(abs(box.width - box.height * ratio), abs(box.height - box.width / ratio)) <= multiple
        )


@pytest.mark.slow
@given(st.data(), st.tuples(st.integers(20, 300), st.integers(20, 300)))
def test_a_gap_in_the_avoid_mask_is_always_found(data, size):
    gap = data.draw(boxes_in(size))
    assume(gap.width >= 0.1 * size[0] + 1 and gap.height >= 0.1 * size[1] + 1)
    _, boxes = crops(size, avoid=~mask_of(size, gap))
    assert all(holds(gap, box) for box in boxes)


@pytest.mark.slow
@given(st.data(), sizes, sizes)
def test_a_rescaled_box_stays_inside_and_doubling_is_exact(data, size, other):
    box = data.draw(boxes_in(size))
    assert holds((0, 0, *other), box.rescaled(size, other)) and box.rescaled(size, other).area > 0
    assert box.rescaled(size, (2 * size[0], 2 * size[1])) == tuple(2 * number for number in box)


def test_ratio_and_multiple_are_both_exact_where_they_can_be():
    _, boxes = crops((1000, 1000), ratio="16:9", multiple_of=8)
    assert all(abs(box.width - box.height * 16 / 9) <= 1 for box in boxes)


def test_the_multiple_wins_over_the_ratio():
    _, boxes = crops((1000, 1000), ratio="16:9", multiple_of=64)
    assert largest(boxes)[2:] == (960, 512)


def test_the_margin_is_kept_or_said_to_be_reduced():
    space, boxes = crops((400, 400), keep=Box(150, 100, 50, 100), margin=0.2)
    assert all(holds(box, (130, 80, 90, 140)) for box in boxes) and not space.notes
    space, _ = crops((400, 400), ratio="1:2", keep=Box(100, 100, 190, 100), margin=0.2)
    assert "margin" in space.notes[0] and not space.subject_cut


def test_an_output_size_is_a_least_size_where_the_source_allows():
    assert min(box.width for box in crops((2000, 2000), size=(1600, 900))[1]) == 1600
    assert {box[2:] for box in crops((800, 800), size=(1600, 900))[1]} == {(800, 450)}


def test_a_tall_subject_keeps_its_head_wherever_that_is():
    space, boxes = crops((400, 800), heads=[[180, 600, 230, 680]], ratio="2:1", keep=Box(150, 50, 100, 700))
    assert all(holds(box, (180, 600, 50, 80)) for box in boxes)
    assert space.subject_cut and "head" in space.notes[0]


def test_a_tall_subject_with_no_head_of_its_own_keeps_its_top():
    _, boxes = crops((400, 800), heads=[[0, 600, 50, 680]], ratio="2:1", keep=Box(150, 50, 100, 700))
    assert all(holds(box, (150, 50, 100, 100)) for box in boxes)


def test_a_wide_subject_with_no_head_found_keeps_its_highest_part():
    head, neck, body = (20, 20, 80, 30), (70, 20, 30, 200), (70, 200, 320, 180)
    _, boxes = crops((400, 400), ratio="9:16", keep=mask_of((400, 400), head, neck, body))
    assert all(holds(box, head) for box in boxes)


def test_of_two_distant_subjects_the_larger_is_kept_not_the_gap():
    mask = mask_of((900, 300), (10, 100, 30, 30), (700, 50, 150, 200))
    _, boxes = crops((900, 300), ratio="1:1", keep=mask)
    assert all((mask & mask_of((900, 300), box)).sum() >= 0.6 * 150 * 200 for box in boxes)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"min_size": 500}, "min_size.*500x500"),
        ({"ratio": "16:9", "min_size": (10, 290)}, "ratio 16:9 and least size"),
        ({"multiple_of": 512}, "multiple_of 512"),
        ({"keep": Box(10, 10, 100, 100), "avoid": Box(50, 50, 5, 5)}, "keep mask and the avoid mask"),
        ({"avoid": Box(0, 0, 400, 300)}, "avoid mask"),
        ({"ratio": "1:1", "size": (1920, 1080)}, "1920x1080.*ratio 1:1"),
        ({"size": (1920, 1080), "multiple_of": 64}, "1920x1080.*multiple_of 64"),
    ],
)
def test_constraints_that_cannot_be_met_are_named(settings, named):
    with pytest.raises(ConstraintError, match=named):
        crops((400, 300), **settings)


@pytest.mark.parametrize("settings", [{"margin": -1}, {"tightness": float("nan")}, {"multiple_of": 2.5}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Constraints.parse(**settings)
