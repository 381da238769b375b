"""Full disks, kills, rival processes, exhausted memory and very large inputs."""

import errno
import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import ROOT, SAMPLES, box_iou, contents
from PIL import Image
from vlm_server import BACKENDS, Raw

from cropper_core import DiskFullError, ModelError, ReplyError, bucket_folder, crop
from cropper_core.imaging.pixels import as_pixels
from cropper_core.imaging.views import viewed
from cropper_core.library.folder import open_library
from cropper_core.scorers.encoders import load_encoder
from cropper_core.scorers.ranker.scorer import load_ranker
from cropper_core.support.models import Models
from cropper_core.support.storage import write_whole

pytestmark = pytest.mark.slow


@pytest.fixture
def fill_disk(monkeypatch):
    """After so many files, each write stops halfway."""
    write = Path.write_bytes

    def fill(after):
        room = iter(range(after))

        def limited(path, content):
            if next(room, None) is None:
                write(path, content[: len(content) // 2])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(path, content)

        monkeypatch.setattr(Path, "write_bytes", limited)

    return fill


@pytest.mark.parametrize("writes", range(8))
def test_a_full_disk_leaves_a_training_set_that_a_rerun_finishes(tmp_path, fill_disk, rider, writes):
    (source := tmp_path / "in").mkdir()
    for name in "ab":
        rider.save(source / f"{name}.jpg")
        (source / f"{name}.txt").write_text(name)
    bucket_folder(source, tmp_path / "whole", engine="fast")
    fill_disk(writes)
    with pytest.raises(DiskFullError, match="Make room and run again"):
        bucket_folder(source, tmp_path / "out", engine="fast")
    fill_disk(99)
    bucket_folder(source, tmp_path / "out", engine="fast")
    finished, whole = contents(tmp_path / "out"), contents(tmp_path / "whole")
    # These two depend on the set's own path.
    assert finished.keys() == whole.keys()
    assert {name for name in whole if finished[name] != whole[name]} <= {"dataset.toml", ".cropper-files"}


def test_a_full_disk_stops_a_batch_and_leaves_no_part_of_a_file(command, tmp_path, fill_disk):
    fill_disk(1)
    status, _, err = command("crop", SAMPLES, "--engine", "fast")
    assert (
        status == 1
        and err.count("No space left") == 1
        and [Path(name).suffix for name in contents(tmp_path / "cropped")] == [".webp"]
    )
    fill_disk(99)
    assert command("crop", SAMPLES, "--engine", "fast")[0] == 0 and len(contents(tmp_path / "cropped")) == 3


def test_a_full_disk_costs_only_the_cache(server, home, fill_disk, rider):
    fill_disk(0)
    assert crop(rider, vlm="openai", rounds=0, examples=0) and not contents(home / "replies")


def test_what_a_killed_writer_left_is_cleared_away_later(tmp_path):
    for name, age in ((".cropper-old.part", 0), (".cropper-busy.part", None)):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, None if age is None else (age, age))
    write_whole(tmp_path / "file", b"")
    assert contents(tmp_path).keys() == {"file", ".cropper-busy.part"}


def test_two_processes_make_one_library(tmp_path):
    commands = []
    for name in ("street", "rider"):
        (tmp_path / name).write_text(f"image,x,y,w,h\n{name}.webp,0,0,200,200\nhiker.webp,0,0,99,99")
        commands.append(["library", "add", tmp_path / "mine", "--boxes", tmp_path / name, "--data", SAMPLES])
    running = [subprocess.Popen([sys.executable, "-m", "cropper_core", *each], cwd=ROOT) for each in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert sorted(example.source for example in open_library(tmp_path / "mine")) == [
        "hiker.webp",
        "rider.webp",
        "street.webp",
    ]


@pytest.mark.parametrize("room", [0, 1])
def test_running_out_of_memory_halves_the_batch(street, rider, room):
    ranker, encoder = load_ranker(Models.on("cpu"), "fast"), load_encoder(Models.on("cpu"))
    images = [as_pixels(picture) for picture in (street, rider, street)]
    boxes = np.array([[0, 0, 300, 300]])

    def work():
        looks = ranker.analyse(list(map(viewed, images)))
        return np.hstack([[look.score(boxes) for look in looks], encoder.embed(images)])

    def refuse(module, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    expected = work()
    with ranker.backbone.register_forward_pre_hook(refuse), encoder.tower.register_forward_pre_hook(refuse):
        if room:
            assert np.allclose(work(), expected, atol=1e-3)
        else:
            with pytest.raises(ModelError, match="out of memory, even for one image"):
                work()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_huge_answer_is_not_read(server, rider, backend, packed):
    body = b" " * 20 * 2**20
    server.script = [Raw(200, gzip.compress(body), {"Content-Encoding": "gzip"}) if packed else Raw(200, body)]
    with pytest.raises(ReplyError, match="over the limit of 8 MB"):
        crop(rider, vlm=backend, examples=0, scorer="fast")
    assert len(server.calls) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "RGB"), ("tif", "RGBA")])
def test_100_megapixels_take_at_most_twice_their_decoded_size(tmp_path, street, suffix, mode):
    street.convert(mode).resize((10000, 10000), Image.Resampling.NEAREST).save(large := tmp_path / f"a.{suffix}")
    program = (
        "import re, sys; from cropper_core.cli import main\n"
        "for path in sys.argv[2:]:\n"
        "    main(['crop', path, '--engine', 'fast', '--ratio', '16:9', '--out', sys.argv[1]])\n"
        "    print(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"
    )
    arguments = [sys.executable, "-c", program, tmp_path, SAMPLES / "street.webp", large]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    _, before, saved, after = result.stdout.splitlines()
    assert 1024 * (int(after) - int(before)) <= 2 * 4 * 10**8 and Image.open(saved).width > 5000
    assert "Warning" not in result.stderr


def test_the_fast_engine_needs_no_download(tmp_path, street):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "CROPPER_MODELS": str(tmp_path)}
    arguments = ["crop", SAMPLES / "street.webp", "--engine", "fast", "--ratio", "16:9", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "cropper_core", *arguments], cwd=ROOT, env=environment, check=True)
    assert Image.open(tmp_path / "street_16x9.webp").size == crop(street, "16:9", engine="fast")[0].box[2:]
    assert box_iou(*(crop(street, "16:9", engine=engine)[0].box for engine in ("best", "fast"))) > 0.7
