"""The mistakes that users notice, on composites of the sample pictures."""

import numpy as np
import pytest
from pictures import STREET_HEAD, box_iou, holds, panned
from PIL import Image, ImageDraw, ImageOps

from cropper_core import Box, crop, crop_formats
from cropper_core.geometry import overlap
from cropper_core.library.folder import open_library

pytestmark = pytest.mark.slow

each_engine = pytest.mark.parametrize("engine", ["best", "fast"])
# Her head and torso.
WOMAN = Box(150, 14, 100, 200)


def is_clear_of(box, other):
    return overlap(np.array(box.edges), np.array(other.edges)) == 0


@each_engine
def test_two_people_are_both_kept_if_they_fit_and_otherwise_one_is_kept_whole(street, engine):
    [left] = panned(street.crop((0, 0, 330, 400)), [270], (600, 400))
    [right] = panned(street.crop((70, 0, 400, 400)), [0], (330, 400))
    people = [WOMAN._replace(x=WOMAN.x + shift) for shift in (270, 530)]
    both, one = (crops[0].box for crops in crop_formats(np.hstack([left, right]), ["5:4", "9:16"], engine))
    assert all(holds(both, person) for person in people)
    assert any(holds(one, kept) and is_clear_of(one, other) for kept, other in (people, people[::-1]))


@each_engine
@pytest.mark.parametrize("darker", [0, 1])
@pytest.mark.parametrize("nearer", [0, 1])
def test_of_two_like_people_the_one_nearer_the_middle_is_kept_however_light_they_are(street, engine, darker, nearer):
    pair = [np.array(street.crop((110, 0, 290, 200))) for _ in range(2)]
    pair[darker] = (255 * (pair[darker] / 255) ** 1.7).astype(np.uint8)
    filler = np.full((200, 90, 3), 110, np.uint8)
    picture = np.hstack([*pair, filler] if nearer else [filler, *pair])
    head = Box(*STREET_HEAD)
    assert holds(crop(picture, "9:16", engine=engine)[0].box, head._replace(x=head.x - 110 + (180 if nearer else 90)))


@each_engine
@pytest.mark.parametrize("place", [0, 620])
def test_an_animal_off_centre_is_kept(engine, place):
    library = open_library()
    [cat] = [library.thumbnail(example) for example in library if "chelsea" in example.source]
    canvas = Image.new("RGB", (900, 400), (150, 125, 105))
    canvas.paste(cat.resize((280, 186)), (place, 150))
    assert holds(crop(canvas, "1:1", engine=engine)[0].box, (place + 60, 170, 160, 150))


@each_engine
@pytest.mark.parametrize("corner", [(10, 330), (215, 215), (20, 120)])
def test_a_title_is_kept_or_left_out_whole(street, engine, corner):
    draw, style = ImageDraw.Draw(street), {"font_size": 36, "stroke_width": 2}
    draw.text(corner, "BIG SALE", "white", stroke_fill="black", **style)
    title = Box.from_edges(draw.textbbox(corner, "BIG SALE", **style))
    for [best] in crop_formats(street, [None, "16:9", "4:5"], engine):
        assert (holds(best.box, title) or is_clear_of(best.box, title)) and holds(best.box, STREET_HEAD)


@each_engine
def test_a_mirrored_picture_gives_the_mirrored_crop(rider, engine):
    for ratio in (None, "9:16", "16:9"):
        plain, mirrored = (crop(picture, ratio, engine=engine)[0].box for picture in (rider, ImageOps.mirror(rider)))
        assert box_iou(plain, mirrored._replace(x=rider.width - mirrored.x - mirrored.width)) >= 0.98


@each_engine
def test_a_head_too_large_for_the_crop_is_still_its_subject(street, engine):
    close_up = street.crop((140, 10, 260, 75)).resize((600, 325))
    box = crop(close_up, "1:3", engine=engine)[0].box
    assert 185 < box.x + box.width / 2 < 425 and box.height > 250


@each_engine
@pytest.mark.parametrize("tightness", [0.6, 0.8, 1])
def test_a_tight_crop_keeps_a_head_at_the_edge(street, engine, tightness):
    for [best] in crop_formats(street, ["1:1", "4:5"], engine, tightness=tightness):
        assert holds(best.box, STREET_HEAD)
