import os
import subprocess
import sys

import pytest
import torch
from pictures import ROOT, SAMPLES, box_iou

from cropper_core import InputError, ModelError, crop
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.thumbnails import MODEL_ROWS, thumbnail
from cropper_core.scorers.ranker.backbone import INPUT_SIZE, STOCK_WEIGHTS, TAPS, WIDTH
from cropper_core.scorers.ranker.scorer import Ranker, load_ranker
from cropper_core.support.models import Models

pytestmark = pytest.mark.slow

ACCELERATOR = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def run_offline(**variables):
    command = [sys.executable, "-m", "cropper_core", "crop", SAMPLES / "rider.webp", "--json"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_back_bone_matches_timm(rider):
    import timm

    reference = timm.create_model(STOCK_WEIGHTS.repository.split("/")[1], pretrained=True, img_size=INPUT_SIZE).eval()
    backbone, small = Ranker.load("best", torch.device("cpu")).backbone, thumbnail(as_pixels(rider), INPUT_SIZE)[None]
    mean, std = (torch.tensor(reference.pretrained_cfg[key]) for key in ("mean", "std"))
    with torch.inference_mode():
        expected = reference.get_intermediate_layers(((small - mean) / std).permute(0, 3, 1, 2), [n - 1 for n in TAPS])
        expected = torch.cat([torch.nn.functional.layer_norm(each, (WIDTH,)) for each in expected], dim=2)
        assert torch.allclose(backbone(small)[..., : expected.shape[2]], expected, atol=5e-3)


def test_it_works_offline_after_the_first_use():
    load_ranker(Models.on())
    assert run_offline().returncode == 0


def test_offline_with_no_model_the_message_gives_a_remedy_that_works(tmp_path):
    empty = {"HF_HUB_CACHE": str(tmp_path / "cache"), "CROPPER_MODELS": str(tmp_path)}
    result = run_offline(**empty)
    assert result.returncode == 1 and STOCK_WEIGHTS.url in result.stderr and "Traceback" not in result.stderr
    (tmp_path / STOCK_WEIGHTS.local_name).write_bytes(STOCK_WEIGHTS.locate().read_bytes())
    assert run_offline(**empty).returncode == 0


def test_a_damaged_model_is_named(tmp_path):
    (tmp_path / STOCK_WEIGHTS.local_name).write_bytes(b"half a download")
    with pytest.raises(ModelError, match=STOCK_WEIGHTS.local_name):
        Ranker.load("best", torch.device("cpu"), [str(tmp_path)])


@pytest.mark.skipif(ACCELERATOR is None, reason="no CUDA or MPS device")
@pytest.mark.parametrize("engine", ["best", "fast"])
def test_an_accelerator_gives_the_same_crop(rider, engine):
    there, here = (crop(rider, "9:16", engine=engine, device=device)[0] for device in (ACCELERATOR, "cpu"))
    assert box_iou(there.box, here.box) >= 0.9 and there.score == pytest.approx(here.score, abs=0.05)


@pytest.mark.parametrize("height", [1872, 2500, 4000])
@pytest.mark.parametrize("shift", [0, 1], ids=["scan lines", "dither"])
def test_a_glance_at_a_large_picture_keeps_the_tone_of_fine_patterns(height, shift):
    pattern = (torch.arange(height)[:, None] + shift * torch.arange(600)) % 2
    assert (thumbnail(pattern[..., None].float(), (208, 208), MODEL_ROWS)[1:-1] - 0.5).abs().max() < 0.06


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_a_glance_finds_a_nan_in_a_row_that_it_skips(dtype):
    pixels = torch.ones(2400, 600, 3, dtype=dtype)
    assert thumbnail(pixels, (208, 208), MODEL_ROWS).min() == pytest.approx(1)
    pixels[0, 0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        thumbnail(pixels, (208, 208), MODEL_ROWS)
