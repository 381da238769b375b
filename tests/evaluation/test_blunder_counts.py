"""Each measure is shown a planted blunder and a sound crop, on pictures made here."""

import json

import numpy as np
import pytest
from benchmark_layouts import write_blunder_sources
from PIL import Image

from cropper_core import Box, Crop, crop
from cropper_core.engines import AnalysedImage, load_engine
from cropper_core.evaluation import metrics
from cropper_core.evaluation.blunders import measures, staging
from cropper_core.evaluation.blunders.measures import MEASURES, Outcome
from cropper_core.evaluation.blunders.report import worst_sheet
from cropper_core.evaluation.blunders.sources import Sources
from cropper_core.evaluation.blunders.tally import Tally, count_blunders
from cropper_core.evaluation.blunders.trials import Check, Trial, recipes_of

SIZE = (1000, 500)
WHOLE = [0, 0, *SIZE]
THING = [400, 200, 500, 300]
RED_BOX = np.array([100, 60, 180, 160])


@pytest.fixture
def sources(data):
    return Sources(data, write_blunder_sources(data))


def outcome(box, **more):
    return Outcome(np.array(box), SIZE, **more)


def with_red_box():
    picture = Image.new("RGB", (400, 300), "grey")
    picture.paste("red", tuple(RED_BOX))
    return picture


def box_of(found):
    return Image.fromarray(found).getbbox()


def red_box_in(picture):
    return box_of(np.abs(np.asarray(picture) - np.array([255, 0, 0])).max(axis=2) < 40)


@pytest.mark.parametrize(
    ("measure", "label", "counted", "not_counted"),
    [
        (measures.SUBJECT_CUT, THING, [408, 0, 908, 500], [406, 0, 906, 500]),
        (measures.OBJECT_CUT, THING, [403, 0, 503, 500], [401, 0, 501, 500]),
        (measures.OBJECT_CUT, THING, [360, 0, 860, 500], [340, 0, 840, 500]),
        (measures.OBJECT_CUT, [0, 200, 100, 300], [10, 0, 510, 500], [0, 0, 500, 500]),
        (measures.LEFT_WHOLE, WHOLE, [0, 0, 992, 496], [0, 0, 980, 490]),
        (measures.STILL_CROPPED, WHOLE, [0, 0, 980, 490], WHOLE),
        (measures.BORDER_KEPT, [0, 50, 1000, 450], [0, 48, 400, 448], [0, 49, 400, 449]),
        (measures.JPEG_BORDER_KEPT, [100, 0, 900, 500], [98, 0, 598, 500], [100, 0, 600, 500]),
        (measures.PANORAMA_MISSED, THING, [500, 0, 1000, 500], [0, 0, 500, 500]),
        (measures.HEAD_CUT_FOR_LOGO, THING, [0, 206, 500, 500], [0, 204, 500, 500]),
        (measures.ANYONE_HALVED, [[0, 0, 50, 500], THING], [0, 0, 450, 500], [0, 0, 410, 500]),
        (measures.ANYONE_HALVED, [THING], [0, 0, 475, 500], [0, 0, 475, 150]),
    ],
)
def test_a_measure_tells_two_crops_apart(measure, label, counted, not_counted):
    assert measure.judge(outcome(counted), np.array(label)).counts
    assert not measure.judge(outcome(not_counted), np.array(label)).counts


def test_a_false_border_is_one_that_the_cropper_saw_and_not_any_tight_crop():
    judge, whole = measures.FALSE_BORDER.judge, np.array(WHOLE)
    assert judge(outcome(THING, content=np.array([0, 40, 1000, 500])), whole).counts
    assert not judge(outcome(THING), whole).counts


def test_doubt_is_judged_on_bad_and_good_crops_and_not_on_those_between():
    checks = [Check(measure, 1.0, np.array(THING)) for measure in (measures.BAD_FLAGGED, measures.GOOD_FLAGGED)]
    trial, tally = Trial("a.jpg", None, checks), Tally()
    for right, doubt in [(450, 0.5), (470, 0.2), (490, 1.0), (500, 0.1), (600, 0.2), (700, 0.0), (800, 0.9)]:
        tally.add(None, trial, [outcome([0, 0, right, 500], doubt=doubt)])
    assert {name: (figure.estimate.value, figure.crops) for name, figure in tally.figures().items()} == {
        "Bad crops flagged %": (50, 2),
        "Good crops flagged %": (25, 4),
        "AUC of doubt": (5.5 / 8, 6),
        "AUC of area lost": (1, 6),
    }


