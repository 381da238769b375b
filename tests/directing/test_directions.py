"""Directing a crop, with the real models: by mask, words, shot, fill and pad."""

import numpy as np
import pytest
from pictures import STREET_HEAD, STREET_WOMAN, box_iou, holds, mask_of
from PIL import Image, ImageDraw, ImageOps
from vlm_server import boxes

from cropper_core import Box, InputError, SubjectNotFound, apply_crop, crop, crop_formats, find_subjects, format_set
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.geometry import areas_of, overlap
from cropper_core.subjects.words import WordFinder

ENGINES = ["fast", pytest.param("best", marks=pytest.mark.slow), pytest.param("fang", marks=pytest.mark.slow)]
# In the street enlarged twice: her face from hairline to chin, and her eyes.
FACE, EYES = Box(370, 48, 62, 74), 78


@pytest.fixture
def large(street):
    return street.resize((800, 800))


@pytest.fixture
def pair(large):
    picture = Image.new("RGB", (1600, 800))
    picture.paste(large)
    picture.paste(ImageOps.mirror(large), (800, 0))
    return picture


def product(ground="white", box=Box(420, 300, 200, 320), mode="RGB"):  # noqa: B008
    picture = Image.new(mode, (1000, 1000), ground)
    ImageDraw.Draw(picture).ellipse(box.edges, "#b03020")
    return picture


def is_about(box, subject):
    place = (np.array(subject[:2]) + np.array(subject[2:]) / 2 - box[:2]) / box[2:]
    return holds(box, subject) and np.abs(place - 0.5).max() <= 0.3 and (np.array(subject[2:]) / box[2:]).max() >= 0.25


@pytest.mark.parametrize("engine", ENGINES)
def test_a_small_subject_is_composed_around_and_keep_only_protects(large, engine):
    lamp = Box(90, 560, 70, 60)
    formats = [None, "1:1", "9:16", "16:9"]
    assert all(is_about(crops[0].box, lamp) for crops in crop_formats(large, formats, engine, mask=lamp))
    kept = crop(large, "1:1", engine=engine, keep=lamp)[0].box
    assert holds(kept, lamp) and kept.width > 400


def test_two_subjects_give_two_crops_and_several_boxes_are_one_subject(pair):
    left, right = Box(224, 24, 340, 756), Box(1036, 24, 340, 756)
    first, second = (crop(pair, mask=each, engine="fast")[0].box for each in (left, right))
    assert box_iou(first, second) < 0.3
    both = crop(pair, mask=[left, right], engine="fast")[0].box
    assert holds(both, left) and holds(both, right)


@pytest.mark.parametrize("ratio", [None, "1:1", "9:16", "16:9"])
def test_a_dab_on_the_hips_keeps_the_head(street, ratio):
    assert holds(crop(street, ratio, Box(185, 170, 24, 24), engine="fast")[0].box, STREET_HEAD)


def test_a_mask_and_what_is_kept_combine(large):
    subject, logo = Box(90, 560, 70, 60), Box(300, 700, 60, 30)
    best = crop(large, "1:1", subject, engine="fast", keep=logo)[0].box
    assert holds(best, subject) and holds(best, logo) and best.width < 500


def test_a_tiny_subject_keeps_a_least_size_and_says_so(street):
    speck = Box(40, 300, 8, 8)
    floored, freed = (crop(street, "1:1", speck, engine="fast", min_size=least)[0] for least in (1, 8))
    assert floored.box.width == 96 and "under 96 pixels" in floored.notes[0]
    assert is_about(freed.box, speck)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("shot", "least", "most"), [("head", 0.42, 0.75), ("shoulders", 0.22, 0.45), ("half", 0.15, 0.27)]
)
def test_a_shot_frames_the_face(large, engine, shot, least, most):
    best = crop(large, "1:1", engine=engine, shot=shot)[0]
    assert holds(best.box, FACE) and least <= FACE.height / best.box.height <= most
    assert 0.2 <= (EYES - best.box.y) / best.box.height <= 0.52


