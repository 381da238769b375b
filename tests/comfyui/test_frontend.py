"""The templates and the picker in the real frontend, checked by the pixels that are saved."""

import json
from pathlib import Path

import pytest
from comfy_browser import TEMPLATES, open_frontend
from comfy_graph import same_pixels
from PIL import Image
from vlm_server import KEY, boxes

from cropper_core import Box, crop
from cropper_core.jobs.video.frames import read_frames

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


def open_picker(frontend, name, picture, vue=False, **limits):
    """The quick crop template after one run, with a Crop Constraints node if there are `limits`."""
    frontend.set("Comfy.VueNodes.Enabled", vue)
    frontend.load("quick_crop", name)
    picture.save(frontend.comfy.base / "input" / f"{name}.png")
    set_widget(frontend.page, 1, "image", f"{name}.png")
    if limits:
        set_widget(frontend.page, 2, "ratio", "free")
        node = add_node(frontend.page, "CropperConstraints", 2, "constraints")
        for setting, value in limits.items():
            set_widget(frontend.page, node, setting, value)
    frontend.run()


def add_node(page, kind, target, socket):
    script = """([kind, target, socket]) => {
        const node = app.rootGraph.add(LiteGraph.createNode(kind));
        node.pos = [0, 2000];
        node.connect(0, app.rootGraph.getNodeById(target), socket);
        return node.id;
    }"""
    return page.evaluate(script, [kind, target, socket])


def connect(page, source, target, socket):
    script = (
        "([from, to, socket]) => { app.rootGraph.getNodeById(from).connect(0, app.rootGraph.getNodeById(to), socket) }"
    )
    page.evaluate(script, [source, target, socket])


def status(page):
    return page.locator(".cropper-status").inner_text().replace("\N{MULTIPLICATION SIGN}", "x")


def shown_box(page):
    """Where the yellow box is drawn, in pixels of the 400 px sample."""
    script = "({ style }) => [style.left, style.top, style.width, style.height].map(parseFloat)"
    return Box(*(round(4 * percent) for percent in page.locator(".cropper-chosen").evaluate(script)))


def shrink(page, dx, dy):
    drag(page, page.locator('.cropper-handle[data-handle="1,1"]'), -dx, -dy, at=(0.4, 0.4))


def saves(frontend, picture, box):
    [saved] = saved_by(frontend, frontend.run())
    return same_pixels(saved, picture.crop(box.edges))


def test_the_browser_lists_every_template_with_a_thumbnail(frontend):
    assert sorted(frontend.comfy.request("/workflow_templates")["cropper"]) == NAMES and len(NAMES) >= 15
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
        assert len(saved) == {"format_set": 5, "matched_headshots": 3}.get(name, 1) and min(saved[0].size) > 100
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
    page.screenshot(path=tmp_path / "first_run.png")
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
    frontend.switch_to(name)
    page.get_by_text(f"{box.width}\N{MULTIPLICATION SIGN}{box.height}, your choice").wait_for()
    assert same_pixels(saved_by(frontend, frontend.run())[0], street.crop(box.edges))

    set_widget(page, 1, "image", "cropper_dull.webp")
    frontend.run()
    page.get_by_text("automatic").wait_for()
    assert choices(frontend) == [box]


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


def test_a_workflow_saved_with_0_4_0_keeps_its_values_and_links(frontend):
    saved = json.loads(Path(__file__).with_name("saved_with_0_4_0.json").read_bytes())
    frontend.load(saved["workflow"])
    loaded, added = frontend.prompt(), {}
    for number, inputs in saved["inputs"].items():
        assert loaded[number]["inputs"].items() >= inputs.items()
        added |= {name: value for name, value in loaded[number]["inputs"].items() if name not in inputs}
    assert added == {"subject": "", "shot": "not set", "fill": 0, "pad": "none", "if_missing": "error"}
    assert frontend.run()["status"]["status_str"] == "success"


