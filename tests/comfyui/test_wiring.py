"""Links and settings that are easily made by mistake, on a real ComfyUI."""

import re
import shutil
import time
from datetime import datetime

import numpy as np
import pytest
from comfy_browser import open_frontend
from comfy_graph import same_pixels
from comfy_server import WorkflowError
from pictures import box_iou, holds, mask_of
from PIL import Image, ImageOps
from vlm_server import boxes

from cropper_core import Box


def with_wavering_alpha(picture, patches=False):
    wavers = np.random.default_rng(0).random(picture.size[::-1]) < 0.3
    if patches:
        wavers = mask_of(picture.size, (0, 0, 60, 300)) > 0
    wavering = picture.copy()
    wavering.putalpha(Image.fromarray((255 - wavers).astype(np.uint8)))
    return wavering


def scaled(graph, image, width, height):
    return graph.add("ImageScale", image=image, upscale_method="bicubic", width=width, height=height, crop="disabled")[
        0
    ]


def fast_crop(graph, image, ratio="free", **inputs):
    return graph.auto_crop(image, ratio, engine="fast", **inputs)


@pytest.mark.parametrize("socket", ["mask", "keep_mask", "avoid_mask"])
def test_wavering_alpha_is_no_mask(graph, street, socket):
    image, mask = graph.load(with_wavering_alpha(street))
    link = {"mask": mask} if socket == "mask" else {"constraints": graph.constraints(**{socket: mask})}
    found, plain = (fast_crop(graph, image, "16:9", tightness=0.5, **inputs) for inputs in (link, {}))
    out = graph.run(images=found["images"], notes=found["notes"], plain=plain["images"])
    assert same_pixels(out["images"][0], out["plain"][0]) and out["notes"] == [""]


def test_wavering_alpha_is_no_subject_of_a_format_or_a_clip(graph, street):
    image, mask = graph.load(with_wavering_alpha(street, patches=True))
    links = {}
    for name, inputs in (("masked", {"mask": mask}), ("plain", {})):
        links[f"{name}_set"] = graph.add("CropperFormatSet", image=image, formats="90x160", engine="fast", **inputs)[0]
        links[f"{name}_clip"] = graph.add("CropperReframe", frames=image, ratio="9:16", engine="fast", **inputs)[0]
    out = graph.run(**links)
    assert all(same_pixels(out[f"masked_{job}"][0], out[f"plain_{job}"][0]) for job in ("set", "clip"))


@pytest.mark.parametrize("patches", [False, True])
def test_a_faint_brush_on_wavering_alpha_is_the_subject(graph, rider, patches):
    painted, stroke = with_wavering_alpha(rider, patches), Box(330, 200, 50, 80)
    alpha = painted.getchannel("A")
    alpha.paste(230, stroke.edges)
    painted.putalpha(alpha)
    image, mask = graph.load(painted)
    [box] = graph.run(boxes=fast_crop(graph, image, mask=mask, tightness=1.0)["boxes"])["boxes"]
    assert holds(box, stroke) and box.width < 200


@pytest.mark.parametrize(
    "node", ["CropperPickCrop", "CropperApplyCrop", "CropperAestheticScore", "CropperRememberCrop"]
)
@pytest.mark.parametrize("ratio", ["16:9", "1:1", "400x400"])
def test_a_crop_is_not_cropped_again(graph, street, node, ratio):
    found = fast_crop(graph, graph.load(street)[0], "custom", custom_ratio=ratio, tightness=0.6)
    if ratio == "400x400":
        found = fast_crop(graph, graph.load(street)[0], "1:1", tightness=0.6)
        found["images"] = scaled(graph, found["images"], *street.size)
    inputs = {"CropperAestheticScore": {"scorer": "fast"}, "CropperRememberCrop": {"name": "twice"}}.get(node, {})
    made = graph.add(node, image=found["images"], crops=found["crops"], **inputs)
    with pytest.raises(WorkflowError, match=r"cropped already\. Connect the whole image"):
        graph.run(text=made[0])


def test_a_plain_picture_is_not_cropped_again(graph):
    image = graph.load(Image.new("RGB", (400, 400), "teal"))[0]
    found = fast_crop(graph, image, "1:1", tightness=1.0)
    with pytest.raises(WorkflowError, match="cropped already"):
        graph.run(images=graph.add("CropperApplyCrop", crops=found["crops"], image=found["images"])[0])


@pytest.mark.parametrize("ratio", ["1:1", "9:16"])
def test_a_mask_is_not_cropped_again(graph, street, ratio):
    found = fast_crop(
        graph, graph.load(street)[0], ratio, mask=graph.mask(street.size, (40, 50, 60, 90)), tightness=1.0
    )
    with pytest.raises(WorkflowError, match="mask is cropped already"):
        graph.run(masks=graph.add("CropperApplyCrop", crops=found["crops"], mask=found["masks"])[1])


