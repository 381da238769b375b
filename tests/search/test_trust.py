"""Borders, panoramas, finished pictures and doubt."""

import io

import numpy as np
import pytest
import torch
from pictures import STREET_HEAD, STREET_WOMAN, holds
from PIL import Image, ImageDraw, ImageOps

from cropper_core import Box, crop, crop_formats
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.imaging.borders import contents_of
from cropper_core.imaging.pixels import as_pixels
from cropper_core.search.loop import search
from cropper_core.search.protocols import Analysis
from cropper_core.subjects.detections import Detections, SceneDetections
from cropper_core.subjects.doubt import doubt_about
from cropper_core.subjects.penalty import CutPenalty

ENGINES = ["fast", pytest.param("best", marks=pytest.mark.slow), pytest.param("fang", marks=pytest.mark.slow)]
BORDERS = [
    ((0, 60), "black"),
    ((150, 0), "black"),
    ((30, 30), "white"),
    ((20, 20, 20, 80), "#f8f8f8"),
    ((0, 40), "navy"),
]


def sure(*boxes):
    return Detections(np.array(boxes, dtype=float), np.ones(len(boxes)))


def as_jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=75)
    return Image.open(file)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("widths", "colour"), BORDERS)
def test_crops_stay_inside_a_border(rider, engine, widths, colour):
    for picture in (bordered := ImageOps.expand(rider, widths, colour), as_jpeg(bordered)):
        for [best] in crop_formats(picture, [None, "1:1", "9:16", "16:9"], engine):
            assert holds((*widths[:2], *rider.size), best.box) and best.box.area > 0.25 * 400 * 400


def test_what_is_to_be_kept_may_lie_on_the_border(rider):
    signature = Box(150, 470, 100, 30)
    assert holds(crop(ImageOps.expand(rider, (0, 60)), "1:1", engine="fast", keep=signature)[0].box, signature)


def test_a_night_sky_and_a_plain_backdrop_are_no_border(rider):
    night = np.array(rider) * np.clip(np.minimum(np.arange(400) - 80, 340 - np.arange(400)) / 150, 0, 1)[:, None, None]
    backdrop, cover = Image.new("RGB", (400, 400), "white"), Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(backdrop).ellipse((40, 30, 360, 370), "teal")
    cover.paste(rider.resize((180, 280)), (110, 60))
    for picture in (night.astype(np.uint8), backdrop, cover, torch.zeros(200, 200, 3)):
        assert contents_of([as_pixels(picture)]) == [None]


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("x", [100, 2300, 3550])
def test_a_person_is_found_anywhere_in_a_panorama(street, engine, x):
    strip = street.crop((0, 0, 100, 400)).resize((4000, 400))
    strip.paste(street, (x, 0))
    assert holds(crop(strip, "1:1", engine=engine)[0].box, STREET_HEAD._replace(x=STREET_HEAD.x + x))


@pytest.mark.parametrize("engine", ENGINES[:2])
def test_at_its_own_ratio_a_finished_picture_is_whole_and_a_loose_one_is_not(street, engine):
    assert crop(street, "1:1", engine=engine)[0].box == Box(0, 0, 400, 400)
    loose = street.crop((0, 0, 100, 400)).resize((1200, 1200))
    loose.paste(street, (750, 750))
    assert crop(loose, "1:1", engine=engine)[0].box.width < 1100


@pytest.mark.parametrize("engine", ENGINES[:2])
def test_a_crop_that_cuts_the_subject_says_so_and_what_would_fit(street, engine):
    [wide], [tall] = crop_formats(street, ["16:9", "2:3"], engine)
    assert wide.doubt >= 0.5 and wide.notes == ("Cuts the person. It would fit at 1:1, or with pad.",)
    assert tall.doubt < 0.5 and not tall.notes and holds(tall.box, STREET_WOMAN)


def test_closeness_that_was_asked_for_is_no_fault(street):
    assert crop(street, "1:1", engine="fast", tightness=1)[0].doubt < 0.5


