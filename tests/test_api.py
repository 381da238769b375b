"""The Python interface, with the real model."""

from itertools import combinations

import numpy as np
import pytest
import torch
from pictures import SAMPLES, STREET_HEAD, STREET_WOMAN, box_iou, holds, mask_of
from PIL import Image, ImageOps

from cropper_core import Box, InputError, apply_crop, crop, crop_formats, score
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.scorers.ranker.scorer import load_ranker
from cropper_core.search.loop import search
from cropper_core.support.models import Models


@pytest.mark.slow
def test_a_wide_crop_keeps_the_head_that_a_centre_crop_loses(street):
    assert not holds((0, 87, 400, 225), STREET_HEAD)
    assert holds(crop(street, "16:9")[0].box, STREET_HEAD)


@pytest.mark.slow
@pytest.mark.parametrize("x", [0, 800])
def test_the_crop_follows_the_subject(street, x):
    canvas = Image.new("RGB", (1200, 400), "#303438")
    canvas.paste(street, (x, 0))
    assert holds(crop(canvas, "4:5")[0].box, STREET_HEAD._replace(x=STREET_HEAD.x + x))


@pytest.mark.slow
def test_a_well_composed_picture_is_left_nearly_whole_and_a_loose_one_is_not(street):
    assert crop(street)[0].box.area >= 0.8 * 400 * 400
    assert crop(ImageOps.expand(street, (500, 300, 0, 0), "#303438"))[0].box.area <= 0.7 * 900 * 700


@pytest.mark.slow
def test_top_crops_are_distinct_ranked_and_scored_by_the_public_score(rider):
    crops = crop(rider, top=5)
    scores = [each.score for each in crops]
    assert len(crops) == 5 and scores == sorted(scores, reverse=True)
    assert all(box_iou(first.box, second.box) <= 0.8 for first, second in combinations(crops, 2))
    assert score(rider, [each.box for each in crops]) == pytest.approx(scores, abs=1e-4)
    assert crops[0] == crop(rider)[0]


@pytest.mark.slow
def test_the_best_crop_scores_no_worse_than_the_whole_frame(rider):
    assert crop(rider)[0].score >= score(rider, [Box(0, 0, 400, 400)])[0] - 1e-4


