"""What a node tells the user while it works through a batch."""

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
