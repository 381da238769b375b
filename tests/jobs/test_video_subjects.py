"""Who the camera stays with, and what it leaves out or adds."""

import json

import numpy as np
import pytest
from pictures import STREET_HEAD, STREET_WOMAN, holds, mask_of, panned
from PIL import Image, ImageOps

from cropper_core import Box, InputError, reframe
from cropper_core.directing.locator import Locator
from cropper_core.jobs.video.bars import Bars, contents
from cropper_core.jobs.video.leads import lead_heads
from cropper_core.jobs.video.watching import KeyFrame, Shot
from cropper_core.subjects.detections import Detections, SceneDetections
from cropper_core.subjects.subject import Subject

SIZE = (640, 360)
slow = pytest.mark.slow


def ground(size=SIZE):
    levels = np.random.default_rng(0).integers(90, 150, (9, 16, 3), dtype=np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC)


def staged(*actors, size=SIZE):
    """Each actor is a picture and its corner on each frame. Later ones are in front."""
    frames = [ground(size) for _ in actors[0][1]]
    for picture, corners in actors:
        for frame, corner in zip(frames, corners, strict=True):
            frame.paste(picture, corner)
    return frames


def walk(start, end, count=48, y=0):
    return [(int(x), y) for x in np.linspace(start, end, count)]


def toy(seed):
    levels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return Image.fromarray(levels).resize((60, 60), Image.Resampling.NEAREST)


@pytest.fixture
def woman(street):
    return street.crop(STREET_WOMAN.edges).resize((150, 334))


def head_at(corner):
    return Box(corner[0] + 58, corner[1] + 2, 42, 49)


def test_the_lead_is_kept_where_the_first_choice_turns_to_another():
    lefts = dict(zip(range(0, 60, 6), np.linspace(0.45, 0.0, 10), strict=True))
    heads = {at: np.array([[x, 0.2, x + 0.1, 0.4], [x + 0.4, 0.2, x + 0.5, 0.4]]) for at, x in lefts.items()}
    keys = {at: KeyFrame(SceneDetections(Detections(each, np.ones(2))), None, None, None) for at, each in heads.items()}
    crops = {at: 1000 * each[int(at > 36)] for at, each in heads.items()}
    leads = lead_heads(Shot(range(55), keys), crops, (1000, 1000))
    assert [leads[at][::2].mean() for at in lefts] == pytest.approx([1000 * x + 50 for x in lefts.values()])


@slow
@pytest.mark.parametrize("painted", [0, 10, 47])
def test_a_mask_on_one_frame_is_followed_past_something_that_crosses(painted):
    way = walk(20, 560, y=150)
    frames = staged((toy(1), way), (toy(2), walk(560, 20, y=160)))
    mask = mask_of(SIZE, Box(*way[painted], 60, 60))
    boxes = reframe(iter(frames), mask=mask, mask_frame=painted + 1, engine="fast")
    assert all(holds(box, Box(*corner, 60, 60)) for box, corner in zip(boxes, way, strict=True))
    assert boxes == reframe(frames, mask=[mask if at == painted else None for at in range(48)], engine="fast")


@slow
def test_between_two_masks_the_subject_is_tracked_not_guessed():
    way = walk(20, 400, 40, 150) + walk(400, 20, 40, 150)
    masks = [Box(20, 150, 60, 60), *[None] * 78, Box(20, 150, 60, 60)]
    boxes = reframe(staged((toy(1), way)), mask=masks, engine="fast")
    assert all(holds(box, Box(*corner, 60, 60)) for box, corner in zip(boxes, way, strict=True))


@slow
def test_a_subject_that_goes_is_reported_with_its_times_and_taken_up_again():
    way = [(100, 150)] * 20 + [(-99, 0)] * 30 + [(500, 150)] * 30
    boxes = reframe(staged((toy(1), way)), mask=Box(100, 150, 60, 60), fps=10, engine="fast")
    [stretch] = boxes.doubts
    assert stretch.start == 2 and stretch.end == pytest.approx(5, abs=0.3) and "out of sight" in stretch.notes[0]
    assert str(stretch).startswith("In doubt, 0:02.00 to 0:05.") and holds(boxes[-1], Box(500, 150, 60, 60))


@slow
def test_words_stay_with_one_individual_who_changes_sides(woman):
    way = walk(10, 480, y=20)
    other = ImageOps.mirror(Image.merge("RGB", woman.split()[::-1]))
    frames = staged((other, walk(480, 10, y=20)), (woman, way))
    boxes = reframe(frames, subject="the left person", engine="fast")
    assert all(holds(box, head_at(corner)) for box, corner in zip(boxes, way, strict=True))


@slow
def test_a_named_subject_that_is_too_wide_and_has_no_head_is_doubted(monkeypatch):
    monkeypatch.setattr(Locator, "asked_for", lambda *_: Subject(Box(50, 100, 500, 100), "bus", 1, SIZE))
    [stretch] = reframe([ground()] * 3, subject="the bus", engine="fast").doubts
    assert stretch.frames == range(3) and "pad makes room" in stretch.notes[0] and stretch.start is None
    assert not reframe([ground()] * 3, subject="the bus", pad="blur", engine="fast").doubts


