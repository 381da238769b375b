import pytest
from comfy_server import start_comfyui


@pytest.fixture(scope="session")
def comfy(tmp_path_factory):
    with start_comfyui(tmp_path_factory.mktemp("comfyui")) as server:
        yield server
