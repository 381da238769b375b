"""Subjects, shots, padding, skipping and pasting, on a real ComfyUI."""

import json

import numpy as np
import pytest
from comfy_graph import same_pixels
from comfy_server import WorkflowError
from pictures import STREET_HEAD, STREET_WOMAN, box_iou, holds, mask_of
from PIL import Image, ImageOps

from cropper_core import Box, crop

HANDBAG = Box(122, 210, 58, 72)


@pytest.fixture
def nobody(street):
    return Image.new("RGB", street.size, "teal")


@pytest.fixture
def twins(street):
    """Two women, side by side."""
    half = street.crop((100, 0, 300, 400))
    return Image.fromarray(np.hstack([np.array(half), np.array(ImageOps.mirror(half))]))


def fast_crop(graph, image, ratio="free", **inputs):
    return graph.auto_crop(image, ratio, engine="fast", **inputs)


def heads(graph, image, **inputs):
    return fast_crop(graph, image, "1:1", shot="head", constraints=graph.constraints(if_missing="skip"), **inputs)


def doubled(graph, image):
    return graph.add("ImageScaleBy", image=image, upscale_method="nearest-exact", scale_by=2)[0]


def inverted_in(picture, boxes):
    result = picture.copy()
    for box in boxes:
        result.paste(ImageOps.invert(picture.crop(box.edges)), box[:2])
    return result


def pasted(graph, image, found):
    edited = graph.add("ImageInvert", image=found["images"])[0]
    return graph.add("CropperPasteCrop", image=image, crops=found["crops"], edited=edited, feather=0)[0]


@pytest.mark.parametrize(("wishes", "held"), [({"subject": "the handbag"}, HANDBAG), ({"shot": "head"}, STREET_HEAD)])
def test_words_and_shots_direct_auto_crop(graph, street, wishes, held):
    found = fast_crop(graph, graph.load(street)[0], "1:1", **wishes)
    out = graph.run(boxes=found["boxes"], **graph.details(found["boxes"]))
    [box] = out["boxes"]
    assert holds(box, held) and box.width < 300
    assert box_iou(box, crop(street, "1:1", engine="fast", **wishes)[0].box) > 0.9
    assert [out[name] for name in Box._fields] == [[str(number)] for number in box]
    assert out["padding_masks"][0].size == box[2:] and not np.any(out["padding_masks"][0])


def test_fill_centres_the_subject(graph, street):
    limits = graph.constraints("1:1", fill=0.5)
    found = fast_crop(graph, graph.load(street)[0], constraints=limits, subject_boxes=HANDBAG._asdict())
    assert graph.run(boxes=found["boxes"])["boxes"][0] == pytest.approx((79, 174, 144, 144), abs=1)


def test_a_keep_mask_only_protects_and_combines_with_a_subject(graph, street):
    image, logo = graph.load(street)[0], Box(60, 40, 20, 20)
    limits = graph.constraints(keep_mask=graph.mask(street.size, logo))
    kept = fast_crop(graph, image, constraints=limits)
    both = fast_crop(graph, image, constraints=limits, mask=graph.mask(street.size, HANDBAG), tightness=1.0)
    out = graph.run(kept=kept["images"], kept_masks=kept["masks"], boxes=both["boxes"])
    assert out["kept"][0].height > 300 and (np.array(out["kept_masks"][0])[..., 0] > 127).sum() == 400
    assert holds(out["boxes"][0], logo) and holds(out["boxes"][0], HANDBAG) and out["boxes"][0].width < 250


def test_outpainting_gets_its_mask_from_each_node(graph, street):
    image, mask = graph.load(street)[0], graph.mask(street.size, STREET_WOMAN)
    found = fast_crop(graph, image, "16:9", mask=mask, constraints=graph.constraints(pad="outpaint"))
    applied = graph.add("CropperApplyCrop", crops=found["crops"], image=image, width=320)
    picked = graph.add("CropperPickCrop", image=image, crops=found["crops"])
    links = {"small": applied[0], "small_masks": applied[2], "picked_masks": picked[8]}
    out = graph.run(**found, **graph.details(found["boxes"]), **links)
    padding = np.array(out["padding_masks"][0])[..., 0] > 127
    assert out["images"][0].size == padding.shape[::-1] and (~padding).sum() == np.prod(out["boxes"][0][2:])
    assert padding.any() and np.ptp(np.array(out["images"][0])[padding]) == 0
    assert not np.array(out["masks"][0])[padding].any() and np.array_equal(out["picked_masks"], out["padding_masks"])
    assert out["small"][0].size == out["small_masks"][0].size == (320, 180)
    assert np.mean(out["small_masks"][0]) / 255 == pytest.approx(padding.mean(), abs=0.01)
    assert out["preview"][0].width / out["preview"][0].height == pytest.approx(16 / 9, abs=0.06)