def test_portraits_of_any_size_and_place_come_out_matched(street):
    shares = []
    for side, margins in ((800, (0, 200, 0, 0)), (1400, (900, 300, 0, 0)), (1000, (0, 500, 700, 0))):
        picture = ImageOps.expand(street.resize((side, side)), margins, "#556")
        best, scale = crop(picture, engine="fast", shot="shoulders")[0].box, side / 800
        shares.append([FACE.height * scale / best.height, (EYES * scale + margins[1] - best.y) / best.height])
        assert best.width / best.height == pytest.approx(0.8, abs=0.01)
    assert np.ptp(shares, axis=0).max() < 0.06


def test_a_shot_that_the_picture_cannot_give_says_so(large):
    bust = large.crop((250, 0, 550, 230))
    for shot, cause in (("half", "too little of the person"), ("full", "above the feet")):
        best = crop(bust, engine="fast", shot=shot)[0]
        assert f"can't give a {shot} shot" in best.notes[0] and cause in best.notes[0] and best.doubt >= 0.5


def test_a_size_that_overrides_a_shot_or_tightness_says_so(large):
    assert "the size 1024x1024" in crop(large, engine="fast", shot="head", size="1024x1024")[0].notes[0]
    assert crop(large, engine="fast", shot="head", size="1024x1024", min_size=64)[0].box.width < 220
    assert "less tight than asked" in crop(large, engine="fast", tightness=1, size="700x700")[0].notes[0]


def test_a_shot_follows_the_subject(pair):
    assert crop(pair, "1:1", Box(1036, 24, 340, 756), engine="fast", shot="head")[0].box.x > 1000


@pytest.mark.parametrize("engine", ENGINES)
def test_full_tightness_stops_at_the_face(large, engine):
    close_up = large.crop((300, 0, 500, 200)).resize((600, 600))
    assert holds(crop(close_up, "1:1", engine=engine, tightness=1)[0].box, Box(210, 144, 186, 222))


@pytest.mark.parametrize("picture", [product(), product("#203040"), product((0, 0, 0, 0), mode="RGBA")])
@pytest.mark.parametrize("ratio", ["1:1", "16:9"])
def test_a_product_is_centred_at_its_share(picture, ratio):
    best = crop(picture, ratio, engine="fast", fill=0.85)[0]
    assert 320 / best.box.height == pytest.approx(0.85, abs=0.02) and "product" not in " ".join(best.notes)
    assert (best.box.x + best.box.width / 2, best.box.y + best.box.height / 2) == pytest.approx((520, 460), abs=6)


def test_a_product_at_the_edge_is_centred_only_with_padding():
    picture = product(box=Box(10, 300, 200, 320))
    assert "off centre" in crop(picture, "1:1", engine="fast", fill=0.8)[0].notes[0]
    padded = crop(picture, "1:1", engine="fast", fill=0.8, pad="color")[0]
    assert padded.canvas.x + padded.canvas.width / 2 == pytest.approx(110, abs=6)
    assert apply_crop(picture, padded).getpixel((2, 200)) == (255, 255, 255)


@pytest.mark.parametrize("pad", ["blur", "colour", "outpaint"])
def test_padding_shows_the_whole_subject_and_only_where_it_must(street, pad):
    [wide], [tall] = crop_formats(street, ["16:9", "2:3"], "fast", pad=pad)
    assert holds(wide.box, STREET_WOMAN) and wide.canvas.height <= 400 and wide.doubt < 0.5
    assert apply_crop(street, wide).size == wide.canvas[2:]
    assert tall.canvas is None and holds(tall.box, STREET_WOMAN)


def test_title_auto_takes_a_side_that_is_clear_of_the_face(street):
    for made in format_set(street, "200x200 title auto\n320x180 title auto", engine="fast"):
        face = np.array(STREET_HEAD.edges)
        assert overlap(made.format.body_of(np.array(made.crop.box.edges)), face) >= 0.97 * areas_of(face)
        assert made.title.area == pytest.approx(made.image.width * made.image.height / 4, rel=0.02)


