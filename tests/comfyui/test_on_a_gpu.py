"""Every node on a real ComfyUI that has a pretend GPU: where the outputs are, and what happens when memory is short."""

import json
from uuid import uuid4

import pytest
from comfy_graph import Graph
from comfy_server import WorkflowError, start_comfyui
from pictures import ROOT, STREET_WOMAN
from PIL import Image, ImageEnhance
from tiny_vlm import tiny_qwen_and_processor

from cropper_core import Box
from cropper_core.engines import KEYLESS_ENGINES

EVERYTHING = 2**49


@pytest.fixture(scope="module")
def comfy(tmp_path_factory):
    base = tmp_path_factory.mktemp("gpu")
    for part in tiny_qwen_and_processor():
        part.save_pretrained(base / "tiny")
    (base / "home").mkdir()
    (base / "home" / "endpoints.ini").write_text(f"[tiny]\nbackend = transformers\nmodel = {base / 'tiny'}\n")
    with start_comfyui(base, [ROOT / "tests" / "pretend_gpu"], CROPPER_HOME=base / "home") as server:
        yield server


def restart(comfy, **settings):
    comfy.request("/pretend", settings)


def sample(comfy, lacking=0):
    """Where each model is, after a sampler that lacked so many bytes."""
    outputs = comfy.run({"0": {"class_type": "PretendSampler", "inputs": {"lacking": lacking}}})
    return json.loads(outputs["0"][0])


def misplaced(graph, device, pack="Cropper"):
    """Runs the graph, and gives those of the pack's IMAGE and MASK outputs that aren't on `device`."""
    probes = {}
    for number, node in list(graph.nodes.items()):
        if (kind := node["class_type"]).startswith(pack):
            schema = graph.comfy.request(f"/object_info/{kind}")[kind]
            for slot, (socket, name) in enumerate(zip(schema["output"], schema["output_name"], strict=True)):
                if socket in ("IMAGE", "MASK"):
                    probes[graph.add("PretendDevices", tensors=[number, slot])[0][0]] = f"{kind}.{name}"
    found = graph.comfy.run(graph.nodes)
    return sorted({name for probe, name in probes.items() if found[probe] != [device]})


def tiny_vlm(graph):
    return graph.add("CropperLoadVLM", endpoint="tiny", seed=uuid4().int % 2**32)[0]


def engines(graph, picture):
    image, blank = graph.load(picture)
    mask = graph.mask(picture.size, STREET_WOMAN)
    for engine in KEYLESS_ENGINES:
        graph.auto_crop(image, "1:1", engine=engine, mask=blank, top=2)
        graph.auto_crop(image, "4:5", engine=engine, mask=mask)


def finishing(graph, picture):
    image, blank = graph.load(picture)
    mask, avoid = graph.mask(picture.size, STREET_WOMAN), graph.mask(picture.size, Box(0, 0, 20, 20))
    constraints = graph.constraints(width=64, height=80, keep_mask=mask, avoid_mask=avoid)
    crops = graph.auto_crop(image, constraints=constraints, engine="fast", top=2)["crops"]
    picked = graph.add("CropperPickCrop", image=image, crops=crops)[2]
    for given in ({"image": image}, {"mask": mask}, {"mask": blank}, {"image": image, "mask": mask, "width": 32}):
        graph.add("CropperApplyCrop", crops=picked, **given)


def directed(graph, picture):
    image = graph.load(picture)[0]
    subjects = graph.add("CropperFindSubjects", image=image, subject="people", engine="fast")
    wishes = [{"shot": "half"}, {"fill": 0.5, "pad": "colour"}, {"pad": "blur"}, {"pad": "outpaint"}]
    for each in wishes:
        limits = graph.constraints("16:9", **each)
        found = graph.auto_crop(subjects[0], mask=subjects[1], constraints=limits, engine="fast")
        picked = graph.add("CropperPickCrop", image=image, crops=found["crops"])
        graph.add("CropperPasteCrop", image=image, crops=picked[2], edited=graph.add("ImageInvert", image=picked[0])[0])


def cut_out(graph, picture):
    figure = Image.new("RGBA", picture.size)
    figure.paste(picture.crop(STREET_WOMAN.edges), STREET_WOMAN[:2])
    image, mask = graph.load(figure)
    graph.auto_crop(graph.add("JoinImageWithAlpha", image=image, alpha=mask)[0], "1:1", engine="fast")
    graph.auto_crop(image, "1:1", engine="fast", mask=mask)


def formats(graph, picture):
    image, mask = graph.load(picture)[0], graph.mask(picture.size, STREET_WOMAN)
    wanted = "strip = 600x100\nstory = 90x160 title top 20%"
    graph.add("CropperFormatSet", image=image, formats=wanted, mask=mask, if_too_large="extend", engine="fast")


def training_set(graph, picture):
    options = {"buckets": "sd15", "upscale": True, "engine": "fast"}
    graph.add("CropperTrainingSet", source="cropper_set", out=str(uuid4()), **options)


def video(graph, picture):
    frames = graph.load(*(picture.rotate(angle) for angle in range(3)))[0]
    for given in ({}, {"mask": graph.mask(picture.size, STREET_WOMAN)}):
        graph.add("CropperReframe", frames=frames, ratio="9:16", engine="fast", **given)


def taste(graph, picture):
    image, cropped = graph.load(picture)[0], graph.load(picture.crop((50, 0, 350, 300)))[0]
    crops = graph.auto_crop(image, engine="fast")["crops"]
    for given in ({"crops": crops, "only_chosen": False}, {"cropped": cropped}):
        library = graph.add("CropperRememberCrop", image=image, name=uuid4().hex, **given)[0]
        graph.auto_crop(image, library=library)


