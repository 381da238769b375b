import os

import pytest
from benchmark_layouts import write_layouts
from hypothesis import settings
from pictures import BENCHMARKS, ROOT, SAMPLES
from PIL import Image
from vlm_server import scripted_server, set_up_endpoints

from cropper_core.cli import main
from cropper_core.scorers.aesthetic import HEAD_WEIGHTS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=200, database=None)
settings.register_profile("long", deadline=None, max_examples=3000, database=None)
settings.load_profile("seeded")

# No test may find a real key, or a real service's address.
for name in list(os.environ):
    if name.startswith(("OPENAI_", "GEMINI_", "GOOGLE_")):
        del os.environ[name]
os.environ.setdefault("CROPPER_MODELS", str(BENCHMARKS / "laion"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """First, so that `-m` sees the marker."""
    for item in items:
        if item.path.is_relative_to(ROOT / "tests" / "comfyui"):
            item.add_marker(pytest.mark.comfyui)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CROPPER_HOME", str(folder))
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `cropper` in a new folder, and gives its exit status and its two outputs."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


@pytest.fixture
def street():
    return Image.open(SAMPLES / "street.webp").convert("RGB")


@pytest.fixture
def rider():
    return Image.open(SAMPLES / "rider.webp").convert("RGB")


@pytest.fixture
def data(tmp_path):
    return write_layouts(tmp_path)


@pytest.fixture
def server(home):
    """A scripted VLM, set up as an endpoint for each back end, under the back end's name."""
    with scripted_server() as running:
        set_up_endpoints(home, running.url)
        yield running


@pytest.fixture
def laion():
    if not HEAD_WEIGHTS.on_disk():
        pytest.skip(f"put {HEAD_WEIGHTS.local_name} in the folder that CROPPER_MODELS names")
