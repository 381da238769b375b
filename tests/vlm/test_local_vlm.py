"""The in-process back end: SmolVLM's real weights, and the default model's architecture with random ones."""

import json

import pytest
import torch
from comfy_server import wait_for
from pictures import STREET_HEAD, holds
from tiny_vlm import tiny_qwen_and_processor
from vlm_server import SMOL

from cropper_core import ModelError, crop
from cropper_core.imaging.reading import encoded
from cropper_core.method.notation import BoxForm, Notation
from cropper_core.support.threads import Abandoned, in_flight
from cropper_core.vlm import local
from cropper_core.vlm.decoding import ConstrainedDecoder, Transcript
from cropper_core.vlm.local import Local, Weights, load_weights
from cropper_core.vlm.messages import Request

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def smol():
    return load_weights(SMOL, torch.float32)


@pytest.fixture(scope="module")
def tiny_qwen():
    return Weights(*tiny_qwen_and_processor())


@pytest.mark.parametrize("model", ["smol", "tiny_qwen"])
@torch.inference_mode()
def test_reading_in_pieces_equals_reading_at_once(request, street, rider, model):
    weights = request.getfixturevalue(model)
    marker = "<image>" if model == "smol" else "<|vision_start|><|image_pad|><|vision_end|>"
    pictures = [encoded(street, "JPEG"), encoded(rider.crop((0, 0, 400, 200)), "JPEG")]
    inputs = Local(weights, None, CPU)._inputs
    prefix = Transcript(weights.model)
    prefix.read(inputs(f"First{marker}", pictures[:1]))
    prefix.fork().read(inputs("something else", []))
    transcript = prefix.fork()
    transcript.read(inputs(f"Second{marker}", pictures[1:]))
    transcript.read({"input_ids": inputs("The end", [])["input_ids"]})
    at_once = weights.model(**inputs(f"First{marker}Second{marker}The end", pictures)).logits[0, -1]
    assert torch.allclose(transcript.logits, at_once, atol=2e-3)


def test_any_model_writes_valid_replies_that_follow_the_seed(tiny_qwen, street):
    def reply(seed):
        parts = ("Text with <|image_pad|> and <<seam>> in it", encoded(street, "JPEG"))
        return Local(tiny_qwen, None, CPU).send(Request(parts, ("Go",), BoxForm(Notation(False), 3), seed)).text

    crops = json.loads(reply(1))["crops"]
    assert len(crops) == 3 and all(0 <= box["left"] < box["right"] <= 1000 for box in crops)
    assert reply(1) == reply(1) != reply(2)


@torch.inference_mode()
def test_the_writer_lets_the_model_choose_where_a_number_ends(smol):
    transcript = Transcript(smol.model)
    writer = ConstrainedDecoder(transcript, smol.processor.tokenizer, 0, 0)
    text, numbers = "12, 125, 7, " * 4, list(map(str, range(1001)))
    for expected in ("12", "125", "7"):
        assert writer.choose(text, numbers, ", ") == expected
        text += f"{expected}, "


def test_the_examples_are_read_once(smol, street):
    seen = []
    hook = smol.model.model.vision_model.register_forward_hook(lambda _, __, output: seen.append(len(output[0])))
    crops = crop(
        street, "16:9", STREET_HEAD, vlm="local", vlm_model=SMOL, examples=1, candidates=1, rounds=1, device=CPU
    )
    hook.remove()
    assert seen == [2, 1] and crops.usage.images == 5 and not crops[0].notes
    assert holds(crops[0].box, STREET_HEAD)


def test_cancel_stops_the_model_itself(tiny_qwen):
    passes, ended = [], []
    hook = tiny_qwen.model.register_forward_hook(lambda *_: passes.append(1))

    def work(request):
        try:
            Local(tiny_qwen, None, CPU).send(request)
        except Abandoned:
            ended.append(True)

    def poll():
        if passes:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_flight(work, [Request(("a",), ("b",), BoxForm(Notation(False), 500))], 1, poll))
    with tiny_qwen.lock:
        hook.remove()
    assert len(passes) < 500 * 4 and wait_for(lambda: ended)


def test_a_transformers_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr("transformers.__version__", "4.50.3")
    with pytest.raises(ModelError, match=r'pip install "transformers>=4\.57"'):
        load_weights.__wrapped__(SMOL, torch.float32)


def test_a_torch_that_is_too_old_for_transformers_is_named(monkeypatch):
    monkeypatch.setattr(local.transformers, "is_torch_available", lambda: False)
    with pytest.raises(ModelError, match="needs a newer torch"):
        load_weights.__wrapped__(SMOL, torch.float32)
