import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropper_core import InputError
from cropper_core.constraints.parsing import describe_ratio, parse_format, parse_least_size, parse_ratio
from cropper_core.constraints.value import Constraints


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


@pytest.mark.parametrize(
    ("typed", "ratio"),
    [
        *[((16, 9), 16 / 9), ([1.91, 1], 1.91), ("24x36", 2 / 3), ("36 x 24", 1.5), ("50x70", 5 / 7), ("12x12", 1)],
        *[("8.5x11", 8.5 / 11), ('8" x 10"', 0.8), ("21x29,7 cm", 21 / 29.7), ("210x297mm", 210 / 297)],
        *[("1.618x1", 1.618), ("1:1,5", 1 / 1.5), ("70x100", 0.7)],
    ],
)
def test_print_sizes_and_small_pairs_are_ratios(typed, ratio):
    assert parse_format(typed) == (pytest.approx(ratio), None)


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        *[("16x16", (16, 16)), ("50x50", (50, 50)), ("64x48", (64, 48)), ("24x36px", (24, 36))],
        *[("1,200x630", (1200, 630)), ("1.920 x 1.080", (1920, 1080)), ("630x1 200", (630, 1200))],
    ],
)
def test_icons_and_grouped_digits_are_sizes(typed, size):
    assert parse_format(typed) == (None, size)


@pytest.mark.parametrize("typed", ["3:2,2", "2,16:9", "8,5x11"])
def test_a_comma_that_can_be_read_two_ways_is_refused(typed):
    with pytest.raises(InputError, match="may be a decimal mark"):
        parse_ratio(typed)


@pytest.mark.parametrize(("ratio", "size"), [("1.91:1", (1200, 630)), ("16:9", (1344, 768)), ("2:3", (832, 1216))])
def test_a_size_wins_over_the_ratio_that_people_call_it(ratio, size):
    wanted = Constraints.parse(ratio, size=size)
    assert (wanted.size, wanted.ratio) == (size, size[0] / size[1])


def test_a_size_of_another_shape_conflicts():
    with pytest.raises(InputError, match="1080x1350 conflicts with the ratio 9:16"):
        Constraints.parse("9:16", size="1080x1350")


@pytest.mark.parametrize("typed", ["9:16", "16:9", "1:1", "21:9", "1.91:1", "1:2.39", "4:5", "100:1"])
def test_ratios_are_described_as_they_are_typed(typed):
    assert describe_ratio(parse_ratio(typed)) == typed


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


@given(
    st.text() | st.text("0123456789:/x×., e-²٣", max_size=12) | st.from_regex(r"\d{1,5}[:x/]\d{1,5}", fullmatch=True)
)
def test_any_text_gives_a_usable_format_or_an_input_error(text):
    try:
        ratio, size = parse_format(text)
    except InputError:
        return
    assert ratio is None or 0.01 <= ratio <= 100
    assert size is None or min(size) >= 1