def test_other_pictures_of_the_frame_are_cropped(graph, street):
    depth = Image.linear_gradient("L").resize(street.size).convert("RGB")
    pictures = graph.load(depth, ImageOps.invert(street), ImageOps.posterize(street, 2))[0]
    found = fast_crop(graph, graph.load(street)[0], "1:1", tightness=0.6)
    squeezed = graph.mask((100, 50), (0, 0, 50, 50))
    applied = graph.add("CropperApplyCrop", crops=found["crops"], image=pictures, mask=squeezed)
    out = graph.run(boxes=found["boxes"], images=applied[0], masks=applied[1], wholes=pictures)
    [box] = out["boxes"]
    assert np.array_equal(out["images"], [whole.crop(box.edges) for whole in out["wholes"]])
    assert (np.array(out["masks"][0])[0, :, 0] > 127).sum() == pytest.approx(200 - box.x, abs=2)


def test_a_picture_of_another_shape_is_not_stretched(graph, street, rider):
    found = fast_crop(graph, graph.load(street, rider)[0], "1:1")
    wide = scaled(graph, graph.load(street, rider)[0], 800, 400)
    with pytest.raises(WorkflowError, match="Image 1 of 2: The crop is of a 400x400 image, and this one is 800x400"):
        graph.run(images=graph.add("CropperApplyCrop", crops=found["crops"], image=wide, width=256, height=256)[0])


@pytest.mark.parametrize(
    ("ratio", "typed", "linked", "size"),
    [
        ("free", "2:1", None, (400, 200)),
        ("16:9", "320x180", None, (320, 180)),
        ("1.91:1", "", "1200x630", (1200, 630)),
        ("free", "1200x630", "1.91:1", (1200, 630)),
    ],
)
def test_a_typed_ratio_counts(graph, street, ratio, typed, linked, size):
    limits = {"constraints": graph.constraints(custom_ratio=linked)} if linked else {}
    found = fast_crop(graph, graph.load(street)[0], ratio, custom_ratio=typed, tightness=-1.0, **limits)
    assert graph.run(images=found["images"])["images"][0].size == size


@pytest.mark.parametrize("scorer", ["fang", "ranker", "fast", "blend"])
def test_whole_images_are_not_ranked_by_a_scorer_of_crops(request, graph, street, scorer):
    if scorer == "blend":
        request.getfixturevalue("laion")
    batch = graph.load(street, Image.new("RGB", street.size))[0]
    with pytest.raises(WorkflowError, match="set scorer to auto or laion"):
        graph.run(indices=graph.add("CropperAestheticScore", image=batch, scorer=scorer, top=1)[2])


def empty_library(graph, image):
    return graph.add("CropperRememberCrop", image=image, name="empty", crops=fast_crop(graph, image)["crops"])[0]


def test_an_empty_library_is_as_none(graph, street):
    image = graph.load(street)[0]
    embeddings, links = graph.add("CropperEmbed", image=image)[0], {}
    for name, inputs in (("empty", {"library": empty_library(graph, image)}), ("none", {})):
        links[f"{name}_examples"] = graph.add("CropperRetrieveICL", embeddings=embeddings, ratio="free", **inputs)[1]
        links[f"{name}_fast"] = fast_crop(graph, image, **inputs)["images"]
        links[f"{name}_fang"] = graph.auto_crop(image, engine="fang", **inputs)["images"]
        links[f"{name}_set"] = graph.add("CropperFormatSet", image=image, formats="90x160", engine="fang", **inputs)[0]
        links[f"{name}_clip"] = graph.add("CropperReframe", frames=image, ratio="9:16", engine="fang", **inputs)[0]
    out = graph.run(**links)
    for use in ("examples", "fast", "fang", "set", "clip"):
        assert same_pixels(out[f"empty_{use}"][0], out[f"none_{use}"][0])


def test_an_empty_library_still_lets_the_vlm_crop(graph, server, street):
    server.script = [boxes((0, 0, 700, 700))]
    image, vlm = graph.load(street)[0], graph.add("CropperLoadVLM", endpoint="openai")[0]
    found = graph.auto_crop(image, vlm=vlm, library=empty_library(graph, image))
    assert graph.run(boxes=found["boxes"])["boxes"] == [Box(0, 0, 280, 280)] and len(server.calls[0].images) == 11


def test_an_empty_library_still_lets_the_vlm_enhance(graph, server, street):
    server.script = ['{"steps": ["+contrast"]}']
    image, vlm = graph.load(street)[0], graph.add("CropperLoadVLM", endpoint="openai")[0]
    made = graph.add("CropperColorEnhance", image=image, strength=1.0, vlm=vlm, library=empty_library(graph, image))
    assert "contrast" in graph.run(text=made[1])["text"][0] and server.calls


