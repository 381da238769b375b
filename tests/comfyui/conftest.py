import pytest
from comfy_graph import Graph
from comfy_server import start_comfyui


@pytest.fixture(scope="session")
def comfy(tmp_path_factory):
    base = tmp_path_factory.mktemp("comfyui")
    with start_comfyui(base, CROPPER_HOME=base / "home") as server:
        yield server


@pytest.fixture
def home(comfy):
    """The running ComfyUI's, in place of a new one."""
    (comfy.base / "home").mkdir(exist_ok=True)
    return comfy.base / "home"


@pytest.fixture
def graph(comfy):
    return Graph(comfy)
