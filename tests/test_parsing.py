import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropper_core import InputError
from cropper_core.parsing import parse_format, parse_least_size, parse_ratio


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("16:9", 16 / 9),
        ("16/9", 16 / 9),
        (" 16 : 9 ", 16 / 9),
        ("16×9", 16 / 9),
        ("1.91:1", 1.91),
        ("1,5", 1.5),
        (2, 2),
    ],
)
def test_ratios_as_people_type_them(typed, value):
    assert parse_format(typed) == (pytest.approx(value), None)


@pytest.mark.parametrize("typed", ["0:1", "1:0", "abc", "", "-1:2", "1:2:3", "nan", float("inf"), 0, True, "1000:1"])
def test_bad_ratios_are_refused_by_name(typed):
    with pytest.raises(InputError, match=re.escape(repr(typed))):
        parse_ratio(typed)


def test_formats_that_are_sizes_or_free():
    assert parse_format("1200x630") == parse_format("1200 × 630") == parse_format((1200, 630)) == (None, (1200, 630))
    assert parse_format("Free") == parse_format(None) == (None, None)


def test_least_sizes():
    assert [parse_least_size(given) for given in (64, "64", "64x32", (0, 32))] == [
        (64, 64),
        (64, 64),
        (64, 32),
        (1, 32),
    ]


@given(st.integers(1, 100), st.integers(1, 100), st.sampled_from([":", "/", " : "]))
def test_any_two_numbers_divide(width, height, separator):
    assert parse_ratio(f"{width}{separator}{height}") == width / height


@given(st.text() | st.text("0123456789:/x×., e-²٣", max_size=12))
def test_any_text_gives_a_usable_format_or_an_input_error(text):
    try:
        ratio, size = parse_format(text)
    except InputError:
        return
    assert ratio is None or 0.01 <= ratio <= 100
    assert size is None or min(size) >= 1