def test_a_deleted_library_stops_steering(comfy, graph, street):
    folder, chosen = comfy.base / "models/cropper/libraries/deleted", Box(150, 0, 105, 130)
    image = graph.load(street)[0]
    plain = fast_crop(graph, image)
    reader = graph.add("CropperRememberCrop", image=image, name="deleted", crops=plain["crops"])[0]
    steered = graph.add("PreviewImage", images=fast_crop(graph, image, library=reader)["images"])[0][0]

    def size():
        return comfy.run(graph.nodes)[steered][0].size

    writer = type(graph)(comfy)
    cropped = writer.load(street.crop(chosen.edges))[0]
    writer.add("CropperRememberCrop", image=writer.load(street)[0], name="deleted", cropped=cropped)
    unsteered = size()
    for _ in range(2):
        comfy.run(writer.nodes)
        assert box_iou(Box(150, 0, *size()), chosen) > 0.8
        shutil.rmtree(folder)
        assert size() == unsteered


def test_a_prefix_takes_the_date(comfy, graph, street):
    prefix = "dated/%date:yy.M%/%year%_%width%_"
    made = graph.add("CropperFormatSet", image=graph.load(street)[0], formats="a = 96x96", prefix=prefix, engine="fast")
    graph.add("SaveImage", images=made[0], filename_prefix=made[1])
    graph.add("CropperTrainingSet", source="cropper_set", out="dated/%date:yyyy%", buckets="sd15", engine="fast")
    graph.run()
    now, folder = datetime.now(), comfy.base / "output" / "dated"
    assert (folder / f"{now:%y}.{now.month}" / f"{now.year}_96_a_00001_.png").exists()
    assert any((folder / str(now.year)).glob("street.*"))


def test_a_rerun_takes_the_new_time(comfy, graph, street):
    inputs = {"formats": "a = 96x96", "prefix": "%date:hhmmss%_", "engine": "fast"}
    shown = graph.add("PreviewAny", source=graph.add("CropperFormatSet", image=graph.load(street)[0], **inputs)[1])[0][
        0
    ]
    [first] = comfy.run(graph.nodes)[shown]
    time.sleep(1.1)
    assert re.fullmatch(r"\d{6}_a", first) and comfy.run(graph.nodes)[shown] != [first]


def test_an_error_names_its_image(graph, street, rider):
    image, both = graph.load(street, rider)[0], graph.mask(street.size, (0, 0, 9, 9), (0, 0, 400, 400))
    with pytest.raises(WorkflowError, match=r"^Image 2 of 2: (?!Image)"):
        graph.run(**fast_crop(graph, image, constraints=graph.constraints(avoid_mask=both)))


def test_every_crop_of_a_batch_is_not_taken_for_the_batch(graph, street, rider):
    found = fast_crop(graph, graph.load(street, rider)[0], top=2)
    with pytest.raises(WorkflowError, match="one for each crop"):
        graph.run(images=graph.add("CropperApplyCrop", crops=found["crops"], image=found["images"])[0])


def test_an_error_has_a_short_type(comfy, graph, street):
    graph.add("PreviewImage", images=graph.auto_crop(graph.load(street)[0], "custom")["images"])
    messages = dict(comfy.finished(comfy.queue(graph.nodes))["status"]["messages"])
    assert messages["execution_error"]["exception_type"] == "Cropper.InputError"


def test_the_frontend_keeps_ratios_in_step_and_fills_in_a_prefix(comfy):
    edit = """([type, name, value]) => {
        const widget = app.graph.nodes.find((node) => node.type === type).widgets.find((each) => each.name === name);
        widget.value = value;
        widget.callback?.(value);
    }"""
    with open_frontend(comfy) as frontend:

        def inputs(kind="CropperAutoCrop"):
            return next(node["inputs"] for node in frontend.prompt().values() if node["class_type"] == kind)

        def ratios():
            return inputs()["ratio"], inputs()["custom_ratio"]

        frontend.load("quick_crop")
        frontend.page.evaluate(edit, ["CropperAutoCrop", "custom_ratio", "7:5"])
        assert ratios() == ("custom", "7:5")
        saved = frontend.page.evaluate("app.graph.serialize()")
        frontend.page.evaluate(edit, ["CropperAutoCrop", "ratio", "1:1"])
        assert ratios() == ("1:1", "")

        [node] = [node for node in saved["nodes"] if node["type"] == "CropperAutoCrop"]
        node["widgets_values"][0] = "free"
        frontend.load(saved)
        assert ratios() == ("free", "7:5")
        del node["properties"]["unused_custom_ratio"]
        frontend.load(saved)
        assert ratios() == ("free", "")
        frontend.page.get_by_text("wasn't in use").wait_for()

        frontend.load("format_set")
        frontend.page.evaluate(edit, ["CropperFormatSet", "prefix", "%Load Image.image%/"])
        assert inputs("CropperFormatSet")["prefix"] == "cropper_street.webp/" and not frontend.errors