def test_doubt_comes_out_of_each_node(graph, street):
    image, subject = graph.load(street)[0], STREET_WOMAN._asdict()
    found = fast_crop(graph, image, custom_ratio="400x100", subject_boxes=subject)
    picked = graph.add("CropperPickCrop", image=image, crops=found["crops"])
    made = graph.add("CropperFormatSet", image=image, formats="400x100", subject_boxes=subject, engine="fast")
    out = graph.run(doubt=graph.details(found["boxes"])["doubt"], scores=picked[7], text=made[5])
    expected = crop(street, size="400x100", mask=STREET_WOMAN, engine="fast")[0].doubt
    assert expected > 0
    assert [float(out[name][0]) for name in ("doubt", "scores", "text")] == pytest.approx([expected] * 3, abs=0.02)


def test_the_crops_that_are_left_stay_with_their_pictures(graph, street, nobody):
    pictures = [nobody, street, nobody, ImageOps.mirror(street)]
    batch = graph.load(*pictures)[0]
    found = heads(graph, batch)
    scored = graph.add("CropperAestheticScore", image=batch, crops=found["crops"], scorer="fast")
    picked = graph.add("CropperPickCrop", image=batch, crops=scored[3], choices='{"4": [0, 0, 60, 60]}')
    applied = graph.add("CropperApplyCrop", crops=picked[2], image=doubled(graph, batch), width=60)[0]
    out = graph.run(**found, indices=scored[2], picked=picked[0], applied=applied, pasted=pasted(graph, batch, found))
    first, second = out["boxes"]
    assert [line[:7] for line in out["notes"][0].splitlines() if "skipped" in line] == ["Image 1", "Image 3"]
    assert out["indices"] == ["1", "3"] and len(out["preview"]) == len(out["applied"]) == 2
    assert same_pixels(out["picked"][0], street.crop(first.edges))
    assert same_pixels(out["picked"][1], pictures[3].crop((0, 0, 60, 60)))
    assert np.abs(np.array(out["applied"][1], int) - out["picked"][1]).mean() < 3
    expected = [nobody, inverted_in(street, [first]), nobody, inverted_in(pictures[3], [second])]
    assert len(out["pasted"]) == 4 and all(map(same_pixels, out["pasted"], expected))


def test_when_all_are_skipped_only_the_notes_come_out(graph, nobody):
    image = graph.load(nobody)[0]
    found, limits = heads(graph, image), graph.constraints(shot="head", if_missing="skip")
    made = graph.add("CropperFormatSet", image=image, formats="1:1", constraints=limits, engine="fast")
    out = graph.run(
        **found,
        picked=graph.add("CropperPickCrop", image=image, crops=found["crops"])[0],
        applied=graph.add("CropperApplyCrop", image=image, crops=found["crops"])[0],
        scored=graph.add("CropperAestheticScore", image=image, crops=found["crops"], scorer="fast")[0],
        subjects=graph.add("CropperFindSubjects", image=image, if_missing="skip", engine="fast")[0],
        pasted=pasted(graph, image, found),
        formats=made[0],
        text=made[4],
    )
    assert [name for name, values in out.items() if values] == ["notes", "text"]
    assert "skipped" in out["notes"][0] and "skipped" in out["text"][0]


def test_format_set_takes_wishes(graph, street):
    image, limits = graph.load(street)[0], graph.constraints(shot="shoulders")
    made = graph.add("CropperFormatSet", image=image, formats="120x120", constraints=limits, engine="fast")
    alone = fast_crop(graph, image, custom_ratio="120x120", shot="shoulders")
    out = graph.run(made=made[0], alone=alone["images"])
    assert same_pixels(out["made"][0], out["alone"][0])