def colour(graph, picture):
    dull = graph.load(ImageEnhance.Contrast(picture).enhance(0.4))[0]
    for given in ({}, {"steps": "+contrast, +saturation, gamma 1.2"}, {"vlm": tiny_vlm(graph), "rounds": 1}):
        graph.add("CropperColorEnhance", image=dull, strength=1, **given)
    graph.add("CropperSaliencyMap", image=dull)


def scores(graph, picture, scorers=("ranker", "fast", "fang")):
    image = graph.load(picture)[0]
    crops = graph.auto_crop(image, engine="fast", top=2)["crops"]
    for scorer in scorers:
        graph.add("CropperAestheticScore", image=image, crops=crops, scorer=scorer)


def laion_scores(graph, picture):
    scores(graph, picture, ("laion", "blend"))
    graph.add("CropperAestheticScore", image=graph.load(picture, picture.rotate(9))[0], scorer="auto")


def method(graph, picture):
    embeddings = graph.add("CropperEmbed", image=graph.load(picture)[0])[0]
    about = {"library": graph.add("CropperLoadLibrary", library="starter")[0], "ratio": "free", "examples": 1}
    for subject, vlm in (({}, {}), ({"mask": graph.mask(picture.size, STREET_WOMAN)}, {"vlm": tiny_vlm(graph)})):
        examples = graph.add("CropperRetrieveICL", embeddings=embeddings, **about, **subject)[0]
        prompt = graph.add("CropperBuildPrompt", examples=examples, candidates=2)[0]
        graph.add("CropperRefineLoop", crops=graph.add("CropperVLMPropose", prompt=prompt, **vlm)[0], rounds=1)


def auto_crop_by_vlm(graph, picture):
    graph.auto_crop(graph.load(picture)[0], "1:1", vlm=tiny_vlm(graph))


JOBS = [engines, finishing, cut_out, formats, training_set, video, taste, colour, scores, laion_scores, method]
JOBS += [auto_crop_by_vlm, directed]


def test_the_jobs_cover_every_node(graph, street):
    for job in JOBS:
        job(graph, street)
    ours = {kind for kind in graph.comfy.request("/object_info") if kind.startswith("Cropper")}
    assert ours and ours <= {node["class_type"] for node in graph.nodes.values()}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("gpu_only", [False, True], ids=["normal", "gpu-only"])
def test_outputs_are_on_the_intermediate_device(request, graph, street, job, gpu_only):
    if job is laion_scores:
        request.getfixturevalue("laion")
    restart(graph.comfy, gpu_only=gpu_only)
    job(graph, street)
    assert misplaced(graph, "mps" if gpu_only else "cpu") == []


@pytest.mark.parametrize("engine", ["best", "fast"])
@pytest.mark.parametrize(
    ("kind", "inputs"), [("CropperAutoCrop", {"ratio": "9:16"}), ("CropperFormatSet", {"formats": "1:1, 9:16"})]
)
def test_a_larger_batch_takes_no_more_transfers_or_kernels(comfy, street, engine, kind, inputs):
    def traffic_of(count):
        graph = Graph(comfy)
        batch = graph.add("RepeatImageBatch", image=graph.load(street)[0], amount=count)[0]
        graph.add("PretendDevices", tensors=graph.add(kind, image=batch, engine=engine, **inputs)[0])
        comfy.run(graph.nodes)
        return comfy.request("/pretend")

    restart(comfy)
    traffic_of(2)
    assert traffic_of(3) == (many := traffic_of(12)) and many["kernels"] > 50


def test_a_planted_mix_is_caught(graph, street):
    restart(graph.comfy, gpu_only=True)
    graph.add("PretendPlantedMix", image=graph.load(street)[0])
    with pytest.raises(WorkflowError, match="both the pretend GPU and the CPU"):
        misplaced(graph, "mps", "PretendPlanted")


def test_a_planted_mask_on_the_cpu_is_caught(graph, street):
    restart(graph.comfy, gpu_only=True)
    graph.add("PretendPlantedMask", image=graph.load(street)[0])
    assert misplaced(graph, "mps", "PretendPlanted") == ["PretendPlantedMask.MASK"]


def run(comfy, job, picture):
    graph = Graph(comfy)
    job(graph, picture)
    assert misplaced(graph, "cpu") == []


def test_a_sampler_that_lacks_a_little_memory_takes_models_off_whole(comfy, street):
    restart(comfy)
    for job in (engines, colour, directed):
        run(comfy, job, street)
    places = sample(comfy)
    assert places == dict.fromkeys(["Backbone", "SmallBackbone", "VisionTransformer", "Weights", "WordFinder"], "mps")
    for gone in range(1, len(places) + 1):
        assert sorted(sample(comfy, 1000).values()) == ["cpu"] * gone + ["mps"] * (len(places) - gone)
    run(comfy, engines, street)
    assert sample(comfy)["Backbone"] == "mps"


@pytest.mark.parametrize("settings", [{"capacity": 0}, {"vram": "NO_VRAM"}], ids=["room for one model", "novram"])
def test_comfyui_can_take_back_all_that_a_vlm_used(comfy, street, settings):
    restart(comfy, **settings)
    sample(comfy, EVERYTHING)
    run(comfy, colour, street)
    assert sample(comfy)["Weights"] == "mps"
    assert set(sample(comfy, EVERYTHING).values()) == {"cpu"}
