"""The paper's method through Python and the command, with the real models and a scripted VLM."""

import io
import json
import re
import shutil
from itertools import count
from threading import Barrier

import numpy as np
import pytest
from pictures import SAMPLES, STREET_HEAD, STREET_WOMAN, holds
from PIL import Image, ImageFilter
from vlm_server import KEY, Raw, Say, boxes, ollama_that_counts, set_up_endpoints

from cropper_core import Box, InputError, ModelError, VLMError, crop, score
from cropper_core.cli import main
from cropper_core.constraints.value import Constraints
from cropper_core.imaging.pixels import as_pixels
from cropper_core.method.options import MethodOptions
from cropper_core.method.prompts import Prompt
from cropper_core.method.retrieval import Query
from cropper_core.results import Usage

pytestmark = pytest.mark.slow

WHOLE, NO_HEAD, CORNER = (0, 0, 1000, 1000), (0, 100, 700, 800), (500, 500, 1000, 1000)


def pixels_of(edges):
    return Box.from_edges(np.array(edges) * 0.4)


def ever_new(write):
    turns = count()
    return lambda call: write(next(turns))


def test_the_papers_preset_makes_11_calls_with_171_images(server, street):
    server.script = [ever_new(lambda n: ", ".join(f"(4.{n:02}, 0.0{k}, 0.00, 0.{80 + n}, 0.95)" for k in range(5)))]
    crops = crop(street, engine="vlm", vlm="gemini", preset="paper")
    assert [len(call.images) for call in server.calls] == [11] + [16] * 10
    assert crops.usage == Usage(11, 171, 7700, 330)
    first, second = server.calls[:2]
    assert len(re.findall(r"\(\d\.\d\d(?:, [01]\.\d\d){4}\)", first.text)) == 50 and "Schema" not in str(first.body)
    assert second.parts[:23] == first.parts[:23]
    shown = re.findall(r"\(4\.00, (0\.0\d), 0\.00, 0\.80, 0\.95\) scored (\S+)", second.text)
    assert [float(value) for _, value in shown] == pytest.approx(sorted(crops.trace[0].scores), abs=1e-3)
    assert Image.open(io.BytesIO(second.images[-1])).size == (320 - 400 * float(shown[-1][0]), 380)


@pytest.mark.parametrize(
    ("task", "written"),
    [({"mask": STREET_HEAD}, "(0.00, 0.00, 0.{}, 0.90)"), ({"ratio": "16:9"}, "(0.00, 0.00, 0.{})")],
)
def test_the_papers_other_tasks_gather_one_crop_a_round(server, street, task, written):
    server.script = [ever_new(lambda n: written.format(80 + n))]
    crop(street, vlm="openai", preset="paper", **task)
    assert [len(call.images) for call in server.calls] == [11, 12, 13, 14, 15, *[16] * 6]
    examples = re.findall(r"\([\d., ]+\)", server.calls[0].text)
    assert [text.count(",") for text in examples] == [written.count(",")] * 10 and "one crop" in server.calls[0].text


def test_the_default_sends_under_a_third_and_a_rerun_nothing(server, street):
    server.script = [ever_new(lambda n: boxes(*((k, 0, 600 + 150 * n, 1000) for k in range(0, 50, 10))))]
    crops = crop(street, vlm="compatible", patience=0)
    assert crops.usage.images == 43 <= 171 / 3
    again = crop(street, vlm="compatible", patience=0)
    assert again == crops and again.usage == Usage(cached_replies=3) and len(server.calls) == 3


def test_the_best_so_far_is_kept_and_no_gain_stops_the_loop(server, street):
    server.script = [boxes(NO_HEAD), boxes(WHOLE), boxes(CORNER)]
    crops = crop(street, vlm="compatible", rounds=9, top=5)
    assert len(server.calls) == 3 and crops[0].box == pixels_of(WHOLE)
    assert {each.box for each in crops} == set(map(pixels_of, (WHOLE, NO_HEAD, CORNER)))