@slow
def test_a_shot_is_kept_at_each_distance_and_a_scene_without_anyone_is_reported(woman):
    way = walk(60, 400, 30, 60)
    near = ImageOps.invert(ground())
    near.paste(woman.resize((300, 668)), (200, 40))
    frames = [*staged((woman, way)), *[near] * 12, *[toy(3).resize(SIZE)] * 12]
    boxes = reframe(frames, "1:1", shot="shoulders", engine="fast")
    assert all(holds(box, head_at(corner)) for box, corner in zip(boxes, way, strict=False))
    assert len({box[2:] for box in boxes[:30]}) == 1 and 90 < boxes[0].height < 130
    assert boxes[30].height == pytest.approx(2 * boxes[0].height, rel=0.2)
    assert len({frame.size for frame in boxes.cut(frames)}) == 1
    assert [(each.frames, each.notes) for each in boxes.doubts] == [
        (range(42, 54), ("The subject isn't in this shot.",))
    ]


@slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shot": "head"}, "no face was found in the clip"),
        ({"shot": "head", "zoom": 2}, "can't be combined"),
        ({"subject": "the dog", "mask": Box(0, 0, 9, 9)}, "can't be combined"),
        ({"mask": Box(0, 0, 9, 9), "mask_frame": 4}, "there are 3 frames"),
        ({"pad": "outpaint"}, "none, blur"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        reframe([ground()] * 3, engine="fast", **options)


@slow
@pytest.mark.parametrize("bars", [(0, 60), (120, 0)])
@pytest.mark.parametrize("options", [{}, {"one_box": True}, {"ratio": "16:9"}])
def test_bars_stay_out_through_a_fade(street, bars, options):
    frames = [np.array(ImageOps.expand(Image.fromarray(x), bars)) for x in panned(street, range(0, 72, 3), (400, 300))]
    faded = [(frame * min(at / 10, 1)).astype(np.uint8) for at, frame in enumerate(frames)]
    boxes = reframe(faded, engine="fast", **options)
    assert all(holds(Box(*bars, 400, 300), box) for box in boxes) and len({box[2:] for box in boxes}) == 1
    assert boxes[0].width > 380 or boxes[0].height > 285


def test_a_dark_frame_neither_makes_bars_nor_hides_them():
    def seen(widths, reached):
        return Bars(widths and np.array(widths), np.array(reached, dtype=bool))

    whole, dark = seen(None, [1, 1, 1, 1]), seen(None, [0, 0, 0, 0])
    barred, window = seen([0, 10, 0, 10], [1, 0, 1, 0]), seen([20, 30, 20, 30], [0, 0, 0, 0])
    shots = [[barred] * 9 + [window, dark], [dark] * 3, [whole] * 3 + [window]]
    assert [each.tolist() for each in contents(shots, (100, 100))] == [[0, 10, 100, 90]] * 2 + [[0, 0, 100, 100]]


@slow
def test_padding_shows_a_wide_subject_whole_and_no_bars():
    frames = [ImageOps.expand(frame, (0, 50)) for frame in staged((toy(1).resize((400, 100)), walk(20, 200, 20, 99)))]
    boxes = reframe(frames, mask=Box(20, 149, 400, 100), pad="blur", engine="fast")
    assert holds(boxes[0], Box(20, 149, 400, 100)) and holds(boxes[-1], Box(200, 149, 400, 100))
    for frame in map(np.array, boxes.cut(frames)):
        assert frame.shape[1] / frame.shape[0] == pytest.approx(9 / 16, abs=0.01) and frame.mean(axis=(1, 2)).min() > 50


@slow
def test_a_subject_that_fits_is_not_padded(street):
    boxes = reframe(panned(street, [100] * 3, SIZE), mask=STREET_HEAD._replace(x=277), pad="blur", engine="fast")
    assert {(crop.canvas, crop.output_size, crop.box[2:]) for crop in boxes.crops} == {(None, None, (202, 360))}


@slow
def test_the_command_follows_a_mask_and_gives_the_times_of_its_doubts(command):
    first, *rest = staged((toy(1), walk(20, 200, 20, 150) + [(-99, 0)] * 20), (toy(2), walk(570, 530, 40)))
    first.save("a.webp", save_all=True, append_images=rest, duration=100, method=0)
    Image.fromarray(np.asarray(mask_of(SIZE, Box(200, 150, 60, 60))) > 0).save("mask.png")
    arguments = ("reframe", "a.webp", "--mask", "mask.png", "--mask-frame", 20, "--engine", "fast")
    record = json.loads(command(*arguments, "--json")[1])
    [doubt] = record["doubts"]
    assert holds(Box(**record["boxes"][0]), Box(20, 150, 60, 60)) and doubt["frames"] == [20, 40]
    assert (doubt["start"], doubt["end"]) == pytest.approx((2, 4))
    assert "In doubt, 0:02.00 to 0:04.00 (frames 21 to 40)" in command(*arguments)[2]