@pytest.mark.parametrize("socket", ["mask", "subject_boxes"])
def test_each_subject_of_a_batch_gets_a_crop(graph, twins, nobody, street, socket):
    images, masks, boxes, labels, notes, *_ = graph.add(
        "CropperFindSubjects", image=graph.load(twins, nobody, street)[0], subject="people", if_missing="skip"
    )
    found = heads(graph, images, **{socket: masks if socket == "mask" else boxes})
    cut = graph.add("ImageCropV2", image=images, crop_region=boxes)[0]
    out = graph.run(boxes=found["boxes"], text=boxes, masks=masks, labels=labels, notes=notes, cut=cut)
    subjects = [Box(**json.loads(text)) for text in out["text"]]
    assert len(out["labels"]) == 3 and out["notes"][0].startswith("Image 2: Nothing")
    assert sorted(box.x + box.width // 2 > 200 for box in out["boxes"][:2]) == [False, True]
    assert holds(out["boxes"][2], STREET_HEAD) and same_pixels(out["cut"][2], street.crop(subjects[2].edges))
    assert np.array_equal(np.array(out["masks"][1])[..., 0] > 127, mask_of(twins.size, subjects[1]))


@pytest.mark.parametrize("into", ["batch", "repeats", "larger batch"])
def test_all_the_crops_of_a_picture_go_back_into_it(graph, twins, nobody, street, into):
    """Three pictures hold three subjects, so the count can't tell the batch from the repeats."""
    batch = graph.load(twins, nobody, street)[0]
    images, _, boxes, *_ = graph.add("CropperFindSubjects", image=batch, subject="people", if_missing="skip")
    found = heads(graph, images, subject_boxes=boxes)
    target = {"batch": batch, "repeats": images, "larger batch": doubled(graph, batch)}[into]
    out = graph.run(boxes=found["boxes"], pasted=pasted(graph, target, found))
    expected = [inverted_in(twins, out["boxes"][:2]), nobody, inverted_in(street, out["boxes"][2:])]
    for given, wanted in zip(out["pasted"], expected[:: 2 if into == "repeats" else 1], strict=True):
        assert np.abs(np.array(given.resize(wanted.size, Image.Resampling.BOX), int) - wanted).mean() < 1


def test_a_box_along_the_top_is_not_taken_for_a_background(graph, street):
    subject = Box(0, 0, 400, 330)
    found = fast_crop(graph, graph.load(street)[0], mask=graph.mask(street.size, subject), tightness=1.0)
    assert holds(graph.run(boxes=found["boxes"])["boxes"][0], subject)


def test_a_close_crop_keeps_its_size_when_moved_and_a_choice_stays_with_its_shot(comfy, graph, street):
    image = graph.load(street.crop((0, 0, 2000, 2000)))[0]
    close = fast_crop(graph, image, "1:1", subject_boxes=HANDBAG._asdict(), constraints=graph.constraints(fill=0.6))
    moved = graph.add("CropperPickCrop", image=image, crops=close["crops"], choices='{"1": [9, 9, 120, 120]}')[1]
    assert graph.run(boxes=moved)["boxes"] == [Box(9, 9, 120, 120)]
    image = graph.load(street)[0]
    shots = [fast_crop(graph, image, "1:1", shot=shot)["crops"] for shot in ("head", "half")]
    pickers = [graph.add("CropperPickCrop", image=image, crops=crops)[0][0] for crops in shots]
    views = comfy.run(graph.nodes)
    assert views[pickers[0]][0]["key"] != views[pickers[1]][0]["key"]


def format_set(graph, image, **inputs):
    return graph.add("CropperFormatSet", image=image, formats="1:1", engine="fast", **inputs)[0]


def too_few_edits(graph, image):
    crops = fast_crop(graph, image, top=3)["crops"]
    return graph.add(
        "CropperPasteCrop", image=image, crops=crops, edited=graph.add("RepeatImageBatch", image=image, amount=2)[0]
    )[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda graph, image: fast_crop(graph, image, shot="head")["images"], "no face was found.*if_missing"),
        (lambda graph, image: graph.add("CropperFindSubjects", image=image, engine="fast")[0], "No subject was found"),
        (
            lambda graph, image: fast_crop(graph, image, subject="the dog", subject_boxes=HANDBAG._asdict())["images"],
            "mask and subject can't be combined",
        ),
        (
            lambda graph, image: heads(graph, image, tightness=0.5)["images"],
            "shot and tightness can't be combined",
        ),
        (
            lambda graph, image: fast_crop(graph, image, shot="head", constraints=graph.constraints(shot="full"))[
                "images"
            ],
            "differ in shot",
        ),
        (lambda graph, image: format_set(graph, image, constraints=graph.constraints("4:5")), "formats set the sizes"),
        (
            lambda graph, image: format_set(
                graph, image, constraints=graph.constraints(pad="blur"), if_too_large="extend"
            ),
            "pad is blur",
        ),
        (too_few_edits, "3 for crops, 2 for edited"),
    ],
)
def test_errors_name_their_cause(graph, nobody, build, message):
    with pytest.raises(WorkflowError, match=message):
        graph.run(images=build(graph, graph.load(nobody)[0]))
