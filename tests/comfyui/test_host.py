"""What a node tells the user while it works through a batch."""

import re

import pytest
from comfy_server import WorkflowError
from vlm_server import Raw, boxes
from websockets.sync.client import connect


def crop_each_size(graph, picture, formats):
    images = graph.add("CropperFormatSet", image=graph.load(picture)[0], formats=formats, engine="fast")[0]
    return graph.run(**graph.auto_crop(images, engine="fast", constraints=graph.constraints(min_width=100)))


def test_an_error_names_the_picture_of_a_batch(graph, street):
    with pytest.raises(WorkflowError, match=r"^Image 2 of 3: "):
        crop_each_size(graph, street, "a = 200x200\nb = 64x64\nc = 300x200")


def test_a_lone_picture_needs_no_name(graph, street):
    with pytest.raises(WorkflowError, match=r"^(?!Image 1).*100"):
        crop_each_size(graph, street, "b = 64x64")


def test_a_refused_key_is_no_pictures_fault(graph, server, street):
    server.script = [Raw(401)]
    vlm = graph.add("CropperLoadVLM", endpoint="compatible", seed=401)[0]
    with pytest.raises(WorkflowError, match=r"^(?!Image 1).*key"):
        graph.run(**graph.auto_crop(graph.load(street, street.rotate(9))[0], vlm=vlm))


def test_the_node_shows_a_wait_while_it_lasts(graph, server, street):
    server.script = [Raw(429, headers={"Retry-After": 2}), boxes((0, 0, 900, 900))]
    found = graph.auto_crop(graph.load(street)[0], vlm=graph.add("CropperLoadVLM", endpoint="compatible", seed=429)[0])
    node = found["images"][0].encode()
    graph.add("PreviewAny", source=found["notes"])
    with connect(graph.comfy.url.replace("http", "ws") + "/ws", proxy=None) as socket:

        def next_text():
            while not isinstance(message := socket.recv(120), bytes):
                pass
            # After the kind of event and the length of the node's id.
            return message[8:]

        job = graph.comfy.queue(graph.nodes)
        text = next_text()
        assert text.startswith(node) and b"wait" in text.lower() and len(server.calls) == 1
        while b"wait" in text.lower():
            text = next_text()
        assert text == node + b"Asking again."
    graph.comfy.finished(job)


def test_a_lone_picture_with_several_jobs_needs_no_name(graph, street):
    masks = graph.mask(street.size, (0, 0, 9, 9), (0, 0, 400, 400))
    found = graph.auto_crop(graph.load(street)[0], engine="fast", constraints=graph.constraints(avoid_mask=masks))
    with pytest.raises(WorkflowError, match=r"^(?!Image \d).*avoid"):
        graph.run(**found)


def test_an_error_in_the_staged_method_names_no_job_as_a_picture(graph, server, street):
    server.script = [Raw(400)]
    embeddings = graph.add("CropperEmbed", image=graph.load(street)[0])[0]
    masks = graph.mask(street.size, (0, 0, 99, 99), (200, 200, 99, 99))
    examples = graph.add("CropperRetrieveICL", embeddings=embeddings, ratio="free", mask=masks, examples=0)[0]
    prompt = graph.add("CropperBuildPrompt", examples=examples)[0]
    vlm = graph.add("CropperLoadVLM", endpoint="compatible", seed=400)[0]
    with pytest.raises(WorkflowError, match=r"^(?!Image \d).*400"):
        graph.run(reply=graph.add("CropperVLMPropose", prompt=prompt, vlm=vlm)[2])


def test_a_failed_round_that_is_asked_again_is_counted_as_new(graph, server, street):
    server.script = [boxes((0, 0, 900, 900)), "No crops today."]
    embeddings = graph.add("CropperEmbed", image=graph.load(street)[0])[0]
    examples = graph.add("CropperRetrieveICL", embeddings=embeddings, ratio="free", examples=0)[0]
    prompt = graph.add("CropperBuildPrompt", examples=examples)[0]
    vlm = graph.add("CropperLoadVLM", endpoint="compatible", seed=402)[0]
    proposed = graph.add("CropperVLMPropose", prompt=prompt, vlm=vlm)[0]
    failed = graph.add("CropperRefineLoop", crops=proposed, rounds=1)[5]
    log = graph.comfy.base / "log.txt"
    logged_before = len(log.read_text())
    graph.run(notes=graph.add("CropperRefineLoop", crops=failed, rounds=1)[6])
    counts = re.findall(r"New VLM calls: (\d+)", log.read_text()[logged_before:])
    assert len(counts) == 3 and sum(map(int, counts)) == len(server.calls)