def test_the_interval_of_an_auc_resamples_whole_images():
    random = np.random.default_rng(0)
    images = [[(random.normal(bad), bad)] for bad in [True, False] * 50]
    once = metrics.estimate_auc(images)
    assert once.low < once.value < once.high
    assert metrics.estimate_auc([crops * 4 for crops in images]) == pytest.approx(once)


@pytest.mark.parametrize("seed", range(3))
def test_labels_follow_what_is_staged(seed):
    picture, scenery = with_red_box(), [Image.new("RGB", (60, 40), "green")]
    moved, strip = staging.off_centre(picture, RED_BOX, seed), staging.panorama(picture, RED_BOX, scenery, seed)
    for staged in (moved, strip):
        assert staged.label == pytest.approx(red_box_in(staged.picture), abs=2)
    assert strip.picture.width == 10 * strip.picture.height
    clean, jpeg = (staging.bordered(picture, seed, jpeg) for jpeg in (False, True))
    pixels = np.asarray(clean.picture)
    assert tuple(clean.label) == box_of((pixels != pixels[0, 0]).any(axis=2))
    assert 0 < np.abs(pixels.astype(int) - np.asarray(jpeg.picture)).mean() < 3


def test_the_logo_is_in_the_far_corner():
    stamped = staging.with_logo(with_red_box(), RED_BOX, 0)
    left, top, *_ = box_of((np.asarray(stamped) != np.asarray(with_red_box())).any(axis=2))
    assert left > 200 and top > 225


def test_sources_keep_to_test_pictures_and_dominant_subjects(sources):
    subjects = {path.name: box.tolist() for path, box in sources.animals_and_vehicles().items()}
    assert subjects == {"b.jpg": [100, 75, 200, 150], "dog.jpg": [100, 100, 250, 200]}
    assert [path.name for path in sources.main_people()] == ["1.jpg"]
    assert {path.name: len(boxes) for path, boxes in sources.tall_people().items()} == {"pair.jpg": 2}
    assert [path.name for path in sources.designs()] == ["e.png"]


def test_a_cropper_that_keeps_only_a_corner_is_caught(sources, monkeypatch):
    def corner(image, formats):
        image.analysis.content = np.array([0, 0, 50, 50])
        return [[Crop(Box(0, 0, 20, 20), 0, image.view.size, doubt=0.7)] for _ in formats]

    monkeypatch.setattr(AnalysedImage, "crop", corner)
    tallies = count_blunders(recipes_of(sources), load_engine("fast"))
    found = {name: figure.estimate.value for name, figure in tallies["Cropper"].figures().items()}
    expected = {f"{each.name} %": 100 for each in MEASURES if each is not measures.GOOD_FLAGGED}
    assert found == expected | {"Finished design left whole %": 0}


def test_the_sheet_has_the_worst_thirty():
    tally = Tally()
    for colour, box, count in [("blue", WHOLE, 5), ("red", [0, 0, 450, 500], 30)]:
        trial = Trial(Sources.labels, Image.new("RGB", SIZE, colour), [Check(measures.SUBJECT_CUT, 1, np.array(THING))])
        for _ in range(count):
            tally.add(lambda trial=trial: trial, trial, [outcome(box)])
    colours = {colour for _, colour in worst_sheet(tally.judged[measures.SUBJECT_CUT]).getcolors(10**5)}
    assert (255, 0, 0) in colours and (0, 0, 255) not in colours


def test_the_crops_are_those_that_users_get(sources):
    tallies = count_blunders(recipes_of(sources, 1), load_engine("fast"))
    judged = tallies["Cropper"].judged[measures.SUBJECT_CUT][0]
    given = crop(judged.source, judged.check.ratio, engine="fast")[0]
    assert (tuple(judged.outcome.box), judged.outcome.doubt) == (given.box.edges, pytest.approx(given.doubt, abs=1e-3))


def test_the_command(command, sources):
    arguments = ("eval", "blunders", "--data", sources.data, "--engine", "fast", "--limit", 1)
    status, out, _ = command(*arguments, "--json", "--sheets", "sheets")
    rows = [json.loads(line) for line in out.splitlines()]
    found = {(row["method"], name): (row["count"], x["value"]) for row in rows for name, x in row["measures"].items()}
    assert status == 0 and found["centre crop", "Border kept %"] == (5, pytest.approx(80))
    assert (sources.data / "sheets/border-kept-after-jpeg.jpg").is_file()
    assert "| Finished design left whole %" in command(*arguments)[1]


def test_unusable_data_is_named(command, sources):
    assert "has no pictures" in command("eval", "blunders", "--data", sources.data / "sacd")[2]
    (sources.data / "coco/annotations/instances_val2017.json").write_text("{}")
    assert "Can't read COCO's instances" in command("eval", "blunders", "--data", sources.data)[2]
