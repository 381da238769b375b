import sys

import numpy as np
import pytest
import torch
from pretend_gpu.device import pretend_gpu

from cropper_core.errors import ModelError
from cropper_core.geometry import centres_of, iou
from cropper_core.imaging.views import viewed
from cropper_core.subjects.words import OWL_WEIGHTS, distinct_matches, load_word_finder
from cropper_core.support.models import Models

HANDBAG = np.array([0.32, 0.55, 0.48, 0.72])
LEFT, RIGHT, BOTH = [0.1, 0.2, 0.4, 0.8], [0.5, 0.2, 0.8, 0.8], [0.1, 0.2, 0.8, 0.8]


@pytest.mark.parametrize(
    ("boxes", "scores", "kept"),
    [
        pytest.param([LEFT, RIGHT], [0.3, 0.4], [1, 0], id="two things"),
        pytest.param([LEFT, [0.1, 0.2, 0.4, 0.75]], [0.4, 0.3], [0], id="a duplicate"),
        pytest.param([LEFT, [0.2, 0.2, 0.3, 0.4]], [0.4, 0.2], [0], id="a part"),
        pytest.param([LEFT, [0.2, 0.5, 0.3, 0.8]], [0.4, 0.35], [0, 1], id="one in front of another"),
        pytest.param([BOTH, LEFT, RIGHT], [0.4, 0.35, 0.3], [1, 2], id="a group"),
        pytest.param([LEFT, [0.2, 0.2, 0.3, 0.4], [0.2, 0.5, 0.3, 0.7]], [0.5, 0.3, 0.3], [0], id="two parts"),
        pytest.param([LEFT, RIGHT], [0.7, 0.1], [0], id="weak beside strong"),
        pytest.param([LEFT], [0.01], [], id="absent"),
    ],
)
def test_one_box_for_each_thing(boxes, scores, kept):
    assert distinct_matches(np.array(boxes), np.array(scores)) == kept


@pytest.fixture
def finder():
    return load_word_finder(Models.on("cpu"))


@pytest.mark.slow
def test_it_finds_what_is_there_and_nothing_else(finder, street):
    features = finder.embed(viewed(street).pixels)
    [bag], _ = finder.matches(features, "handbag")
    assert iou(bag, HANDBAG) > 0.7
    [woman], [person] = (finder.matches(features, noun)[0] for noun in ("woman", "person"))
    assert iou(woman, person) > 0.9
    shoes, _ = finder.matches(features, "shoe")
    assert sorted(centres_of(shoes)[:, 0]) == pytest.approx([0.31, 0.63], abs=0.05)
    for absent in ("dog", "giraffe", "pizza", "giraffe " * 10_000, "長頸鹿" * 50, "giraffe {0} \udcff\0<|endoftext|>"):
        assert len(finder.matches(features, absent)[0]) == 0, ascii(absent[:30])


@pytest.mark.slow
def test_floats_score_as_they_do_through_the_models_own_processor(finder, street):
    features = finder.embed(torch.from_numpy(np.array(street)) / 255)
    _, scores = finder.matches(features, "shoe")
    assert scores[0] == pytest.approx(0.647, abs=0.05)


@pytest.mark.slow
def test_a_horse_is_a_pony_and_no_cow(finder, rider):
    features = finder.embed(viewed(rider).pixels)
    counts = {noun: len(finder.matches(features, noun)[0]) for noun in ("horse", "pony", "animal", "cow", "dog")}
    assert counts == {"horse": 1, "pony": 1, "animal": 1, "cow": 0, "dog": 0}


@pytest.mark.slow
def test_a_host_may_move_it_between_the_picture_and_the_words(street):
    with pretend_gpu() as gpu:
        finder = load_word_finder(Models.on(gpu, manage=lambda module: module.to(gpu)))
        try:
            assert next(finder.parameters()).device == gpu
            features = finder.embed((torch.from_numpy(np.array(street)) / 255).to(gpu))
            there, _ = finder.matches(features, "yellow bag")
        finally:
            finder.cpu()
        here, _ = finder.matches(features, "yellow handbag")
    assert min(iou(there[0], HANDBAG), iou(here[0], HANDBAG)) > 0.7


@pytest.mark.slow
def test_a_damaged_file_in_a_model_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CROPPER_MODELS")
    (tmp_path / OWL_WEIGHTS.local_name).write_bytes(b"half a download")
    with pytest.raises(ModelError, match=OWL_WEIGHTS.local_name):
        load_word_finder(Models.on("cpu", [str(tmp_path)]))


def test_without_transformers_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModelError, match=r"pip install .transformers>="):
        load_word_finder(Models.on("cpu", [str(tmp_path)]))
