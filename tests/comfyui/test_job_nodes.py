"""Format sets, training sets, video and taste on a real ComfyUI."""

import json

import numpy as np
import pytest
from comfy_graph import Graph, same_pixels
from comfy_server import WorkflowError
from pictures import STREET_HEAD, STREET_WOMAN, box_iou, contents, holds, panned
from PIL import Image

from cropper_core import Box, crop
from cropper_core.library.folder import open_library


def test_a_batch_becomes_a_named_set(comfy, graph, street, rider):
    formats = "tile = 96x96\n../story = 90x160 title top"
    made = graph.add("CropperFormatSet", image=graph.load(street, rider)[0], formats=formats, prefix="set/")
    graph.add("SaveImage", images=made[0], filename_prefix=made[1])
    assert graph.run(boxes=made[3])["boxes"] == [Box(0, 0, 0, 0), Box(0, 0, 90, 40)] * 2
    assert {path.name: Image.open(path).size for path in (comfy.base / "output" / "set").iterdir()} == {
        f"{name}_0000{number}_.png": size
        for name, size in (("tile", (96, 96)), ("story", (90, 160)))
        for number in (1, 2)
    }


def test_an_extended_canvas_is_what_cores_own_padding_gives(graph, street):
    image, mask = graph.load(street)[0], graph.mask(street.size, STREET_WOMAN)
    made = graph.add("CropperFormatSet", image=image, formats="720x400", if_too_large="extend", mask=mask)
    core = graph.add("ImagePadForOutpaint", image=image, left=160, right=160, top=0, bottom=0, feathering=0)
    out = graph.run(images=made[0], masks=made[2], core=core[0], core_masks=core[1], notes=made[4])
    assert same_pixels(out["images"][0], out["core"][0]) and same_pixels(out["masks"][0], out["core_masks"][0])
    assert "canvas is extended" in out["notes"][0]


def test_a_clip_with_a_missed_detection_keeps_every_frame(graph, street):
    places = range(0, 240, 10)
    frames = [Image.fromarray(pixels) for pixels in panned(street, places, (640, 360))]
    heads = [STREET_HEAD._replace(x=STREET_HEAD.x + at) for at in places]
    masks = graph.mask((640, 360), *heads[:11], (0, 0, 0, 0), *heads[12:])
    made = graph.add("CropperReframe", frames=graph.load(*frames)[0], ratio="9:16", mask=masks)
    out = graph.run(images=made[0], masks=made[1], boxes=made[2])
    assert len(out["images"]) == len(out["masks"]) == 24 and all(map(holds, out["boxes"], heads))
    assert all(
        same_pixels(cut, frame.crop(box.edges))
        for cut, frame, box in zip(out["images"], frames, out["boxes"], strict=True)
    )
    assert [bool(np.any(mask)) for mask in out["masks"]] == [at != 11 for at in range(24)]


def test_a_clip_follows_a_mask_on_one_frame_and_says_when_it_is_lost(graph, street):
    places = np.linspace(-100, 200, 24).astype(int)
    frames = [Image.fromarray(pixels) for pixels in panned(street, places, (640, 360))]
    for frame in (hidden := [frames[-1].copy() for _ in range(16)]):
        frame.paste((90, 90, 90), (365, 0, 440, 85))
    heads = [STREET_HEAD._replace(x=STREET_HEAD.x + at) for at in places]
    clip, mask = graph.load(*frames, *hidden)[0], graph.mask((640, 360), heads[5])
    made = graph.add("CropperReframe", frames=clip, ratio="9:16", engine="fast", mask=mask, mask_frame=6, fps=8)
    out = graph.run(boxes=made[2], text=made[3])
    assert all(map(holds, out["boxes"], heads)) and "0:03.00 to 0:05.00" in out["text"][0]


def test_a_clip_takes_a_shot_and_pads_it(graph, street):
    clip = graph.load(*(Image.fromarray(pixels) for pixels in panned(street, [100, 104, 108], (640, 400))))[0]
    made = graph.add("CropperReframe", frames=clip, ratio="1:1", engine="fast", shot="head", pad="blur")
    out = graph.run(images=made[0], boxes=made[2])
    assert len(out["images"]) == 3 and out["boxes"][0].width < 130
    assert holds(out["boxes"][0], STREET_HEAD._replace(x=STREET_HEAD.x + 100))


def test_a_training_set_follows_its_folder(comfy, street):
    (source := comfy.base / "input" / "photos").mkdir()
    for name, report in (("a.png", "Pictures: 1"), ("b.png", "Pictures: 2")):
        street.save(source / name)
        graph = Graph(comfy)
        made = graph.add("CropperTrainingSet", source="photos", out="sets\\one", buckets="sd15", upscale=True)
        assert report in graph.run(sheet=made[0], text=made[1])["text"][0]
    assert Image.open(comfy.base / "output" / "sets" / "one" / "b.png").size == (512, 512)


@pytest.mark.parametrize(
    "path", ["", ".", "..", "../input", "a/../../x", "/tmp", "C:\\x", "\\\\host\\share", "link", "a\0"]
)
@pytest.mark.parametrize("side", ["source", "out"])
def test_a_workflow_cannot_name_a_folder_elsewhere(comfy, graph, tmp_path, side, path):
    link = comfy.base / ("input" if side == "source" else "output") / "link"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path)
    graph.add("CropperTrainingSet", buckets="sd15", **{"source": "cropper_set", "out": "set", side: path})
    with pytest.raises(WorkflowError, match=f"{side} must name a folder within"):
        graph.run()
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "a/b", "..", "", "Starter"])
def test_a_workflow_cannot_put_a_library_elsewhere(graph, street, name):
    image = graph.load(street)[0]
    graph.add("CropperRememberCrop", image=image, name=name, cropped=image)
    with pytest.raises(WorkflowError, match="can't name a library"):
        graph.run()


def test_only_the_latest_choice_is_remembered_and_it_steers_auto_crop(comfy, street):
    folder, boxes = (
        comfy.base / "models" / "cropper" / "libraries" / "picked",
        [None, (0, 0, 300, 300), (150, 0, 105, 130)],
    )
    for box in boxes:
        graph = Graph(comfy)
        image = graph.load(street)[0]
        choices = json.dumps({"1": box} if box else {})
        picked = graph.add("CropperPickCrop", image=image, crops=graph.auto_crop(image)["crops"], choices=choices)
        library = graph.add("CropperRememberCrop", image=image, name="picked", crops=picked[2])[0]
        [found] = graph.run(boxes=graph.auto_crop(image, library=library)["boxes"])["boxes"]
        assert box_iou(found, box or crop(street)[0].box) > 0.85
        assert len(open_library(folder)) == 1 if box else not folder.exists()


def test_a_pair_is_remembered_only_if_it_matches(comfy, graph, street, rider):
    image = graph.load(street)[0]
    graph.add("CropperRememberCrop", image=image, name="pairs", cropped=graph.load(street.crop((100, 0, 300, 200)))[0])
    graph.run()
    [example] = open_library(comfy.base / "models" / "cropper" / "libraries" / "pairs")
    assert example.labels[0][:4] == pytest.approx((0.25, 0, 0.75, 0.5), abs=0.01)
    graph.add("CropperRememberCrop", image=image, name="pairs", cropped=graph.load(rider)[0])
    with pytest.raises(WorkflowError, match="isn't a crop of its original"):
        graph.run()