@pytest.mark.slow
def test_any_number_of_boxes_is_scored(rider):
    boxes = [Box(index % 100, index // 100, 300, 300) for index in range(5000)]
    scores = score(rider, boxes)
    assert len(scores) == 5000 and scores[-1] == pytest.approx(score(rider, boxes[-1:])[0], abs=1e-4)
    assert score(rider, []) == []


@pytest.mark.slow
def test_formats_share_one_look(rider):
    looks = []
    hook = load_ranker(Models.on()).backbone.register_forward_hook(lambda *_: looks.append(1))
    results = crop_formats(rider, ["1:1", "9:16", "300x100", None])
    hook.remove()
    assert len(looks) == 1
    singly = [crop(rider, "1:1"), crop(rider, "9:16"), crop(rider, size=(300, 100)), crop(rider)]
    assert [crops[0].box for crops in results] == [crops[0].box for crops in singly]


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [None, "4:5"])
def test_tightness_shrinks_the_crop_but_leaves_the_score_alone(rider, ratio):
    crops = [crop(rider, ratio, tightness=tightness)[0] for tightness in (-1, 0, 0.3, 0.6, 1)]
    areas = [each.box.area for each in crops]
    assert areas[0] == (400 if ratio is None else 320) * 400
    assert areas[0] >= areas[1] > areas[2] > areas[3] > areas[4]
    assert score(rider, [each.box for each in crops]) == pytest.approx([each.score for each in crops], abs=1e-4)


def test_full_tightness_closes_in_on_the_subject(rider):
    assert crop(rider, keep=Box(100, 100, 80, 100), margin=0, tightness=1)[0].box == Box(100, 100, 80, 100)


@pytest.mark.slow
def test_a_mask_guides_the_crop(rider):
    for subject in (Box(5, 200, 40, 40), Box(355, 200, 40, 40)):
        best = crop(rider, "9:16", mask_of(rider.size, subject))[0]
        assert holds(best.box, subject) and not best.subject_cut


def test_a_person_who_cannot_fit_keeps_her_head_and_the_result_says_so(street):
    best = crop(street, "16:9", mask_of(street.size, STREET_WOMAN))[0]
    assert holds(best.box, STREET_HEAD) and best.subject_cut and "Its head is kept" in best.notes[0]


@pytest.mark.slow
def test_masks_of_every_kind_agree(rider, tmp_path):
    mask = mask_of(rider.size, (340, 200, 40, 60))
    grey = Image.fromarray(mask).convert("L")
    grey.save(tmp_path / "mask.png")
    cutout = rider.copy()
    cutout.putalpha(grey)
    kinds = [mask.astype(np.uint8), mask * 0.4, torch.from_numpy(mask)[None].float(), tmp_path / "mask.png", cutout]
    kinds += [grey.convert("RGBA"), grey.resize((200, 200), Image.Resampling.NEAREST), Box(340, 200, 40, 60)]
    assert {crop(rider, mask=kind, tightness=1)[0].box for kind in kinds} == {
        crop(rider, mask=mask, tightness=1)[0].box
    }


@pytest.mark.slow
def test_an_empty_mask_is_reported_and_a_misshapen_one_refused(rider):
    best = crop(rider, mask=np.zeros((400, 400)))[0]
    assert best.box == crop(rider)[0].box and "empty" in best.notes[0]
    with pytest.raises(InputError, match="mask is 400x200 and the image 400x400"):
        crop(rider, mask=np.ones((200, 400)))


@pytest.mark.slow
def test_images_of_every_kind_agree(rider):
    array = np.array(rider)
    tensor = torch.from_numpy(array) / 255
    kinds = [SAMPLES / "rider.webp", str(SAMPLES / "rider.webp"), array, array / 255, array.astype(np.uint16) * 257]
    kinds += [tensor[None], tensor.permute(2, 0, 1), tensor.half(), rider.convert("CMYK"), rider.resize((3000, 3000))]
    expected = crop(rider, "9:16")[0].box
    for kind in kinds:
        best = crop(kind, "9:16")[0]
        assert box_iou(best.box.rescaled(best.source_size, rider.size), expected) >= 0.9


@pytest.mark.slow
def test_what_lies_under_clear_pixels_is_ignored(rider):
    clean = np.array(rider.convert("RGBA"))
    clean[:, :150] = 0
    junk = clean.copy()
    junk[:, :150, :3] = np.random.default_rng(0).integers(256, size=(400, 150, 3))
    assert crop(junk) == crop(clean)


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 1), (1, 260), (3, 2), (20000, 200)])
@pytest.mark.parametrize("ratio", [None, "16:9"])
def test_odd_images_get_a_valid_crop(size, ratio):
    best = crop(Image.new("RGB", size, "teal"), ratio)[0]
    assert best.box.area > 0 and holds((0, 0, *size), best.box) and np.isfinite(best.score)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: crop("nowhere.png"), "nowhere.png: No such file"),
        (lambda: crop(__file__), "test_api.py.*not in a known image format"),
        (lambda: crop(torch.full((64, 64, 3), torch.nan)), "NaN"),
        (lambda: crop(np.full((64, 64, 3), 255.0)), "floats from 0 to 1"),
        (lambda: crop(torch.zeros(2, 64, 64, 3)), r"one image.*\(2, 64, 64, 3\)"),
        (lambda: crop(None), "not NoneType"),
        (lambda: crop(np.zeros((9, 9)), engine="magic"), "no engine 'magic'"),
        (lambda: crop(np.zeros((9, 9)), device="abacus"), "device 'abacus'"),
        (lambda: crop(np.zeros((9, 9)), top=0), "top must be"),
        (lambda: score(np.zeros((9, 9)), [Box(5, 5, 9, 9)]), "not inside the 9x9 image"),
        (lambda: score(np.zeros((9, 9)), Box(0, 0, 9, 9)), "list of Box"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_output_size_is_exact_and_enlarging_is_reported(rider):
    best = crop(rider, size=(1201, 631))[0]
    assert apply_crop(rider, best).size == (1201, 631) and "enlarged" in best.notes[0]


def test_another_proposer_runs_in_the_same_loop(rider):
    def stray(space, rounds):
        return np.array([[-50.5, 300, 120, 900]]) if len(rounds) < 2 else None

    heard = []
    crops = search(load_engine().analyse(rider).analysis, Constraints(ratio=1), 5, stray, heard.append)
    assert [each.box for each in crops] == [Box(0, 80, 320, 320)]
    assert list(crops.trace) == heard and len(heard) == 2
