from uuid import uuid4

import numpy as np
import pytest
from comfy_graph import Graph
from comfy_server import WorkflowError

from cropper_core import Box, list_examples

CLOSE_UP = Box(150, 0, 105, 130)


@pytest.fixture
def folder(comfy):
    return comfy.base / "models" / "cropper" / "libraries" / uuid4().hex


@pytest.fixture
def steered_box(comfy, folder, street):
    """Runs Remember Crop with a close-up, and gives the crop that its library leads to."""

    def run(**widgets):
        graph = Graph(comfy)
        image, cropped = graph.load(street)[0], graph.load(street.crop(CLOSE_UP.edges))[0]
        library = graph.add("CropperRememberCrop", image=image, name=folder.name, cropped=cropped, **widgets)[0]
        return graph.run(boxes=graph.auto_crop(image, engine="fast", library=library)["boxes"])["boxes"][0]

    return run


def test_an_example_is_forgotten_aloud_stays_so_and_is_restored(comfy, folder, steered_box):
    steered = steered_box()
    short_id = list_examples(folder)[0].id[:8]
    plain = steered_box(forget=short_id)
    assert steered.width < 150 < plain.width
    assert f"Forgotten in {folder.name}: {short_id}" in (comfy.base / "log.txt").read_text()
    assert steered_box() == plain and steered_box(restore=short_id) == steered


def test_the_examples_are_shown_with_nothing_connected(graph, folder, steered_box):
    steered_box()
    node = graph.add("CropperRememberCrop", name=folder.name, show_examples=True)[0][0]
    [sheet] = graph.comfy.run(graph.nodes)[node]
    outline = (np.abs(np.array(sheet, int) - (255, 212, 0)) <= 1).all(axis=2)
    assert outline.any() and outline.any(axis=0).sum() == pytest.approx(192 * CLOSE_UP.width / 400, abs=3)


def test_a_workflow_cannot_forget_what_it_cannot_name(comfy, folder, steered_box):
    steered_box()
    for guess in ("*", "all", "chosen", " ".join("0123456789abcdef")):
        with pytest.raises(WorkflowError, match="isn't an example's id"):
            steered_box(forget=guess)
    assert len(list_examples(folder)) == 1
    assert comfy.request("/object_info/CropperRememberCrop")["CropperRememberCrop"]["output"] == ["CROPPER_LIBRARY"]
