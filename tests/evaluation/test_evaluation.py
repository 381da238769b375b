"""The readers run on small files made here, in each set's documented layout."""

import json

import numpy as np
import pytest
from pictures import BENCHMARKS, box_iou

from cropper_core import Box, InputError, crop, score
from cropper_core.cli import main
from cropper_core.evaluation import metrics
from cropper_core.evaluation.cases import cases_of, sets_in
from cropper_core.evaluation.colour import colour_pairs
from cropper_core.evaluation.datasets import read_dataset

needs_benchmarks = pytest.mark.skipif(not BENCHMARKS.is_dir(), reason="set CROPPER_DATA to the benchmark data")


def test_each_layout_is_read(data):
    [gaicd], [fcdb], [flms], [sacd] = (read_dataset(name, data / name) for name in ("gaicd", "fcdb", "flms", "sacd"))
    assert gaicd.references.tolist() == [[20, 10, 380, 290]] and gaicd.ratings.tolist() == [4.5, 1.5, 2]
    assert fcdb.boxes.tolist() == [[100, 50, 400, 250]]
    assert flms.boxes.tolist() == [[20, 10, 380, 300]]
    assert sacd.subject == Box(100, 20, 50, 60) and sacd.boxes.tolist() == [[10, 0, 300, 200], [0, 0, 400, 250]]
    gnmc = [(sample.ratio, sample.boxes.tolist()) for sample in read_dataset("gnmc", data / "gnmc")]
    assert gnmc == [(16 / 9, [[0, 0, 400, 225]]), (1, [[100, 0, 400, 300]])]


def test_gaicd_with_annotations_by_split(data):
    (data / "gaicd/annotations/test").mkdir()
    (data / "gaicd/annotations/1.txt").rename(data / "gaicd/annotations/test/1.txt")
    assert len(read_dataset("gaicd", data / "gaicd")[0].boxes) == 3


def test_the_wrong_folder_is_named(data):
    with pytest.raises(InputError, match="doesn't hold SACD's test split"):
        read_dataset("sacd", data / "gnmc")


def test_heads_leave_out_training_images_and_ratios_that_cannot_hold_them(data):
    assert [case.constraints.ratio for case in cases_of("heads", data, "test")] == [1, 0.8, 16 / 9]


def test_box_measures():
    references = np.array([[0, 0, 10, 10], [0, 0, 100, 40]])
    assert metrics.agreement(np.array([0, 0, 100, 50]), references, (100, 100)) == {"IoU": 0.8, "Disp": 0.025}
    assert metrics.max_overlap(np.array([[50, 50, 60, 60], [0, 0, 10, 20]]), references) == 0.5
    cuts = [metrics.cuts_head(np.array([0, top, 100, 100]), np.array([0, 0, 10, 100])) for top in (5, 6)]
    assert cuts == [False, True]


def test_ranking_measures_count_ties():
    ratings = np.array([9, 8, 7, 6, 5, 5, 4, 3.0])
    measures = metrics.ranking(np.array([0, 0, 0, 1, 0, 4, 3, 2.0]), ratings)
    assert (measures["Acc1/5"], measures["Acc4/5"], measures["Acc4/10"]) == (100, 50, 100)
    curved = metrics.ranking(np.exp(ratings), ratings)
    assert curved["SRCC"] == pytest.approx(1) and curved["PCC"] < 0.9


def test_the_interval_matches_the_normal_one_and_resamples_whole_images():
    values = np.random.default_rng(0).normal(size=400)
    estimate = metrics.estimate([[value] * 4 for value in values])
    assert estimate.value == pytest.approx(values.mean())
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


@pytest.mark.slow
def test_the_command_measures_the_crops_and_scores_that_users_get(data, capsys):
    assert main(["eval", "--data", str(data), "--json", "--sheets", str(data / "sheets")]) == 0
    records = map(json.loads, capsys.readouterr().out.splitlines())
    found = {
        (row["table"], row["method"], name): cell["value"] for row in records for name, cell in row["measures"].items()
    }
    best = crop(data / "fcdb/data/a.jpg")[0].box
    assert found["FCDB", "Cropper", "IoU"] == pytest.approx(box_iou(best, (100, 50, 300, 200)))
    assert found["FCDB", "whole image", "IoU"] == 0.5
    assert found["Heads", "centre crop", "Heads cut %"] == pytest.approx(100 / 3)
    scores = score(data / "gaicd/images/test/1.jpg", [(20, 10, 360, 280), (20, 100, 360, 190), (20, 50, 280, 240)])
    assert found["GAICD", "Cropper", "PCC"] == pytest.approx(np.corrcoef(scores, [4.5, 1.5, 2])[0, 1], abs=1e-4)
    assert {"SACD", "GNMC", "FLMS", "FCDB, ratio given"} <= {table for table, _, _ in found}
    assert len(list((data / "sheets").glob("*.jpg"))) == 10


@pytest.mark.slow
def test_the_table_for_people(data, capsys):
    assert main(["eval", "fcdb", "--data", str(data / "fcdb")]) == 0
    assert "0.500 [0.500, 0.500]" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("flms --engine fast --ablations", "fast has no ablations"),
        ("flms --ablations", "best has no ablations"),
        ("flms --library nowhere", "needs --vlm"),
        ("heads --split train", "only a test split"),
        ("generated --split val", "only a test split"),
        ("blunders flms", "measured alone"),
        ("blunders --split train", "only a test split"),
        ("blunders --engine fang --ablations", "blunders has no ablations"),
        ("colour flms", "measured alone"),
        ("colour --ablations", "Only crops use --ablations"),
        ("colour --engine fang --sheets sheets", "Only crops use --sheets, --engine"),
        ("colour --scorer laion --preset paper --laion-weight 0", "--preset, --scorer, --laion-weight"),
        ("colour --vlm none --rounds 2", "Only a VLM can follow rounds"),
    ],
)
def test_options_that_would_do_nothing_are_refused(command, data, options, message):
    status, out, err = command("eval", *options.split(), "--data", data)
    assert (status, out) == (1, "") and message in err


def test_another_split_leaves_out_the_sets_that_have_none(data):
    assert set(sets_in(data)) - set(sets_in(data, "train")) == {"flms", "heads", "generated"}
    assert any(table.startswith("Generated") for table, *_ in colour_pairs(data, "test", 1))
    assert not any(table.startswith("Generated") for table, *_ in colour_pairs(data, "train", 1))


@needs_benchmarks
def test_the_real_sets_are_read():
    assert len(read_dataset("gaicd", BENCHMARKS / "gaicd")) == 200
    whole = [
        metrics.agreement(np.array([0, 0, *sample.size]), sample.references, sample.size)["IoU"]
        for sample in read_dataset("fcdb", BENCHMARKS / "fcdb")
    ]
    assert np.mean(whole) == pytest.approx(0.64, abs=0.01)
