import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import STREET_HEAD, STREET_WOMAN, blindly_analysed, box_iou, holds, mask_of
from PIL import Image

from cropper_core import Box, InputError, crop, format_set
from cropper_core.constraints.value import Constraints
from cropper_core.geometry import overlap
from cropper_core.jobs.formats.fitting import fit_formats
from cropper_core.jobs.formats.lists import SIDES, Format, parse_formats


def in_output(formatted, box):
    """Where a box of the source lies in the output, as edges."""
    used, placed = formatted.crop.box, formatted.placement
    scale = np.tile(np.array(placed[2:]) / used[2:], 2)
    return (np.array(Box(*box).edges) - np.tile(used[:2], 2)) * scale + np.tile(placed[:2], 2)


@pytest.mark.slow
def test_the_default_set_has_names_and_exact_sizes(street):
    made = format_set(street)
    assert {each.name: each.image.size for each in made} == {
        "square": (1080, 1080),
        "portrait": (1080, 1350),
        "story": (1080, 1920),
        "wide": (1920, 1080),
        "link": (1200, 630),
    }
    assert all(holds(each.crop.box, STREET_HEAD) and not each.mask.any() and each.title is None for each in made)
    assert box_iou(made[3].crop.box, crop(street, size=(1920, 1080))[0].box) > 0.98


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1:1,4:5", [("1x1", (1080, 1080)), ("4x5", (1080, 1350))]),
        ("1,91:1, 16/9; 640×480", [("1.91x1", (2063, 1080)), ("16x9", (1920, 1080)), ("640x480", (640, 480))]),
        ("\ufeff# mine\r\nShop tile: 600x600\r\n\r\n", [("Shop_tile", (600, 600))]),
        ("# Instagram, b = 9:16\nportrait 4:5\nstory2:  9:16", [("portrait", (1080, 1350)), ("story2", (1080, 1920))]),
        ("e\u0301te\u0301 = 1:1", [("été", (1080, 1080))]),
        (1, [("1", (1080, 1080))]),
        ("1,200x630,1:1", [("1200x630", (1200, 630)), ("1x1", (1080, 1080))]),
        ("16x9,800x600", [("16x9", (1920, 1080)), ("800x600", (800, 600))]),
        ("24x36; 16x16", [("24x36", (1080, 1620)), ("16x16", (16, 16))]),
        ("3:2, 2", [("3x2", (1620, 1080)), ("2", (2160, 1080))]),
        ("../../up = 1:1", [("up", (1080, 1080))]),
        ([1.5, (64, 48)], [("1.5", (1620, 1080)), ("64x48", (64, 48))]),
    ],
)
def test_lists_as_people_type_them(text, expected):
    assert [(each.name, each.size) for each in parse_formats(text)] == expected


def test_a_title_is_a_band_of_the_output():
    story, card = parse_formats("story = 9:16, Title Top\ncard = 1200x630 title right 40 %")
    assert (story.title, card.title) == (Box(0, 0, 1080, 480), Box(720, 0, 480, 630))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no formats"),
        ("a = abc", "'abc' is not a ratio"),
        ("3:2,2", "Put a space after a comma"),
        ("1,91:1,4:5", "Put a space after a comma"),
        ("free", "needs a ratio or a size"),
        ("a = 1:1\nA = 4:5", "Two formats are named 'a'"),
        ("1:1 title middle", "A full line is"),
        ("1:1 title top 90%", "5% to 60%"),
        ("\n".join(f"{n}:50" for n in range(10, 60)), "at most 32"),
    ],
)
def test_a_bad_list_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message):
        parse_formats(text)


@pytest.mark.slow
@given(st.text("0123456789:x=,; \n%./title op", max_size=40) | st.text(max_size=20).map("{} = 1:1".format))
def test_any_text_gives_safe_names_or_a_refusal(text):
    try:
        formats = parse_formats(text)
    except InputError:
        return
    assert all(each.name[0] != "." and not set(each.name) & set("/\\:%\0") for each in formats)


