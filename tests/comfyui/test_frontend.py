"""The templates and the picker in the real frontend, checked by the pixels that are saved."""

import json

import pytest
from comfy_browser import TEMPLATES, open_frontend
from comfy_graph import same_pixels
from PIL import Image
from vlm_server import KEY, boxes

from cropper_core import Box, crop
from cropper_core.video.files import read_frames

NAMES = sorted(path.stem for path in TEMPLATES.glob("*.json"))


@pytest.fixture(scope="module")
def browser(comfy):
    with open_frontend(comfy) as frontend:
        yield frontend


@pytest.fixture
def frontend(browser):
    browser.errors.clear()
    yield browser
    assert not [error for error in browser.errors if "/extensions/" in error]


def saved_by(frontend, history):
    assert history["status"]["status_str"] == "success"
    images = [image for output in history["outputs"].values() for image in output.get("images", [])]
    return [
        Image.open(frontend.comfy.base / "output" / x["subfolder"] / x["filename"])
        for x in images
        if x["type"] == "output"
    ]


def twin(name):
    return json.loads((TEMPLATES / "api" / f"{name}.json").read_bytes())


def drag(page, locator, dx, dy, at=(0.5, 0.5)):
    """By pixels of the 400 px sample."""
    scale, area = page.locator(".cropper-frame").bounding_box()["width"] / 400, locator.bounding_box()
    x, y = area["x"] + at[0] * area["width"], area["y"] + at[1] * area["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx * scale, y + dy * scale, steps=3)
    page.mouse.up()


def set_widget(page, *node_name_value):
    script = "([id, name, value]) => { app.rootGraph.getNodeById(id).widgets.find(w => w.name === name).value = value }"
    page.evaluate(script, list(node_name_value))


def choices(frontend, node="3"):
    return [Box(*box) for box in json.loads(frontend.prompt()[node]["inputs"]["choices"] or "{}").values()]


def test_the_browser_lists_every_template_with_a_thumbnail(frontend):
    assert sorted(frontend.comfy.request("/workflow_templates")["cropper"]) == NAMES and len(NAMES) >= 12
    for name in NAMES:
        assert frontend.page.request.get(f"{frontend.comfy.url}/api/workflow_templates/cropper/{name}.jpg").ok


@pytest.mark.parametrize("name", NAMES)
def test_a_template_equals_its_twin_and_runs(frontend, server, home, name):
    (home / "endpoints.ini").write_text(
        f"[local]\nbackend = compatible\nurl = {server.url}/v1\nmodel = m\n[gemini]\nurl = {server.url}\nkey = {KEY}"
    )
    frontend.load(name)
    assert {key: {x: node[x] for x in ("class_type", "inputs")} for key, node in frontend.prompt().items()} == twin(
        name
    )
    if name == "generate_and_finish":
        return
    history, output = frontend.run(), frontend.comfy.base / "output"
    if name == "reframe_video":
        [clip] = output.glob("video/reframed*")
        assert [frame.shape for frame in read_frames(clip)] == [(270, 152, 3)] * 72
    elif name == "training_set":
        assert Image.open(output / "training_set/hiker.webp").size == (512, 512)
    else:
        saved = saved_by(frontend, history)
        assert len(saved) == (5 if name == "format_set" else 1) and min(saved[0].size) > 200
    assert bool(server.calls) == name.endswith("vlm")


def test_the_template_that_needs_a_checkpoint_runs_from_its_decoded_images(laion, comfy):
    graph = {key: node for key, node in twin("generate_and_finish").items() if int(key) > 6}
    graph["6"] = {"class_type": "LoadImage", "inputs": {"image": "cropper_dull.webp"}}
    [saved] = comfy.run(graph)["11"]
    assert saved.width / saved.height == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("vue", "theme"), [(False, "dark"), (True, "light"), (False, "light"), (True, "dark")])
def test_pick_drag_resize_and_switch_tabs(frontend, street, tmp_path, vue, theme):
    page, name = frontend.page, f"pick-{vue}-{theme}"
    frontend.set("Comfy.VueNodes.Enabled", vue)
    frontend.set("Comfy.ColorPalette", theme)
    frontend.load("quick_crop", name)
    # ComfyUI decodes the lossy sample a little differently from Pillow.
    street.save(frontend.comfy.base / "input" / "street.png")
    set_widget(page, 1, "image", "street.png")
    frontend.run()
    page.locator(".cropper-chip").nth(1).click()
    history, second = frontend.run(), crop(street, "16:9", top=3)[1].box
    assert same_pixels(saved_by(frontend, history)[0], street.crop(second.edges))
    assert "2" in dict(history["status"]["messages"])["execution_cached"]["nodes"]

    drag(page, page.locator('.cropper-handle[data-handle="1,1"]'), -160, -90, at=(0.4, 0.4))
    drag(page, page.locator(".cropper-chosen"), 30, 150, at=(0.5, 0.8))
    [box] = choices(frontend)
    assert box == pytest.approx((second.x + 30, second.y + 150, second.width - 160, second.height - 90), abs=3)
    assert box.width == pytest.approx(box.height * 16 / 9, abs=1)
    page.screenshot(path=tmp_path / "picker.png")

    frontend.load("color_enhance")
    page.locator(".workflow-tab", has_text=name).click()
    page.get_by_text(f"{box.width}\N{MULTIPLICATION SIGN}{box.height}, your choice").wait_for()
    assert same_pixels(saved_by(frontend, frontend.run())[0], street.crop(box.edges))

    set_widget(page, 1, "image", "cropper_dull.webp")
    frontend.run()
    page.get_by_text("automatic").wait_for()
    assert choices(frontend) == []


def test_rounds_and_a_batch(frontend, graph, server, street, rider):
    page = frontend.page
    frontend.set("Comfy.VueNodes.Enabled", False)
    server.script = [lambda call: boxes((0, 500, 500, 1000) if len(call.images) == 11 else (0, 0, 1000, 1000))]
    graph.load(street, rider)
    frontend.load("hosted_vlm", "rounds")
    set_widget(page, 1, "image", graph.nodes["0"]["inputs"]["image"])
    set_widget(page, 2, "ratio", "free")
    set_widget(page, 5, "endpoint", "openai")
    frontend.run()
    calls = len(server.calls)
    page.locator(".cropper-next").click()
    page.locator(".cropper-rounds input").fill("0")
    page.locator(".cropper-chip").click()
    page.locator(".cropper-chosen").press("Shift+ArrowRight")
    first, second = saved_by(frontend, frontend.run())
    assert same_pixels(first, street) and same_pixels(second, rider.crop((10, 200, 210, 400)))
    assert len(server.calls) == calls
    page.locator(".cropper-reset").click()
    assert choices(frontend) == []


def test_a_workflow_saved_with_the_first_auto_crop_still_opens(frontend):
    workflow = json.loads((TEMPLATES / "quick_crop.json").read_bytes())
    [node] = [node for node in workflow["nodes"] if node["type"] == "CropperAutoCrop"]
    node["inputs"], node["widgets_values"] = node["inputs"][:3], ["4:5", "", 0, 1]
    frontend.load(workflow)
    [saved] = saved_by(frontend, frontend.run())
    assert saved.width / saved.height == pytest.approx(0.8, abs=0.01)
