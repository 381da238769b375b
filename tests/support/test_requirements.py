"""Installing the pack leaves its host's libraries alone, and one that is too old is named."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import PIL
import pytest
import torch
from packaging.utils import canonicalize_name
from pictures import ROOT

from cropper_core import ModelError, crop

pytestmark = pytest.mark.slow

HOSTS = [
    {"torch": "2.3.1", "torchvision": "0.18.1", "numpy": "1.25.0", "pillow": "9.5.0", "scipy": "1.11.1"},
    {"torch": "2.4.0", "torchvision": "0.19.0", "numpy": "1.26.4", "pillow": "10.1.0", "scipy": "1.13.1"},
    {"torch": "2.5.1+cu124", "torchvision": "0.20.1+cu124", "numpy": "2.1.3", "pillow": "11.0.0", "scipy": "1.14.1"},
]


def would_install(requirements, host, folder):
    """What pip plans, in an environment that holds only the records of the host's packages."""
    venv.create(folder)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for name, version in host.items():
        record = site / f"{name}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    pip = [sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", "--dry-run"]
    subprocess.run([*pip, "--report", folder / "plan.json", "-r", requirements], check=True)
    plan = json.loads((folder / "plan.json").read_bytes())
    return {canonicalize_name(entry["metadata"]["name"]) for entry in plan["install"]}


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host["torch"])
def test_pip_keeps_the_hosts_libraries(host, tmp_path):
    planned = would_install(ROOT / "requirements.txt", host, tmp_path)
    assert {"open-clip-torch", "timm"} <= planned
    assert planned & host.keys() == set()


@pytest.mark.parametrize(
    ("module", "version", "said"),
    [(torch, "2.3.1+cu121", "torch 2.4 or later.*torchvision"), (PIL, "9.5.0", 'pip install "pillow>=10.1"')],
    ids=["torch", "pillow"],
)
def test_a_library_that_is_too_old_is_named_with_the_remedy(monkeypatch, street, module, version, said):
    monkeypatch.setattr(module, "__version__", version)
    with pytest.raises(ModelError, match=said):
        crop(street, engine="fast")


def test_a_vendors_early_build_of_the_oldest_torch_will_do(monkeypatch, street):
    expected = crop(street, engine="fast")[0].box
    monkeypatch.setattr(torch, "__version__", "2.4.0a0+f70bd71a48.nv24.06")
    assert crop(street, engine="fast")[0].box == expected
