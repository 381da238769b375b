"""The staged graph on a real ComfyUI: with no VLM, through each SDK, in-process, and on `transformers serve`."""

import json
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from comfy_graph import CROP_OUTPUTS, Graph, same_pixels
from comfy_server import WorkflowError, free_port, serving, wait_for
from huggingface_hub import snapshot_download
from pictures import SAMPLES, STREET_HEAD, STREET_WOMAN, holds
from PIL import Image, ImageFilter
from vlm_server import BACKENDS, KEY, SMOL, Raw, Say, boxes

from cropper_core import Box, crop
from cropper_core.library.examples import Label
from cropper_core.library.writing import Entry, add_examples
from cropper_core.support.models import Models

each_task = pytest.mark.parametrize("task", ["free", "subject", "ratio"])
WHOLE, NO_HEAD = (0, 0, 1000, 1000), (0, 100, 700, 800)


def staged(graph, pictures, task="free", vlm=None, scorer="auto", retrieve=None, prompt=None, **refine):
    image = graph.load(*pictures)[0]
    about = {"mask": graph.mask(pictures[0].size, STREET_WOMAN)} if task == "subject" else {}
    about |= {
        "ratio": "16:9" if task == "ratio" else "free",
        "library": graph.add("CropperLoadLibrary", library="starter")[0],
    }
    examples = graph.add(
        "CropperRetrieveICL", embeddings=graph.add("CropperEmbed", image=image)[0], **about | (retrieve or {})
    )
    built = graph.add("CropperBuildPrompt", examples=examples[0], **prompt or {})
    proposed = graph.add(
        "CropperVLMPropose", prompt=built[0], **({"vlm": graph.add("CropperLoadVLM", **vlm)[0]} if vlm else {})
    )
    scored = graph.add("CropperAestheticScore", image=image, crops=proposed[0], scorer=scorer)
    refined = graph.add("CropperRefineLoop", crops=scored[3], **refine)
    names = [*CROP_OUTPUTS, "strip", "trace"]
    return dict(zip(names, refined, strict=False)) | {"examples": examples[1], "text": built[1], "reply": proposed[2]}


def check(out, street, task):
    [box], trace = out["boxes"], json.loads(out["trace"][0])
    assert same_pixels(out["images"][0], street.crop(box.edges))
    assert list(box) in [found for turn in trace for found in turn["crops"]]
    assert float(out["scores"][0]) == pytest.approx(max(max(turn["scores"] or [-99]) for turn in trace), abs=1e-3)
    assert out["strip"][0].width == 260 * len(trace)
    assert task != "subject" or (holds(box, STREET_WOMAN) and "The subject spans 280 to 705" in out["text"][0])
    assert task != "ratio" or box.width == pytest.approx(box.height * 16 / 9, abs=1)
    return trace


@each_task
def test_with_no_vlm(graph, street, task):
    out = graph.run(**staged(graph, [street], task))
    assert len(check(out, street, task)) > 1 and holds(out["boxes"][0], STREET_HEAD) and out["reply"] == [""]
    assert out["examples"][0].size == (5 * 260, 2 * 276) and out["text"][0].count("[image]") == 11
    options = {"free": {}, "subject": {"mask": STREET_WOMAN}, "ratio": {"ratio": "16:9"}}[task]
    assert out["boxes"][0] == crop(street, vlm="none", **options)[0].box


@each_task
@pytest.mark.parametrize("backend", BACKENDS)
def test_through_each_sdk(graph, server, street, backend, task):
    server.script = [boxes(NO_HEAD), boxes(WHOLE), boxes((100, 0, 900, 700))]
    out = graph.run(**staged(graph, [street], task, {"endpoint": backend}, patience=0))
    trace = check(out, street, task)
    assert out["reply"] == [boxes(NO_HEAD)] and len(server.calls) == 3
    assert [turn["usage"]["images"] for turn in trace] == [len(call.images) for call in server.calls]


@each_task
def test_in_process(graph, street, task):
    small = {"retrieve": {"examples": 1}, "prompt": {"candidates": 1}, "rounds": 1}
    out = graph.run(**staged(graph, [street], task, {"endpoint": "local", "model": SMOL}, **small))
    assert [turn["usage"]["images"] for turn in check(out, street, task)] == [2, 3]
    assert "failed" not in out["notes"][0]