def test_a_search_for_crop_finds_auto_crop_near_the_top(frontend):
    page = frontend.page
    frontend.load("quick_crop")
    page.evaluate("app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
    page.get_by_role("dialog").locator("input").first.fill("crop")
    page.locator("[role=option] .highlight").first.wait_for()
    first = page.get_by_role("option").all_inner_texts()[:3]
    page.keyboard.press("Escape")
    assert any(text.startswith("Auto Crop") for text in first)


def test_a_padded_crop_is_dragged_over_its_padding(frontend, street, tmp_path):
    page = frontend.page
    open_picker(frontend, "padded", street, ratio="16:9", pad="outpaint")
    [automatic] = saved_by(frontend, frontend.run())
    assert "canvas is extended" in page.locator(".cropper-remarks").inner_text()
    page.screenshot(path=tmp_path / "padded.png")
    shrink(page, 100, 56)
    [box] = choices(frontend)
    [saved] = saved_by(frontend, frontend.run())
    assert box.x < 0 and saved.size == box[2:] and saved.width < automatic.width - 100
    shown = street.crop((0, box.y, min(box.edges[2], 400), box.edges[3]))
    assert same_pixels(saved.crop((-box.x, 0, shown.width - box.x, box.height)), shown)


def test_a_batch_is_gone_through_worst_first(frontend, graph, street, rider, tmp_path):
    page = frontend.page
    frontend.set("Comfy.VueNodes.Enabled", False)
    graph.load(street, rider, street.rotate(9))
    frontend.load("quick_crop", "worst")
    set_widget(page, 1, "image", graph.nodes["0"]["inputs"]["image"])
    output = frontend.run()["outputs"]["3"]
    for view, doubt in zip(output["cropper_pick"], (0.1, 0.9, 0.6), strict=True):
        view["crops"][0] |= {"doubt": doubt, "notes": [f"<b>{doubt}</b>"]}
    page.evaluate("output => app.api.dispatchCustomEvent('executed', { node: '3', output })", output)
    page.get_by_text("Worst first").click()
    page.screenshot(path=tmp_path / "worst.png")
    remarks = []
    for _ in range(3):
        remarks.append(page.locator(".cropper-remarks").inner_text())
        page.locator(".cropper-next").click()
    assert remarks == ["Doubt 0.90. <b>0.9</b>", "Doubt 0.60. <b>0.6</b>", "<b>0.1</b>"]
    assert page.locator(".cropper-tally").inner_text() == "image 2, 2 doubtful"
    shrink(page, 100, 50)
    assert same_pixels(saved_by(frontend, frontend.run())[1], rider.crop(choices(frontend)[0].edges))


def test_a_run_that_ends_behind_another_tab_stays_with_its_own(frontend, street, rider):
    page, shown = frontend.page, {}
    for name, picture in (("front", street), ("behind", rider)):
        open_picker(frontend, name, picture)
        shrink(page, 100, 50)
        shown[name] = choices(frontend), page.locator(".cropper-frame img").get_attribute("src")
    set_widget(page, 2, "top", 2)
    frontend.run(meanwhile=lambda: frontend.switch_to("front"))
    for name, chips in (("front", 3), ("behind", 2), ("front", 3)):
        frontend.switch_to(name)
        assert choices(frontend) == shown[name][0]
        assert page.locator(".cropper-frame img").get_attribute("src") == shown[name][1]
        assert page.locator(".cropper-chip").count() == chips


@pytest.mark.parametrize("detour", ["picture", "ratio", "upscaler"])
def test_a_choice_outlasts_a_run_with_something_else(frontend, street, detour):
    page, name = frontend.page, f"detour-{detour}"
    open_picker(frontend, name, street)
    shrink(page, 100, 50)
    [box] = choices(frontend)
    if detour == "upscaler":
        upscaler = add_node(page, "ImageScaleBy", 3, "image")
        connect(page, 1, upscaler, "image")
        set_widget(page, upscaler, "scale_by", 2)
    else:
        set_widget(page, *{"picture": (1, "image", "cropper_dull.webp"), "ratio": (2, "ratio", "1:1")}[detour])
    [saved] = saved_by(frontend, frontend.run())
    assert choices(frontend) == [box]
    if detour == "upscaler":
        assert saved.size == (2 * box.width, 2 * box.height) and status(page) == "{}x{}, your choice".format(
            *saved.size
        )
    set_widget(page, 1, "image", f"{name}.png")
    set_widget(page, 2, "ratio", "16:9")
    connect(page, 1, 3, "image")
    assert saves(frontend, street, box) and shown_box(page) == box


def test_after_a_reload_only_a_choice_that_is_shown_can_be_removed(frontend, street):
    page = frontend.page
    open_picker(frontend, "reloaded", street)
    for ratio in ("1:1", "4:5", "3:2", "16:9"):
        set_widget(page, 2, "ratio", ratio)
        frontend.run()
        shrink(page, 60, 60)
    made = choices(frontend)
    frontend.reload()
    page.get_by_text("Run the workflow to see").wait_for()
    assert not page.locator(".cropper-reset").is_visible() and len(made) == 4 and choices(frontend) == made

    page.get_by_text("4 saved choices").click()
    assert f"{made[0].height} at {made[0].x}, {made[0].y}" in page.locator(".cropper-list > div").first.inner_text()
    page.wait_for_function("document.querySelector('.cropper-list img').naturalWidth === 400")
    page.locator(".cropper-remove").first.click()
    assert choices(frontend) == made[1:] and saves(frontend, street, made[3])
    page.get_by_text("2 other choices").click()
    page.get_by_text("Remove these 2").click()
    assert choices(frontend) == made[3:]


def test_undo_brings_back_a_choice_that_was_reset(frontend, street):
    page = frontend.page
    open_picker(frontend, "undone", street)
    shrink(page, 100, 50)
    [box] = choices(frontend)
    page.locator(".cropper-reset").click()
    assert choices(frontend) == []
    page.evaluate("app.extensionManager.command.execute('Comfy.Undo')")
    page.get_by_text("your choice").wait_for()
    assert choices(frontend) == [box] == [shown_box(page)]


def test_the_picker_works_in_a_subgraph(frontend, street):
    page = frontend.page
    open_picker(frontend, "nested", street)
    script = """() => {
        const nodes = [2, 3].map((id) => app.rootGraph.getNodeById(id));
        const { subgraph } = app.rootGraph.convertToSubgraph(new Set(nodes));
        app.canvas.setGraph(subgraph);
        app.canvas.centerOnNode(subgraph.nodes.find(({ type }) => type === "CropperPickCrop"));
    }"""
    page.evaluate(script)
    frontend.run()
    page.locator(".cropper-chip").nth(1).click()
    assert "your choice" in status(page) and saves(frontend, street, shown_box(page))


def test_choices_that_cannot_be_read_are_shown_as_text_and_can_be_removed(frontend):
    workflow = json.loads((TEMPLATES / "quick_crop.json").read_bytes())
    [node] = [node for node in workflow["nodes"] if node["type"] == "CropperPickCrop"]
    node["widgets_values"] = ["<b>second</b>"]
    frontend.load(workflow)
    frontend.page.get_by_text("1 saved choice").click()
    assert "<b>second</b>" in frontend.page.locator(".cropper-list").inner_text()
    frontend.page.locator(".cropper-remove").click()
    assert choices(frontend) == []


@pytest.mark.parametrize(
    ("limits", "smallest"),
    [
        ({"multiple_of": 64}, (64, 64)),
        ({"multiple_of": 32, "ratio": "16:9"}, (64, 32)),
        ({"multiple_of": 8, "ratio": "4:5", "min_width": 100}, (128, 160)),
        ({"min_width": 150, "min_height": 120}, (150, 120)),
    ],
)
def test_the_box_shown_is_the_box_saved_and_meets_the_limits(frontend, street, limits, smallest):
    page = frontend.page
    open_picker(frontend, "limits-{}-{}".format(*smallest), street, **limits)
    shrink(page, 75, 45)
    box = shown_box(page)
    assert saves(frontend, street, box) and status(page) == f"{box.width}x{box.height}, your choice"
    shrink(page, box.width, box.height)
    assert shown_box(page) == (box.x, box.y, *smallest) and saves(frontend, street, shown_box(page))


@pytest.mark.parametrize("ratio", ["free", "3:2"])
def test_a_choice_made_under_other_limits_is_shown_as_it_is_cut(frontend, street, ratio):
    page = frontend.page
    open_picker(frontend, f"refitted-{ratio[0]}", street, ratio=ratio)
    shrink(page, 165, 115)
    [made] = choices(frontend)
    set_widget(page, 6, "multiple_of", 48)
    [saved] = saved_by(frontend, frontend.run())
    assert saved.size != made[2:] and same_pixels(saved, street.crop(shown_box(page).edges))
    assert choices(frontend) == [made]


def test_the_picker_says_the_output_size_and_any_enlargement(frontend, street):
    page = frontend.page
    open_picker(frontend, "enlarged", street, width=800, height=400)
    assert status(page) == "800x400, enlarged 2.00x from 400x200, automatic"
    upscaler = add_node(page, "ImageScaleBy", 3, "image")
    connect(page, 1, upscaler, "image")
    set_widget(page, upscaler, "scale_by", 3)
    frontend.run()
    assert status(page) == "800x400, reduced from 1200x600, automatic"


def test_no_tag_covers_a_handle(frontend, street):
    page = frontend.page
    open_picker(frontend, "tags", street)
    shrink(page, 200, 110)
    tag = page.locator(".cropper-candidate button:visible").first.bounding_box()
    corner, scale = page.locator(".cropper-chosen").bounding_box(), page.locator(".cropper-frame").bounding_box()
    middle = tag["x"] + tag["width"] / 2, tag["y"] + tag["height"] / 2
    shift = [(to - corner[axis]) * 400 / scale["width"] for to, axis in zip(middle, "xy", strict=True)]
    drag(page, page.locator(".cropper-chosen"), *shift, at=(0.5, 0.8))
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).dataset.handle", middle) == "-1,-1"