def test_with_an_instruction_the_vlm_chooses_though_its_box_scores_lower(server, street):
    obedient, pretty = score(street, map(pixels_of, (NO_HEAD, WHOLE)))
    assert obedient < pretty
    server.script = [boxes(WHOLE, CORNER), boxes(NO_HEAD, WHOLE)]
    [best] = crop(street, vlm="compatible", instruction="Leave her face out, for $5 {or so}")
    assert best.box == pixels_of(NO_HEAD) and best.score == pytest.approx(obedient, abs=1e-4)
    assert all("Leave her face out, for $5 {or so}" in call.text for call in server.calls)
    assert "advice only" in server.calls[1].text
    assert crop(street, vlm="compatible")[0].box == pixels_of(WHOLE)


def test_the_vlm_is_told_of_the_subject_and_its_boxes_are_fitted(server, street):
    server.script = [boxes(CORNER)]
    crops = crop(street, "4:5", STREET_WOMAN, vlm="compatible", rounds=0, multiple_of=4)
    assert holds(crops[0].box, STREET_WOMAN) and crops[0].box.width / crops[0].box.height == 0.8
    assert crops.trace[0].proposed.tolist() == [[200, 200, 400, 400]]
    about_query = server.calls[0].parts[-2]
    assert "spans 280 to 705 across and 30 to 975 down, centred at 492 across and 502 down" in about_query


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("size", [(600, 400), (150, 300), (2400, 1000)])
@pytest.mark.parametrize("patch", [1, 28])
def test_a_model_that_answers_in_pixels_gets_the_crop_that_it_means(server, street, preset, size, patch):
    meant = np.array([0.2, 0.1, 0.8, 0.7])

    def in_pixels(call):
        # Qwen2.5-VL measures the picture after its sides are rounded to whole patches.
        seen = np.round(np.array(Image.open(io.BytesIO(call.images[-1])).size) / patch) * patch
        return json.dumps([{"bbox_2d": np.round(meant * np.tile(seen, 2)).tolist()}])

    server.script = [in_pixels]
    crops = crop(street.resize(size), vlm="compatible", vlm_model="qwen2.5vl:7b", preset=preset, examples=0, rounds=0)
    assert crops.trace[0].proposed[0] / np.tile(size, 2) == pytest.approx(meant, abs=0.01)
    assert "stretched to a square" in server.calls[0].text


@pytest.mark.parametrize("model", ["qwen3-vl:4b-instruct", "Qwen/Qwen2-VL-7B-Instruct", "google/gemini-4-hydrogen"])
def test_a_model_that_answers_in_thousandths_sees_the_true_shape(server, street, model):
    crop(street.resize((1024, 512)), vlm="compatible", vlm_model=model, examples=0, rounds=0)
    [call] = server.calls
    assert Image.open(io.BytesIO(call.images[0])).size == (512, 256) and "stretched" not in call.text


def test_a_small_box_in_the_corner_gives_a_small_crop_in_the_corner(server, street):
    server.script = [boxes((10, 10, 90, 90))]
    assert crop(street, vlm="compatible", examples=0, rounds=0)[0].box == Box(0, 0, 40, 40)


FIVE_CROPS = boxes(*((k, 0, 600 + k, 1000) for k in range(0, 400, 80)))


def contexts(server):
    return [call.body["options"]["num_ctx"] for call in server.calls]


@pytest.mark.parametrize(("settings", "most"), [({}, 24576), ({"preset": "paper"}, 24576), ({"examples": 30}, 57344)])
def test_ollama_gets_one_context_that_fits_every_round(server, street, rider, settings, most):
    server.script = [ollama_that_counts(FIVE_CROPS)]
    for picture in (street, rider):
        trace = crop(picture, vlm="ollama", rounds=2, patience=0, **settings).trace
        assert not any(turn.proposal.failure for turn in trace)
    assert len(server.calls) == 6 and len(set(contexts(server))) == 1 and contexts(server)[0] <= most


def test_ollama_gets_more_context_once_if_its_model_needs_it(server, street):
    server.script = [ollama_that_counts(FIVE_CROPS, image_tokens=2880)]
    assert not crop(street, vlm="ollama", patience=0)[0].notes
    first, *later = contexts(server)
    assert len(later) == 3 and len(set(later)) == 1 and later[0] > first


def test_a_context_that_the_user_set_holds(server, home, street):
    set_up_endpoints(home, server.url, "context = 16000")
    server.script = [ollama_that_counts(FIVE_CROPS)]
    assert "Raise its context (16000)" in crop(street, vlm="ollama")[0].notes[0] and contexts(server) == [16000] * 2