@pytest.mark.parametrize(
    ("edges", "notes"),
    [
        ((0, 0, 1, 1), ()),
        ((0, 0.3, 0.7, 1), ("Leaves out a title.",)),
        ((0, 0, 0.6, 1), ("Cuts a title.",)),
        ((0, 0, 1, 0.7), ("Cuts the subject.",)),
        ((0.3, 0, 1, 1), ("Cuts the subject.", "Cuts a head.")),
        ((0.55, 0, 1, 0.3), ("Leaves out the subject.", "Leaves out a head.", "Cuts a title.")),
    ],
)
def test_doubt_is_high_exactly_when_there_is_a_note(edges, notes):
    scene = SceneDetections(
        heads=sure((0.2, 0.4, 0.4, 0.55)),
        texts=sure((0.35, 0.05, 0.85, 0.2)),
        objects=sure((0.1, 0.4, 0.5, 0.95)),
        labels=("animal",),
    )
    doubt = doubt_about(scene, np.array(edges))
    assert doubt.notes == notes and (doubt.value >= 0.5) == bool(notes) and 0 <= doubt.value <= 1


@pytest.mark.parametrize("kind", ["heads", "objects"])
def test_fine_print_never_wins_over_the_subject(kind):
    logos = sure((0.7, 0.9, 0.9, 0.96), (0.72, 0.03, 0.88, 0.1), (0.7, 0.5, 0.9, 0.54))
    scene = SceneDetections(texts=logos, labels=("object",) * (kind == "objects"), **{kind: sure((0.1, 0.3, 0.4, 0.7))})
    keeps_the_subject, keeps_the_logos = CutPenalty(scene)(np.array([[0.02, 0, 0.8, 1], [0.2, 0, 0.98, 1]]))
    assert keeps_the_subject < keeps_the_logos


@pytest.mark.parametrize(("kind", "label"), [("objects", ("object",)), ("figures", ())])
def test_a_large_corner_logo_is_sliced_before_the_subject_is(kind, label):
    subject = sure((0.38, 0.12, 0.64, 0.8))
    main = {"objects": subject, "labels": ("person",)} | {kind: subject} | ({"labels": label} if label else {})
    penalty = CutPenalty(SceneDetections(texts=sure((0.02, 0.07, 0.42, 0.18)), **main))
    keeps_the_subject, keeps_the_logo = penalty(np.array([[0.22, 0, 0.78, 1], [0, 0, 0.56, 1]]))
    assert keeps_the_subject < keeps_the_logo


@pytest.mark.parametrize("engine", ENGINES[:2])
def test_a_composed_picture_is_judged_finished_either_way_round(street, rider, engine):
    def finish(picture):
        return load_engine(engine).analyse(picture).analysis.detections.finish

    for picture in (street, rider):
        assert finish(picture) > 0.5
        assert finish(ImageOps.mirror(picture)) == pytest.approx(finish(picture), abs=0.02)


class LikesATrim(Analysis):
    image_size = (400, 400)

    def __init__(self, gain, finish):
        self.gain, self.detections = gain, SceneDetections(finish=finish)

    def score(self, boxes):
        return (self.gain * (boxes[:, 2] - boxes[:, 0] < 350)).astype(np.float32)


@pytest.mark.parametrize(("gain", "finish", "whole"), [(0.2, 0.9, True), (0.2, 0.1, False), (0.5, 1, False)])
def test_a_trim_must_gain_more_on_a_finished_picture(gain, finish, whole):
    assert (search(LikesATrim(gain, finish), Constraints(1.0))[0].box.width == 400) == whole


def test_leaving_out_a_corner_logo_is_a_fault_only_where_there_is_no_subject():
    logo, without_it = sure((0.03, 0.8, 0.3, 0.93)), np.array([0.32, 0, 1, 1])
    product = SceneDetections(texts=logo, objects=sure((0.4, 0.1, 0.8, 0.9)), labels=("object",))
    assert doubt_about(product, without_it).notes == ()
    assert doubt_about(SceneDetections(texts=logo), without_it).notes == ("Leaves out a title.",)


def test_a_figure_that_keeps_its_head_is_flagged_after_worse_cuts(street):
    portrait = crop(street, "16:9", engine="fast")[0]
    beheaded = doubt_about(load_engine("fast").analyse(street).analysis.detections, np.array([0, 0.4, 1, 1]))
    assert 0.5 <= portrait.doubt < 0.7 < beheaded.value