@pytest.mark.parametrize("vue", [False, True])
def test_no_text_is_clipped(frontend, street, tmp_path, vue):
    page, clipped = frontend.page, "e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight"
    open_picker(frontend, f"notes-{vue}", street, vue, width=1600, height=900)
    set_widget(page, 2, "top", 10)
    street.save(frontend.comfy.base / "input" / "four.webp", save_all=True, append_images=turned(street), lossless=True)
    set_widget(page, 1, "image", "four.webp")
    frontend.run()
    page.wait_for_timeout(500)
    page.screenshot(path=tmp_path / "notes.png")
    assert not page.locator(".cropper-chips").evaluate(clipped)
    notes = page.get_by_text("Image 4: The crop is")
    widget = notes.locator("xpath=ancestor::*[contains(@class, 'dom-widget') or contains(@class, 'lg-node-widget')][1]")
    assert not notes.evaluate(clipped) and notes.bounding_box()["height"] <= widget.bounding_box()["height"] + 1
    assert not page.locator(".cropper-picker").evaluate(clipped)


def turned(picture):
    return [picture.rotate(angle) for angle in (90, 180, 270)]


def test_the_picker_keeps_its_width_when_the_properties_panel_opens(frontend, street):
    page = frontend.page
    open_picker(frontend, "panel", street)
    before = page.locator(".cropper-picker").bounding_box()["width"]
    page.evaluate("app.canvas.selectItems([app.rootGraph.getNodeById(3)])")
    toggle = page.get_by_role("button", name="Toggle properties panel")
    toggle.click()
    page.get_by_test_id("properties-panel").locator("canvas").first.wait_for(state="attached")
    page.evaluate("app.canvas.draw(true, true)")
    page.wait_for_timeout(300)
    after = page.locator(".cropper-picker").bounding_box()["width"]
    toggle.click()
    assert after == before
