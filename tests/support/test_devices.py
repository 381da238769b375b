"""The engines on a pretend GPU, which must first show that it catches what a real one would."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pictures import STREET_WOMAN, mask_of
from PIL import ImageOps
from pretend_gpu.device import GPU, pretend_gpu, traffic

from cropper_core import apply_crop, crop, score
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.evaluation import device_check
from cropper_core.imaging.views import viewed
from cropper_core.scorers import SCORERS
from cropper_core.scorers.ranker.scorer import Ranker
from cropper_core.search.options import KEYLESS_ENGINES
from cropper_core.support.threads import in_flight

pytestmark = pytest.mark.slow

PLANTED = {
    "sum": lambda there: there + torch.ones(4),
    "view": lambda there: torch.cat([there[1:], torch.ones(4)]),
    "layer": lambda there: torch.nn.Linear(4, 1)(there),
    "moved layer": lambda there: torch.nn.Linear(4, 1).to(GPU)(torch.ones(4)),
    "index": lambda there: torch.ones(4)[there > 0],
    "numpy": lambda there: (there * 2).numpy(),
    "array": lambda there: np.asarray(there),
    "float64": lambda there: there.double(),
    "thread": lambda there: list(in_flight(torch.ones(4).mul, [there], 1)),
}


@pytest.fixture
def gpu():
    with pretend_gpu() as device:
        yield device


@pytest.mark.parametrize("fault", PLANTED)
def test_the_pretend_gpu_catches_a_planted_fault(gpu, fault):
    with pytest.raises((RuntimeError, TypeError), match="pretend GPU"):
        PLANTED[fault](torch.ones(4, device=gpu))


def test_it_catches_a_model_that_is_split_between_devices(gpu):
    ranker = Ranker.load("fast", gpu)
    ranker.backbone.coarse.cpu()
    with pytest.raises(RuntimeError, match="pretend GPU"):
        ranker.analyse([viewed(torch.zeros(64, 64, 3))])


def pixels_of(picture, device):
    return (torch.from_numpy(np.array(picture)) / 255).to(device)


@pytest.mark.parametrize(("models", "pictures"), [(GPU, "cpu"), (GPU, GPU), ("cpu", GPU)], ids=str)
class TestWhereverModelsAndPicturesAre:
    @pytest.mark.parametrize(
        "options",
        [*({"engine": name} for name in KEYLESS_ENGINES), {"vlm": "none"}],
        ids=lambda given: str(*given.values()),
    )
    def test_each_engine_gives_the_cpus_crop(self, gpu, street, models, pictures, options):
        def found(models, pictures):
            mask = torch.from_numpy(mask_of(street.size, STREET_WOMAN)).to(pictures)
            return crop(pixels_of(street, pictures), "4:5", mask, device=models, **options)[0]

        best = found(models, pictures)
        assert best.box == found("cpu", "cpu").box
        resized = apply_crop(pixels_of(street, pictures), replace(best, output_size=(40, 50)))
        assert resized.device == torch.device(pictures)

    @pytest.mark.parametrize("scorer", SCORERS)
    def test_each_scorer_gives_the_cpus_score(self, request, gpu, street, models, pictures, scorer):
        if scorer in ("laion", "blend"):
            request.getfixturevalue("laion")
        there = score(pixels_of(street, pictures), [STREET_WOMAN], scorer=scorer, device=models)
        here = score(pixels_of(street, "cpu"), [STREET_WOMAN], scorer=scorer, device="cpu")
        assert there == pytest.approx(here, abs=0.02)


def test_the_pretend_gpu_counts_transfers_and_kernels_but_not_views(gpu):
    traffic.clear()
    there = torch.ones(4).to(gpu)
    assert float((there[1:].view(3, 1) * 2).add_(1).sum()) == 9
    assert traffic == {"uploads": 1, "kernels": 3, "downloads": 1}


@pytest.mark.parametrize("pictures", ["cpu", GPU], ids=str)
@pytest.mark.parametrize("name", ["best", "fast"])
def test_transfers_and_kernels_do_not_grow_with_the_batch(gpu, street, rider, name, pictures):
    barred = ImageOps.pad(rider.resize((256, 170)), (256, 256))
    some = [street.resize((256, 256)), ImageOps.mirror(street).resize((256, 256)), barred]
    formats = [Constraints.parse("9:16"), Constraints.parse("4:5", tightness=0.5), Constraints()]

    def cropped(engine, batch):
        traffic.clear()
        analysed = engine.analyse_each(enumerate(batch), lambda at, image: formats)
        return [[crops[0].box for crops in image.crop(formats)] for _, image in analysed], dict(traffic)

    engine, batch = load_engine(name, device=gpu), [pixels_of(each, pictures) for each in some]
    (boxes, few), (repeated, many) = cropped(engine, batch * 2), cropped(engine, batch * 4)
    assert few == many and few["kernels"] > 50
    assert repeated == boxes * 2
    alone = load_engine(name, device="cpu")
    assert boxes[:3] == [[crops[0].box for crops in alone.analyse(each.cpu()).crop(formats)] for each in batch]


def test_crops_are_scored_after_the_host_has_taken_the_model_off(gpu, street):
    ranker, boxes = Ranker.load("fast", gpu), np.array([STREET_WOMAN.edges])
    [analysis] = ranker.analyse([viewed(street)])
    before = analysis.score(boxes)
    ranker.cpu()
    assert analysis.score(boxes) == pytest.approx(before)


def test_the_device_check_compares_crops_with_the_cpus(gpu, monkeypatch):
    report = device_check.check_device("fast", gpu, count=6)
    assert report.agreement == pytest.approx(1) and min(report.pictures_a_second, report.from_main_memory) > 0
    analyse = Ranker.analyse

    def upside_down_on_the_gpu(ranker, views):
        if views[0].pixels.device == gpu:
            views = [viewed(view.pixels.flip(0, 1)) for view in views]
        return analyse(ranker, views)

    monkeypatch.setattr(Ranker, "analyse", upside_down_on_the_gpu)
    assert device_check.check_device("fast", gpu, count=6).agreement < device_check.LEAST_AGREEMENT


def test_doctor_times_an_engine(command):
    _, printed, _ = command("doctor", "--benchmark", "fast", "--device", "cpu")
    assert "ok       engine fast: " in printed and "a second at 1024 px on cpu" in printed
    assert "engine best" not in printed