@pytest.mark.slow
@pytest.mark.parametrize("side", SIDES)
def test_a_title_stays_off_the_subject(side):
    subject = Box(160, 160, 80, 80)
    formats = parse_formats(f"160x120 title {side} 35%")
    [made], _ = fit_formats(blindly_analysed((400, 400)), formats, Constraints(mask=subject))
    assert holds(made.crop.box, subject) and not made.crop.notes
    assert overlap(in_output(made, subject), np.array(made.title.edges)) == 0


@pytest.mark.slow
def test_with_no_mask_a_title_stays_off_the_head_or_says_that_it_cannot(street):
    [cut], [extended] = (format_set(street, "1:1 title top", extend=extend) for extend in (False, True))
    assert "no room for both" in cut.crop.notes[-1]
    assert in_output(extended, STREET_HEAD)[1] >= extended.title.height


@pytest.mark.slow
@pytest.mark.parametrize("convert", [lambda x: x, np.array, lambda x: torch.from_numpy(np.array(x))[None] / 255])
def test_extending_pads_with_grey_under_the_mask(street, convert):
    wide, tall = format_set(convert(street), "712x400\n225x400", mask=mask_of(street.size, STREET_WOMAN), extend=True)
    assert wide.extended and not tall.extended and holds(wide.crop.box, STREET_WOMAN)
    pixels = np.asarray(wide.image).astype(float).reshape(400, 712, 3) * (255 if torch.is_tensor(wide.image) else 1)
    assert np.abs(pixels[wide.mask] - 127.5).max() <= 0.5 and wide.mask.sum() == 400 * 312
    assert np.allclose(pixels[~wide.mask].reshape(400, 400, 3), np.array(street), atol=0.01)


def test_nothing_is_left_to_paint_along_a_side_that_the_source_fills():
    [made] = format_set(Image.new("RGB", (192, 108)), "9:16", mask=Box(20, 20, 150, 60), extend=True, engine="fast")
    assert made.extended and not made.mask[960].any()


@pytest.mark.slow
@given(st.data(), st.tuples(*[st.integers(40, 300)] * 4), st.sampled_from([None, *SIDES]))
def test_an_extended_canvas_always_shows_the_whole_subject(data, sizes, side):
    size, output = sizes[:2], sizes[2:]
    x, y = (data.draw(st.integers(0, length - 20)) for length in size)
    subject = Box(x, y, data.draw(st.integers(20, size[0] - x)), data.draw(st.integers(20, size[1] - y)))
    wanted = Format("a", output, side, 0.3 * bool(side))
    [made], _ = fit_formats(blindly_analysed(size), [wanted], Constraints(mask=subject, pad="outpaint"))
    assert made.apply(Image.new("L", size)).size == output and holds((0, 0, *output), made.placement)
    shown, body = in_output(made, subject), wanted.body_of(np.array([0.0, 0, *output]))
    slack = 2 + 0.02 * max(shown[2:] - shown[:2])
    assert (shown[:2] >= body[:2] - slack).all() and (shown[2:] <= body[2:] + slack).all()


@pytest.mark.slow
def test_the_command_saves_each_name_and_the_mask(command, street, tmp_path):
    street.save("a.png")
    (tmp_path / "list.txt").write_text("bannière = 300x100 title left\n", encoding="utf-16")
    status, out, _ = command(
        "formats", "a.png", "--list", "list.txt", "--format", "90x160", "--extend", "--json", "--out", "o"
    )
    banner = json.loads(out.splitlines()[0])
    assert status == 0 and banner["title"] == {"x": 0, "y": 0, "width": 75, "height": 100}
    assert Image.open("o/a_bannière.png").size == (300, 100) and Image.open("o/a_90x160.png").size == (90, 160)
    assert np.array_equal(
        np.array(Image.open("o/a_bannière_mask.png")) == 0, mask_of((300, 100), banner["placement"].values())
    )