def test_the_cost_tells_new_calls_from_cached_replies(server, street):
    first, longer, again = (crop(street, vlm="compatible", examples=0, rounds=n).usage for n in (0, 1, 1))
    assert str(first) == "New VLM calls: 1, images sent: 1, tokens in: 700, out: 30."
    assert str(longer) == "New VLM calls: 1, images sent: 3, tokens in: 700, out: 30. Free replies from the cache: 1."
    assert str(again) == "New VLM calls: 0. Free replies from the cache: 2."
    assert first + longer - first == longer


def test_tightness_does_not_pay_twice(server, street):
    loose, tight = (crop(street, vlm="compatible", rounds=0, tightness=t, seed=t) for t in (0, 1))
    assert tight[0].box.area < 0.5 * loose[0].box.area and tight.usage.calls == 1 and len(server.calls) == 2


@pytest.mark.parametrize(("step", "message"), [(Raw(400), "HTTP 400"), ("Lovely!", "no usable box")])
def test_a_late_failure_keeps_the_earlier_rounds_and_an_early_one_is_an_error(server, street, step, message):
    server.script = [boxes(NO_HEAD), boxes(WHOLE), step]
    crops = crop(street, vlm="compatible", rounds=5, scorer="ranker")
    [note] = crops[0].notes
    assert crops[0].box == pixels_of(WHOLE) and "Round 2 failed" in note and message in note
    assert len(server.calls) == 3 and crops.trace[-1].proposal.failure == note
    with pytest.raises(VLMError, match=message):
        crop(street, vlm="compatible", seed=1)


@pytest.mark.parametrize(
    "task", [{}, {"mask": STREET_WOMAN}, {"ratio": "16:9"}, {"ratio": "9:16", "mask": STREET_HEAD}]
)
def test_with_no_vlm_the_examples_boxes_are_refined(street, task):
    crops = crop(street, vlm="none", **task)
    assert holds(crops[0].box, task.get("mask", STREET_HEAD)) and not crops.usage
    assert len(crops.trace[0].boxes) <= 5 < len(crops.trace[1].boxes)
    assert task or crops[0].score > crops.trace[0].scores.max()


@pytest.mark.parametrize("size", [(1, 1), (1, 260), (9000, 40)])
@pytest.mark.parametrize("ratio", [None, "1:1"])
def test_odd_images(server, size, ratio):
    for vlm in ("none", "compatible"):
        assert holds(Box(0, 0, *size), crop(Image.new("LA", size), ratio, vlm=vlm, examples=1)[0].box)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "vlm"}, "Choose a VLM"),
        ({"instruction": "closer"}, "only with a VLM"),
        ({"vlm": "none", "instruction": "closer"}, "Only a VLM can follow"),
        ({"vlm": "none", "examples": 0}, "at least one"),
        ({"vlm": "none", "rounds": -1}, "rounds must be"),
        ({"vlm": "none", "preset": "fast"}, "no preset 'fast'"),
    ],
)
def test_settings_that_cannot_work(street, options, message):
    with pytest.raises(InputError, match=message):
        crop(street, **options)


def test_edited_text_is_filled_in_and_otherwise_left_alone(street):
    options = MethodOptions(opening="$count, {0.__class__} and $5", first_ask=" ", candidates=3)
    text = Prompt(Query.of(as_pixels(street), Constraints()), (), options).text()
    assert text.startswith("3 different crops, {0.__class__} and $5") and text.endswith("best first.")


def test_the_laion_scorer_and_the_blend(laion, server, street):
    both = [pixels_of(WHOLE), pixels_of(CORNER)]
    ranker, aesthetic, blend = (np.array(score(street, both, scorer=name)) for name in ("ranker", "laion", "blend"))
    assert 4 < aesthetic[0] < 9 and blend == pytest.approx((ranker + 2.3 * aesthetic) / 2, abs=1e-3)
    assert score(street.filter(ImageFilter.GaussianBlur(8)), both, scorer="laion")[0] < aesthetic[0] - 0.5
    server.script = [boxes(WHOLE), "Lovely!"]
    assert crop(street, vlm="compatible", scorer="laion")[0].score == pytest.approx(aesthetic[0], abs=1e-3)


