"""Workflows queued on a real ComfyUI, checked by the pixels that it saves."""

import numpy as np
import pytest
from comfy_graph import same_pixels
from comfy_server import WorkflowError
from pictures import ROOT, STREET_HEAD, STREET_WOMAN, box_iou, holds, mask_of
from PIL import Image, ImageOps

from cropper_core import Box, crop


@pytest.mark.parametrize("ratio", ["free", "16:9", "9:16"])
def test_load_crop_save(graph, street, ratio):
    image, blank_mask = graph.load(street)
    out = graph.run(**graph.auto_crop(image, ratio, mask=blank_mask))
    [box], expected = out["boxes"], crop(street, ratio)[0]
    assert box_iou(box, expected.box) >= 0.9 and holds(box, STREET_HEAD)
    assert float(out["scores"][0]) == pytest.approx(expected.score, abs=0.05)
    assert same_pixels(out["images"][0], street.crop(box.edges))
    assert out["masks"][0].size == box[2:] and not np.any(out["masks"][0])
    assert out["preview"][0].getpixel((box.x, box.y + 50))[2] == 0 and out["notes"] == ["\n".join(expected.notes)]


def test_a_mask_guides_the_crop_and_comes_out_cropped(graph, rider):
    subject = Box(340, 200, 50, 80)
    out = graph.run(**graph.auto_crop(graph.load(rider)[0], "9:16", mask=graph.mask(rider.size, subject)))
    [box] = out["boxes"]
    assert holds(box, subject)
    assert same_pixels(out["masks"][0], Image.fromarray(mask_of(rider.size, subject)).convert("RGB").crop(box.edges))


def test_a_subject_that_cannot_fit_is_reported(graph, street):
    out = graph.run(**graph.auto_crop(graph.load(street)[0], "21:9", mask=graph.mask(street.size, STREET_WOMAN)))
    assert holds(out["boxes"][0], STREET_HEAD) and "Its head is kept" in out["notes"][0]


def test_a_cut_out_is_its_own_subject(graph, rider):
    rider.putalpha(Image.fromarray(mask_of(rider.size, (250, 40, 100, 140))).convert("L"))
    image, mask = graph.load(rider)
    out = graph.run(**graph.auto_crop(image, mask=mask, tightness=1.0))
    assert out["boxes"] == [Box(243, 33, 114, 154)]


def test_a_batch_gets_a_crop_per_image_and_they_apply_to_an_upscaled_batch(graph, street, rider):
    pictures, subjects = [street, rider, ImageOps.mirror(rider)], [(10, 50, 40, 40), (340, 50, 40, 40), (9, 9, 99, 9)]
    batch, masks = graph.load(*pictures)[0], graph.mask(street.size, *subjects)
    found = graph.auto_crop(batch, "9:16", mask=masks)
    large = graph.add("ImageScaleBy", image=batch, upscale_method="nearest-exact", scale_by=2)[0]
    applied = graph.add("CropperApplyCrop", crops=found["crops"], image=large, mask=masks)
    out = graph.run(**found, large=applied[0], large_masks=applied[1])
    assert len(out["boxes"]) == len(out["large"]) == 3
    for index, (picture, box) in enumerate(zip(pictures, out["boxes"], strict=True)):
        assert holds(box, subjects[index]) and same_pixels(out["images"][index], picture.crop(box.edges))
        doubled = picture.crop(box.edges).resize((2 * box.width, 2 * box.height), Image.Resampling.NEAREST)
        assert same_pixels(out["large"][index], doubled) and out["large_masks"][index].size == doubled.size


