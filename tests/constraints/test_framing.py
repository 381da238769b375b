"""The geometry of directed crops, whatever the picture holds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import blindly_analysed, holds

from cropper_core import Box
from cropper_core.constraints.canvas import canvas_around
from cropper_core.constraints.shots import SHOTS, shot_frame
from cropper_core.constraints.value import Constraints
from cropper_core.subjects.faces import Face

RATIOS = st.sampled_from([None, 1.0, 9 / 16, 16 / 9, 3.0])


@st.composite
def scenes(draw):
    size = draw(st.tuples(st.integers(30, 900), st.integers(30, 900)))
    x, y = (draw(st.integers(0, side - 2)) for side in size)
    return size, Box(x, y, draw(st.integers(2, size[0] - x)), draw(st.integers(2, size[1] - y)))


def cropped(size, **options):
    return blindly_analysed(size).crop([Constraints(**options)])[0][0]


def has_ratio(box, ratio):
    return ratio is None or abs(box.width - box.height * ratio) <= max(1, ratio)


@given(scenes(), RATIOS, st.sampled_from([None, 0.3, 0.85, 1.0]))
def test_a_subject_is_whole_or_said_to_be_cut(scene, ratio, fill):
    size, subject = scene
    best = cropped(size, ratio=ratio, mask=subject, fill=fill)
    assert holds((0, 0, *size), best.box) and has_ratio(best.box, ratio) and best.canvas is None
    assert holds(best.box, subject) or (best.subject_cut and best.doubt >= 0.5 and best.notes)


@given(scenes(), RATIOS, st.sampled_from([None, 0.3, 0.85, 1.0]))
def test_with_padding_a_subject_is_always_whole(scene, ratio, fill):
    size, subject = scene
    best = cropped(size, ratio=ratio, mask=subject, fill=fill, pad="blur")
    assert holds((0, 0, *size), best.box) and holds(best.frame, best.box) and has_ratio(best.frame, ratio)
    assert holds(best.box, subject) and not best.subject_cut


@given(scenes(), RATIOS, st.floats(0.2, 0.95))
def test_fill_is_met_or_said_not_to_be(scene, ratio, fill):
    size, subject = scene
    best = cropped(size, ratio=ratio, mask=subject, fill=fill)
    assert best.notes or (np.array(subject[2:]) / best.box[2:]).max() == pytest.approx(fill, abs=0.05)


@given(st.sampled_from(["head", "shoulders", "half"]), st.floats(0.4, 2.4), st.floats(-1, 1), st.floats(0.55, 0.9))
def test_a_shot_holds_the_face_looks_into_the_frame_and_misses_the_elbows(shot, ratio, facing, crown):
    face = Face(-40, 40, -100 * crown, -42, 0, 58, facing, 1)
    left, top, right, bottom = shot_frame(shot, face, None, ratio, np.zeros(2))
    assert left < face.left and right > face.right and top < face.hairline and bottom > face.chin
    assert 0.25 <= -top / (bottom - top) <= 0.481 and (left + right) * facing >= -1e-9
    assert (right - left) / (bottom - top) == pytest.approx(ratio) and not 220 < bottom < 270
    assert bottom - top >= 100 * (SHOTS[shot].above + SHOTS[shot].below) - 1e-6


@pytest.mark.parametrize(("subject", "top"), [((0, 2, 900, 500), -500), ((0, 100, 900, 600), -1000)])
def test_a_canvas_ends_where_a_body_is_cut_off_but_not_above_a_head(subject, top):
    assert canvas_around(np.array(subject), (900, 600), 9 / 16, 0.05)[1] == top