def test_everyone_is_found_and_can_be_cropped(pair):
    people = [each for each in find_subjects(pair, engine="fast") if each.label == "person" and each.box.height > 400]
    assert sorted(each.box.x > 800 for each in people) == [False, True]
    for person in people:
        assert np.array_equal(person.mask, mask_of(pair.size, person.box))
        assert holds(crop(pair, "9:16", engine="fast", subject=person)[0].box, person.head)


@pytest.mark.slow
def test_words_choose_the_subject_and_cost_one_look(pair, monkeypatch):
    left, right = (crop(pair, "9:16", engine="fast", subject=f"the {side} woman")[0].box for side in ("left", "right"))
    assert left.x < 400 and right.x > 800
    looks, embed = [], WordFinder.embed
    monkeypatch.setattr(WordFinder, "embed", lambda *arguments: looks.append(1) or embed(*arguments))
    assert len(crop_formats(pair, ["1:1", "2:1", None], "fast", subject="both women")) == 3 and looks == [1]


@pytest.mark.slow
def test_a_missing_subject_is_an_error_a_skip_or_an_ordinary_crop(street):
    image = load_engine("fast").analyse(street)

    def cropped(**options):
        return image.crop([Constraints.parse("2:3", **options)])[0]

    with pytest.raises(SubjectNotFound, match=r"No 'giraffe' was found.*if_missing"):
        cropped(subject="the giraffe")
    skipped, ordinary = (cropped(subject="the giraffe", if_missing=choice) for choice in ("skip", "crop"))
    assert not skipped and "skipped" in skipped.notes[0]
    assert ordinary[0].box == cropped()[0].box and "giraffe" in ordinary.notes[0] and ordinary[0].doubt >= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shot": "knees"}, "no shot 'knees'. Choose from: head, shoulders"),
        ({"fill": 85}, "fill must be a number from 0.01 to 1"),
        ({"fill": 0}, "fill must be"),
        ({"pad": "mirror"}, "no pad 'mirror'"),
        ({"mask": Box(0, 0, 9, 9), "subject": "the dog"}, "mask and subject can't be combined.*keep"),
        ({"shot": "head", "fill": 0.5}, "shot and fill"),
        ({"shot": "head"}, "shot needs a person"),
        ({"mask": [(1, 2, 3)]}, "a list of boxes"),
        ({"subject": 7}, "must be words"),
    ],
)
def test_bad_directions_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        crop(product(), engine="fast", **options)


@pytest.mark.slow
def test_the_vlm_is_told_the_shot_and_its_boxes_obey(server, large):
    server.script = [boxes((0, 0, 1000, 1000))]
    best = crop(large, vlm="openai", shot="shoulders", rounds=0, examples=1)[0]
    assert "head-and-shoulders shot" in server.calls[0].text and "The subject (person) spans" in server.calls[0].text
    assert box_iou(best.box, crop(large, shot="shoulders")[0].box) > 0.75
    lamp = Box(90, 560, 70, 60)
    assert is_about(crop(large, mask=lamp, vlm="openai", rounds=0, examples=1)[0].box, lamp)
    assert crop(large, "21:9", vlm="openai", pad="blur")[0].canvas and len(server.calls) == 2


@pytest.mark.slow
def test_a_small_face_in_a_large_jpeg_is_measured_from_the_full_picture(street, tmp_path):
    picture = street.crop((0, 0, 100, 400)).resize((4000, 4000))
    picture.paste(street.resize((2400, 2400)), (800, 1500))
    picture.save(tmp_path / "a.jpg", quality=95)
    from_file, from_pixels = (crop(each, "1:1", shot="head")[0].box for each in (tmp_path / "a.jpg", np.array(picture)))
    assert box_iou(from_file, from_pixels) > 0.8 and holds(from_file, Box(1910, 1644, 186, 222))
