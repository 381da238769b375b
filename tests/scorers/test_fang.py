import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import SAMPLES, STREET_WOMAN, box_iou, holds
from PIL import Image, ImageDraw

from cropper_core import Box, crop, score
from cropper_core.cli import main
from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.fang.cues import Sums, pyramid, simplicity
from cropper_core.scorers.fang.maps import SIDE, saliency_map
from cropper_core.scorers.fang.scorer import windows
from cropper_core.support.downloads import StockFile

VALUES = torch.rand(SIDE, SIDE, generator=torch.Generator().manual_seed(0)) + torch.linspace(0, 2, SIDE)


def ball(size=(600, 400)):
    picture = Image.new("RGB", size, "#7799aa")
    ImageDraw.Draw(picture).ellipse((380, 120, 480, 220), "red")
    return picture


@pytest.mark.slow
@given(st.integers(0, 60), st.integers(0, 60), st.integers(3, 16), st.integers(3, 16))
def test_the_cues_equal_their_definitions(left, top, cell_width, cell_height):
    inside = VALUES[top : top + 4 * cell_height, left : left + 4 * cell_width]
    window = torch.tensor([[left, top, left + 4 * cell_width, top + 4 * cell_height]]) / SIDE
    means = [torch.nn.functional.adaptive_avg_pool2d(inside[None], n).flatten() for n in (1, 2, 4)]
    features, content = pyramid(Sums(VALUES), window)
    assert torch.allclose(features[0] ** 2, torch.cat(means) / VALUES.mean(), atol=2e-3)
    assert content.item() == pytest.approx(float(inside.sum() / VALUES.sum()), abs=1e-4)
    rim = (inside.sum() - inside[1:-1, 1:-1].sum()) / (inside.numel() - inside[1:-1, 1:-1].numel())
    assert simplicity(Sums(VALUES), window).item() == pytest.approx(-float(rim), abs=5e-3)


@settings(max_examples=25)
@given(st.tuples(st.integers(200, 4000), st.integers(200, 4000)), st.sampled_from([None, 1, 9 / 16, 2.4]))
def test_there_are_about_ten_thousand_windows_inside_the_image(size, ratio):
    boxes = windows(size, ratio)
    assert 9000 < len(boxes) < 11000 and boxes.min() >= 0 and boxes.max() <= 1 + 1e-9


def test_saliency_finds_the_object_and_the_cues_notice_a_cut():
    saliency = saliency_map(as_pixels(ball()))
    assert saliency.shape == (400, 600) and saliency[130:210, 390:470].mean() > 10 * saliency[:, :300].mean()
    whole, cut, missed = (
        crop(ball(), engine="fang", keep=box, margin=0, tightness=1)[0]
        for box in (Box(250, 40, 330, 300), Box(130, 40, 300, 300), Box(0, 0, 300, 400))
    )
    assert whole.cues["boundary"] > cut.cues["boundary"] + 0.3
    assert whole.cues["content"] > 0.9 > cut.cues["content"] > 0.1 > missed.cues["content"]
    assert missed.score < 0 < whole.score and "floor was lowered" in missed.notes[0]


@pytest.mark.slow
def test_scores_are_weighted_ranks_that_do_not_depend_on_the_pool(rider, monkeypatch):
    monkeypatch.setattr(StockFile, "locate", lambda *_: pytest.fail("nothing may be downloaded"))
    crops = crop(rider, engine="fang", top=5)
    assert [each.score for each in crops] == sorted((each.score for each in crops), reverse=True) and len(crops) == 5
    for each in crops:
        assert each.score == pytest.approx((5 * each.cues["composition"] + each.cues["boundary"]) / 6, abs=1e-3)
        assert score(rider, [each.box], "fang") == [pytest.approx(each.score, abs=1e-3)] and each.cues["content"] >= 0.4
        assert all(box_iou(each.box, other.box) <= 0.8 for other in crops if other is not each)
    large = crop(rider.resize((1600, 1600)), engine="fang")[0]
    assert box_iou(large.box.rescaled((1600, 1600), (400, 400)), crops[0].box) >= 0.9


def test_constraints_hold_and_a_floor_out_of_reach_is_relaxed(street):
    [best] = crop(street, "4:5", STREET_WOMAN, engine="fang", multiple_of=4)
    assert holds(best.box, STREET_WOMAN) and best.box.width / best.box.height == 0.8 and not best.notes
    [strip] = crop(street, "10:1", engine="fang")
    assert "floor was lowered" in strip.notes[0] and 0.1 < strip.cues["content"] < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 1), (1, 260), (20000, 200), (64, 64)])
def test_flat_and_odd_images(size):
    for ratio in (None, "1:1"):
        [best] = crop(Image.new("RGB", size, "teal"), ratio, engine="fang")
        assert holds(Box(0, 0, *size), best.box) and np.isfinite([best.score, *best.cues.values()]).all()


@pytest.mark.slow
def test_the_command_shows_the_cues_and_runs_the_ablation(data, capsys):
    assert main(["crop", str(SAMPLES / "rider.webp"), "--engine", "fang", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["crops"][0]["cues"]) == ["composition", "boundary", "content"]
    assert main(["eval", "flms", "--data", str(data), "--engine", "fang", "--ablations"]) == 0
    out = capsys.readouterr().out
    assert all(text in out for text in ("MaxOverlap@4", "no boundary simplicity", "whole image"))