@pytest.fixture(scope="module")
def transformers_serve(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("serve"), free_port()
    model = folder / "smol"
    model.mkdir()
    for path in Path(snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "*.safetensors"])).iterdir():
        if path.name == "preprocessor_config.json":
            (model / path.name).write_text(json.dumps(json.loads(path.read_text()) | {"do_image_splitting": False}))
        else:
            (model / path.name).symlink_to(path.resolve())
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--dtype=float32",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    url, opener = f"http://127.0.0.1:{port}", build_opener(ProxyHandler({}))
    with serving(
        command, lambda: opener.open(f"{url}/health").read(), folder / "log.txt", variables={"HF_HUB_OFFLINE": 1}
    ):
        yield f"[served]\nurl = {url}/v1\nmodel = {model}\nmax_tokens = 40\n"


@each_task
def test_on_transformers_serve(graph, home, transformers_serve, street, task):
    """The server ignores the schema, and so small a model writes a box only when it has one to copy."""
    (home / "endpoints.ini").write_text(transformers_serve)
    copy = "Question: Which box?\nAssistant: Left: 100, Top: 0, Right: 900, Bottom: 950\n" * 4 + "Question: Which box?"
    prompt = {"candidates": 1, "opening": "Look at this.", "first_ask": copy, "later_ask": copy}
    out = graph.run(**staged(graph, [street], task, {"endpoint": "served"}, "auto", {"examples": 0}, prompt, rounds=1))
    assert check(out, street, task)[0]["usage"]["input_tokens"] > 64


@pytest.mark.parametrize(
    "wishes", [{"shot": "shoulders"}, {"subject": "the handbag"}, {"subject": "the handbag", "fill": 0.6}], ids=str
)
def test_the_stages_direct_the_vlm_as_auto_crop_does(graph, server, street, wishes):
    server.script = [boxes(WHOLE, NO_HEAD)]
    limits, vlm = graph.constraints("1:1", **wishes), {"endpoint": "openai"}
    stages = staged(graph, [street], vlm=vlm, retrieve={"constraints": limits})
    at_once = graph.auto_crop(graph.load(street)[0], constraints=limits, vlm=graph.add("CropperLoadVLM", **vlm)[0])
    out = graph.run(**stages, **graph.details(stages["images"], others=2), at_once=at_once["images"])
    [box] = out["boxes"]
    assert box.width < 300 and out["width"] == [str(box.width)] and same_pixels(out["images"][0], out["at_once"][0])
    assert wishes.get("shot", "handbag") in out["text"][0]


def test_the_stages_keep_a_mask_under_another_scorer(graph, street):
    logo = Box(370, 370, 20, 20)
    limits = graph.constraints("1:1", keep_mask=graph.mask(street.size, logo))
    wishes = {"constraints": limits, "subject_boxes": STREET_HEAD._asdict()}
    [box] = graph.run(boxes=staged(graph, [street], scorer="fast", retrieve=wishes)["boxes"])["boxes"]
    assert holds(box, logo) and holds(box, STREET_HEAD)


def test_no_vlm_is_paid_for_a_skipped_or_a_padded_picture(graph, server, street):
    limits = graph.constraints("21:9", shot="full", pad="blur", if_missing="skip")
    pictures = [Image.new("RGB", street.size, "teal"), street]
    out = graph.run(**staged(graph, pictures, vlm={"endpoint": "openai"}, retrieve={"constraints": limits}))
    [padded] = out["images"]
    assert padded.width > 800 and "Image 1: shot needs a person" in out["notes"][0] and not server.calls
    assert all(len(out[name]) == 1 for name in ("strip", "trace", "reply", "text", "examples"))


def test_an_instruction_outranks_the_scores_in_the_graph_and_on_auto_crop(graph, server, street):
    server.script = [boxes(NO_HEAD, WHOLE)]
    out = graph.run(**staged(graph, [street], vlm={"endpoint": "openai"}, prompt={"instruction": "No face"}, top=2))
    assert out["boxes"] == [Box(0, 40, 280, 280), Box(0, 0, 400, 400)]
    assert float(out["scores"][0]) < float(out["scores"][1])
    for instruction, expected in [("No face", out["boxes"][0]), ("", out["boxes"][1])]:
        graph = Graph(graph.comfy)
        vlm = graph.add("CropperLoadVLM", endpoint="gemini")[0]
        assert graph.run(**graph.auto_crop(graph.load(street)[0], vlm=vlm, instruction=instruction))["boxes"] == [
            expected
        ]


