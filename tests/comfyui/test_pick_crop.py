"""Pick Crop and the boxes of other nodes, through the API."""

import json

import numpy as np
import pytest
from comfy_graph import Graph, same_pixels
from comfy_server import WorkflowError
from pictures import STREET_WOMAN, holds
from PIL import Image, ImageOps

from cropper_core import Box


def picked(comfy, pictures, choices="", ratio="16:9", subject=None, **limits):
    graph = Graph(comfy)
    image = graph.load(*pictures)[0]
    inputs = {"constraints": graph.constraints(**limits)} if limits else {}
    if subject:
        inputs["subject_boxes"] = subject._asdict()
    crops = graph.auto_crop(image, ratio, top=3, **inputs)["crops"]
    images = graph.add("CropperPickCrop", image=image, crops=crops, choices=choices)[0]
    saved = graph.add("SaveImage", images=images, filename_prefix="picked")[0]
    results = comfy.run(graph.nodes)
    return results[images[0]], results[saved[0]]


def test_each_image_keeps_its_own_choice(comfy, street, rider):
    views, saved = picked(comfy, [street, rider])
    assert [len(view["crops"]) for view in views] == [3, 3]
    assert same_pixels(saved[0], street.crop(Box(*views[0]["crops"][0]["box"]).edges))
    choices = json.dumps({views[1]["key"]: [40, 200, 160, 90]})
    _, again = picked(comfy, [rider, street], choices)
    assert same_pixels(again[0], rider.crop((40, 200, 200, 290))) and same_pixels(again[1], saved[0])
    assert picked(comfy, [ImageOps.mirror(rider)], choices)[1][0].size != (160, 90)
    assert picked(comfy, [rider], choices, "1:1")[1][0].width > 200


def test_a_choice_by_place_is_fitted_to_the_image_the_ratio_and_the_size(comfy, street):
    [view], [saved] = picked(comfy, [street], '{"1": [350, 350, 120, 120]}')
    assert saved.size == (160, 90) and view["start"] == [240, 310, 160, 90]
    assert picked(comfy, [street], '{"1": [0, 0, 160, 90]}', "free", width=320, height=180)[1][0].size == (320, 180)


@pytest.mark.parametrize(("ratio", "size"), [("free", (200, 120)), ("16:9", (213, 120)), ("1:1", (200, 200))])
def test_a_choice_is_no_smaller_than_the_least_size(comfy, street, ratio, size):
    _, [saved] = picked(comfy, [street], '{"1": [300, 300, 64, 48]}', ratio, min_width=200, min_height=120)
    assert saved.size == size


@pytest.mark.parametrize(
    ("key", "ratio", "subject"),
    [
        ("965db0fd63806e3e", "free", None),
        ("50c58a7e11de6760", "16:9", None),
        ("295c3c6975d816f9", "16:9", Box(50, 60, 70, 80)),
    ],
)
def test_a_choice_saved_by_version_0_4_0_applies(comfy, key, ratio, subject):
    picture = Image.fromarray((np.arange(300 * 400 * 3) % 251).astype(np.uint8).reshape(300, 400, 3))
    _, [saved] = picked(comfy, [picture], json.dumps({key: [40, 200, 160, 90]}), ratio, subject)
    assert same_pixels(saved, picture.crop((40, 200, 200, 290)))


def test_a_choice_made_when_wavering_alpha_was_a_subject_applies(comfy, street):
    [view], _ = picked(comfy, [street], subject=Box(0, 0, *street.size))
    _, [saved] = picked(comfy, [street], json.dumps({view["key"]: [40, 200, 160, 90]}))
    assert same_pixels(saved, street.crop((40, 200, 200, 290)))


@pytest.mark.parametrize(
    "choices", ["second", "[1]", '{"1": [0, 0, 9]}', '{"1": [0, 0, NaN, 9]}', '{"1": [0, 0, 0, 0]}']
)
def test_choices_that_cannot_be_read(comfy, street, choices):
    with pytest.raises(WorkflowError, match="choices must be"):
        picked(comfy, [street], choices)


LEFT = {"x": 10.4, "y": 300.2, "width": 40.5, "height": 50.0, "score": 0.9, "label": "cat"}
RIGHT = {"x": 340, "y": 310, "width": 50, "height": 60}


@pytest.mark.parametrize(
    ("boxes", "kept"),
    [
        (LEFT, [[LEFT], [LEFT]]),
        ([LEFT, RIGHT], [[LEFT, RIGHT], [LEFT, RIGHT]]),
        ([[LEFT], [RIGHT]], [[LEFT], [RIGHT]]),
        ([[], [RIGHT]], [[], [RIGHT]]),
        ([], [[], []]),
    ],
)
def test_a_subject_in_each_shape_that_core_emits(graph, street, rider, boxes, kept):
    # The API takes a list as a link, unless it is wrapped.
    found = graph.auto_crop(graph.load(street, rider)[0], "16:9", subject_boxes={"__value__": boxes}, tightness=0.5)
    for box, subjects in zip(graph.run(boxes=found["boxes"])["boxes"], kept, strict=True):
        assert all(holds(box, [each[name] for name in Box._fields]) for each in subjects)
        assert (box.y > 150) == bool(subjects)


def test_our_boxes_drive_cores_nodes_and_come_back_as_a_subject(graph, street):
    image, subject = graph.load(street)[0], graph.add("PrimitiveBoundingBox", **STREET_WOMAN._asdict())[0]
    found = graph.auto_crop(image, "9:16", subject_boxes=subject)
    out = graph.run(
        boxes=found["boxes"],
        cut=graph.add("ImageCropV2", image=image, crop_region=found["boxes"])[0],
        drawn=graph.add("DrawBBoxes", image=image, bboxes=found["boxes"])[0],
        around=graph.auto_crop(image, subject_boxes=found["boxes"])["images"],
    )
    [box] = out["boxes"]
    assert holds(box, STREET_WOMAN) and same_pixels(out["cut"][0], street.crop(box.edges))
    changed = np.abs(np.array(out["drawn"][0], int) - np.array(street)).max(axis=2) > 9
    assert changed[100:300, box.x].mean() > 0.9 and out["around"][0].width >= box.width


def test_models_are_comfyuis_to_unload_and_come_back(comfy, street, rider):
    def loads():
        return (comfy.base / "log.txt").read_text().count("Requested to load Ranker")

    picked(comfy, [street])
    before = loads()
    picked(comfy, [street, rider])
    assert loads() == before > 0
    comfy.request("/free", {"unload_models": True})
    # ComfyUI frees memory between two runs.
    for _ in range(2):
        picked(comfy, [rider])
    assert loads() == before + 1


def test_crops_of_another_shape_of_image_are_refused(graph, street):
    crops = graph.auto_crop(graph.load(street)[0])["crops"]
    with pytest.raises(WorkflowError, match="400x400 image, and this one is 400x200"):
        graph.run(images=graph.add("CropperPickCrop", image=graph.load(street.resize((400, 200)))[0], crops=crops)[0])


def test_a_mask_that_may_be_a_background_gets_a_note(graph, street):
    found = graph.auto_crop(graph.load(street)[0], mask=graph.mask(street.size, Box(0, 0, 280, 400)))
    assert "If it is a background, invert it" in graph.run(notes=found["notes"])["notes"][0]