def test_a_list_of_different_sizes_gets_a_crop_per_image(graph, rider):
    several = graph.auto_crop(graph.load(rider)[0], top=3)
    again = graph.auto_crop(several["images"], "1:1", top=2)
    second = graph.add("CropperApplyCrop", crops=again["crops"], image=several["images"], rank=2)[0]
    out = graph.run(sources=several["images"], boxes=again["boxes"], images=again["images"], second=second)
    assert len({source.size for source in out["sources"]}) > 1 and len(out["images"]) == 6
    for index, box in enumerate(out["boxes"]):
        assert box.width == box.height and same_pixels(out["images"][index], out["sources"][index // 2].crop(box.edges))
    assert all(map(same_pixels, out["second"], out["images"][1::2])) and len(out["second"]) == 3


def test_boxes_drive_the_core_crop_node(graph, street):
    image = graph.load(street)[0]
    found = graph.auto_crop(image, "custom", custom_ratio="7:3")
    out = graph.run(ours=found["images"], core=graph.add("ImageCropV2", image=image, crop_region=found["boxes"])[0])
    assert np.array_equal(out["ours"][0], out["core"][0])
    assert out["ours"][0].width == pytest.approx(out["ours"][0].height * 7 / 3, abs=1)


def test_constraints_combine(graph, rider):
    keep, avoid = graph.mask(rider.size, (100, 100, 50, 50)), graph.mask(rider.size, (330, 0, 70, 400))
    limits = graph.constraints(keep_mask=keep, avoid_mask=avoid, margin=0.4, min_width=200, multiple_of=16)
    [box] = graph.run(**graph.auto_crop(graph.load(rider)[0], "1:1", constraints=limits))["boxes"]
    assert box.width == box.height >= 200 and box.width % 16 == 0
    assert holds(box, (80, 80, 90, 90)) and box.edges[2] <= 330


def test_exact_sizes_and_resizing(graph, rider):
    image = graph.load(rider)[0]
    found = graph.auto_crop(image, constraints=graph.constraints(width=301, height=157))
    untouched = graph.add("CropperApplyCrop", crops=found["crops"], image=image)[0]
    resized = graph.add(
        "CropperApplyCrop", crops=found["crops"], mask=graph.mask((100, 100), (0, 0, 100, 100)), width=50
    )
    out = graph.run(**found, untouched=untouched, small_masks=resized[1])
    assert out["images"][0].size == out["masks"][0].size == (301, 157)
    assert same_pixels(out["untouched"][0], rider.crop(out["boxes"][0].edges))
    assert out["small_masks"][0].size == (50, 26) and np.min(out["small_masks"][0]) >= 254


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda graph: {"ratio": "custom", "custom_ratio": "wide"}, "'wide' is not a ratio"),
        (lambda graph: {"ratio": "custom"}, "custom_ratio is empty"),
        (lambda graph: {"ratio": "1:1", "custom_ratio": "7:5"}, "ratio is 1:1, but custom_ratio is 7:5. Set"),
        (lambda graph: {"constraints": graph.constraints("1:1", custom_ratio="640x360")}, "custom_ratio is 640x360"),
        (lambda graph: {"ratio": "1:1", "constraints": graph.constraints("4:5")}, "ratio 1:1.*ratio 4:5"),
        (lambda graph: {"ratio": "1:1", "constraints": graph.constraints(width=64, height=32)}, "64x32.*ratio 1:1"),
        (lambda graph: {"constraints": graph.constraints(min_height=999)}, "least size.*999"),
        (lambda graph: {"constraints": graph.constraints(width=64)}, "both width and height"),
        (lambda graph: {"mask": graph.mask((400, 400), *[(0, 0, 9, n) for n in (1, 2, 3)])}, "2 for image, 3 for mask"),
    ],
)
def test_errors_name_their_cause(graph, rider, street, inputs, message):
    with pytest.raises(WorkflowError, match=message):
        graph.run(**graph.auto_crop(graph.load(rider, street)[0], **inputs(graph)))


def test_every_node_has_tooltips_and_a_help_page(comfy):
    nodes = {name: node for name, node in comfy.request("/object_info").items() if name.startswith("Cropper")}
    assert set(nodes) == {page.stem for page in (ROOT / "web" / "docs").glob("*.md")}
    for name, node in nodes.items():
        page = (ROOT / "web" / "docs" / f"{name}.md").read_text(encoding="utf-8")
        for input_name, (_, options) in (node["input"]["required"] | node["input"].get("optional", {})).items():
            assert options["tooltip"] and f"`{input_name}`" in page