def test_a_batch_with_the_laion_scorer_and_a_late_failure(laion, graph, server, street, rider):
    server.script = [lambda call: boxes(WHOLE) if len(call.images) == 11 else Raw(400)]
    out = graph.run(**staged(graph, [street, rider], vlm={"endpoint": "gemini"}, scorer="laion"))
    assert all(map(same_pixels, out["images"], [street, rider])) and all(4 < float(x) < 9 for x in out["scores"])
    assert len(out["images"]) == len(out["scores"]) == 2 and "Image 2: Round 1 failed" in out["notes"][0]


def test_queueing_again_retries_only_the_round_that_failed(comfy, graph, server, street):
    server.script = [boxes(NO_HEAD), Raw(400), boxes(WHOLE)]
    graph.add("PreviewImage", images=staged(graph, [street], vlm={"endpoint": "openai"}, rounds=1)["images"])
    sizes = [saved.size for _ in range(2) for [saved] in comfy.run(graph.nodes).values()]
    assert sizes == [(280, 280), (400, 400)] and len(server.calls) == 3


def test_the_best_of_a_batch(laion, graph, street):
    batch = graph.load(street.point(lambda level: 0), street, street.filter(ImageFilter.GaussianBlur(4)))
    images, scores, indices, crops, *_ = graph.add("CropperAestheticScore", image=batch[0], scorer="auto", top=2)
    out = graph.run(
        images=images,
        scores=scores,
        indices=indices,
        again=graph.add("CropperApplyCrop", crops=crops, image=batch[0])[0],
    )
    assert len(out["again"]) == 2 and same_pixels(out["again"][0], street)
    assert same_pixels(out["images"][0], street) and out["indices"][0] == "1" and len(out["scores"]) == 2


def test_cancel_does_not_wait_for_the_vlm(comfy, graph, server, street):
    server.script = [Say(boxes(WHOLE), after=600)]
    graph.add("PreviewImage", images=staged(graph, [street], vlm={"endpoint": "openai"})["images"])
    job = comfy.queue(graph.nodes)
    wait_for(lambda: server.calls)
    comfy.request("/interrupt", {})
    assert "execution_interrupted" in dict(comfy.finished(job)["status"]["messages"])


def test_the_key_is_in_no_png_history_log_or_error(comfy, graph, server, street):
    server.script = [boxes(WHOLE) + KEY, Raw(400, {"error": {"message": f"Bad key {KEY}"}})]
    assert "[key]" in graph.run(**staged(graph, [street], vlm={"endpoint": "compatible"}))["notes"][0]
    graph = Graph(comfy)
    with pytest.raises(WorkflowError, match="Bad key"):
        graph.run(**staged(graph, [street], vlm={"endpoint": "compatible", "seed": 1}))
    files = [*(comfy.base / "output").rglob("*.png"), *(comfy.base / "home/replies").iterdir(), comfy.base / "log.txt"]
    assert not any(KEY.encode() in path.read_bytes() for path in files)
    assert KEY not in json.dumps([comfy.request("/history"), comfy.request("/object_info")])


def test_a_library_of_ones_own_is_read_again_when_it_grows(comfy, graph, street):
    folder = comfy.base / "models/cropper/libraries/mine"
    own = {"library": graph.add("CropperLoadLibrary", library="mine")[0], "examples": 1}
    graph.add("PreviewImage", images=staged(graph, [street], retrieve=own, rounds=0)["images"])
    for name, right in [("rider", 0.5), ("street", 0.75)]:
        add_examples(folder, [Entry(SAMPLES / f"{name}.webp", [Label(0, 0, right, 1)])], Models.on())
        [[saved]] = comfy.run(graph.nodes).values()
        assert saved.size == (400 * right, 400)


def test_errors_say_what_to_change(comfy, server, street):
    def fails(message, build):
        graph = Graph(comfy)
        with pytest.raises(WorkflowError, match=message):
            graph.run(**build(graph))

    def library_by_path(graph):
        name = graph.add("CropperLoadLibrary", library="../../input")[0]
        return staged(graph, [street], retrieve={"library": name})

    def refined_auto_crop(graph):
        return {"images": graph.add("CropperRefineLoop", crops=graph.auto_crop(graph.load(street)[0])["crops"])[0]}

    fails("No endpoint named", lambda graph: staged(graph, [street], vlm={"endpoint": server.url}))
    fails("Only a VLM", lambda graph: staged(graph, [street], prompt={"instruction": "closer"}))
    fails("Only a VLM", lambda graph: graph.auto_crop(graph.load(street)[0], instruction="closer"))
    fails("not in", library_by_path)
    fails("came from another node", refined_auto_crop)
    assert not server.calls