def test_a_laion_head_with_another_hash_is_not_loaded(street, tmp_path, monkeypatch):
    (tmp_path / "sa_0_4_vit_b_32_linear.pth").write_bytes(b"something else")
    monkeypatch.setenv("CROPPER_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match="is damaged, or isn't the file"):
        score(street, [STREET_HEAD], scorer="laion")


def test_the_command_overlaps_images_and_reports_the_cost(server, capsys):
    together = Barrier(3, timeout=60)
    server.script = [lambda call: together.wait() * "" + boxes(WHOLE)]
    assert main(["crop", str(SAMPLES), "--vlm", "openai", "--rounds", "0", "--json", "--trace"]) == 0
    out, err = capsys.readouterr()
    records = [json.loads(line) for line in out.splitlines()]
    assert [record["image"] for record in records] == sorted(map(str, SAMPLES.glob("*.webp")))
    assert records[0]["trace"][0]["reply"] == boxes(WHOLE) and "calls: 3, images sent: 33, tokens in: 2100" in err


def test_the_command_goes_on_after_a_bad_reply(server, tmp_path, capsys):
    for name in "ab":
        shutil.copy(SAMPLES / ("street.webp" if name == "a" else "rider.webp"), tmp_path / f"{name}.webp")
    server.script = [Say("", "blocked"), boxes(WHOLE)]
    url = ["--engine", "vlm", "--vlm-url", f"{server.url}/v1", "--vlm-model", "mine", "--rounds", "0"]
    assert main(["crop", str(tmp_path), *url, "--out", str(tmp_path / "out")]) == 1
    err = capsys.readouterr().err
    assert "blocked the request" in err and "calls: 2" in err and len(list((tmp_path / "out").iterdir())) == 1
    assert server.calls[0].body["model"] == "mine"


def test_the_command_goes_on_after_one_rejection_but_not_three(server, tmp_path, capsys):
    for number in range(7):
        Image.new("RGB", (40 + number, 40)).save(tmp_path / f"{number}.png")
    server.script = [Raw(400), boxes(WHOLE), Raw(413)]
    assert main(["crop", str(tmp_path), "--vlm", "ollama", "--rounds", "0", "--json"]) == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["image"].endswith("1.png") and "0.png: The VLM" in err and "3 images in a row" in err
    assert len(server.calls) == 5


def test_a_recap_of_the_last_round_does_not_crowd_out_new_crops(server, street):
    server.script = ["(4, 0, 0.1, 0.7, 0.8)", "(4, 0.00, 0.10, 0.70, 0.80) scored low, so (5, 0, 0, 1, 1)"]
    assert crop(street, vlm="compatible", preset="paper", rounds=1, candidates=1)[0].box == pixels_of(WHOLE)


def test_the_ablations_run_in_one_command_and_pay_once_per_prompt(laion, server, data, capsys):
    Image.open(SAMPLES / "rider.webp").save(data / "gaicd/images/train/2.jpg")
    best, poor = (50, 33, 950, 967), (0, 0, 400, 400)
    server.script = [lambda call: "No." if len(call.images) == 1 else boxes(poor, best)]
    assert main(["eval", "gaicd", "--data", str(data), "--ablations", "--vlm", "gemini", "--json"]) == 0
    records = map(json.loads, capsys.readouterr().out.splitlines())
    rows = {row["method"]: {name: each["value"] for name, each in row["measures"].items()} for row in records}
    assert rows.keys() >= {"random retrieval", "examples: 1", "candidates: 3", "laion scorer", "ranker alone"}
    assert rows["Cropper"]["IoU"] == rows["rounds: 0"]["IoU"] == 1 and rows["no refinement"]["IoU"] < 0.2
    assert rows["zero-shot"]["Failed %"] == 100 and rows["zero-shot"]["IoU"] == rows["centre crop"]["IoU"]
    assert len({str(call.body) for call in server.calls}) == len(server.calls)


def test_doctor_asks_only_the_vlm_that_is_named(server, capsys):
    assert main(["doctor"]) == 0 and not server.calls
    assert main(["doctor", "--vlm", "gemini"]) == 0 and len(server.calls[0].images) == 3
    server.script = [Raw(401)]
    assert main(["doctor", "--vlm", "gemini"]) == 1
    out = capsys.readouterr().out
    assert "gave 2 boxes" in out and "PROBLEM  test question" in out and "a key is set" in out and KEY not in out
