import json
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import ROOT, STREET_HEAD, blindly_analysed, contents, holds
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from cropper_core import Box, InputError, bucket_folder
from cropper_core.imaging.reading import upright
from cropper_core.jobs.options import BucketOptions
from cropper_core.jobs.training_sets.buckets import Buckets
from cropper_core.jobs.training_sets.choosing import Chooser
from cropper_core.jobs.training_sets.options import ContentOptions

SMALL = {"pixels": 256**2, "multiple": 32, "engine": "fast"}
SMALL_OPTIONS = ["--pixels", str(256**2), "--multiple", "32", "--engine", "fast"]


@pytest.fixture
def source(tmp_path, street, rider):
    folder = tmp_path / "in"
    (folder / "10_trip").mkdir(parents=True)
    street.crop((0, 0, 330, 400)).save(folder / "a.jpg")
    rider.save(folder / "a.png")
    rider.resize((900, 170)).save(folder / "10_trip" / "Été & 1.WEBP")
    street.resize((150, 100)).save(folder / "small.png")
    (folder / "a.txt").write_bytes("café\r\n".encode())
    (folder / "10_trip" / "Été & 1.WEBP.caption").write_text("wide")
    (folder / "metadata.jsonl").write_text("{}")
    return folder


def many(folder, picture, count):
    folder.mkdir()
    for number in range(count):
        picture.crop((number, 0, 400, 300 + 2 * number)).save(folder / f"{number}.jpg")
        (folder / f"{number}.txt").write_text(str(number))
    return folder


def portable(out):
    """Its files, less those that depend on where it lies."""
    return {name: data for name, data in contents(out).items() if name not in ("dataset.toml", ".cropper-files")}


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_small_and_cut_as_the_whole_would_be(tmp_path, street, orientation, monkeypatch):
    (source := tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    street.resize((2403, 1801)).save(source / "a.jpg", quality=95, exif=exif)
    whole, decoded, load = upright(source / "a.jpg"), [], JpegImageFile.load
    monkeypatch.setattr(JpegImageFile, "load", lambda picture: decoded.append(max(picture.size)) or load(picture))
    bucket_folder(source, tmp_path / "out", **SMALL)
    assert max(decoded) < 700
    record = json.loads((tmp_path / "out/manifest.jsonl").read_text().splitlines()[-1])
    expected = whole.crop(Box(*record["box"]).edges).resize(record["bucket"], Image.Resampling.LANCZOS)
    assert np.abs(np.asarray(Image.open(tmp_path / "out/a.jpg"), float) - np.asarray(expected)).mean() < 2


def test_a_quiet_run_speaks_only_of_failures(command, source):
    assert command("buckets", source, "--out", "set", "--quiet", *SMALL_OPTIONS) == (0, "", "")
    (source / "bad.png").write_text("no picture")
    status, printed, _ = command("buckets", source, "--out", "set", "--quiet", *SMALL_OPTIONS)
    assert status == 1 and "skipped: 1" in printed


def test_the_presets_hold_the_sizes_that_models_are_known_for():
    for name, sizes in {"sdxl": [[1024, 1024], [896, 1152], [1216, 832], [1344, 768]], "sd15": [[512, 512]]}.items():
        known = Buckets.of(BucketOptions(name)).sizes.tolist()
        assert all(size in known for size in sizes)


@given(st.integers(64, 9000), st.integers(64, 9000), st.sampled_from(["sd15", "sdxl", "flux"]), st.booleans())
def test_a_bucket_is_in_budget_and_never_an_enlargement_unless_asked(width, height, name, upscale):
    buckets = Buckets.of(BucketOptions(name, upscale))
    crop = Chooser(blindly_analysed((width, height)), buckets, ContentOptions()).choose()[None]
    size = np.array(crop.output_size)
    assert size.prod() <= buckets.pixels and not (size % buckets.multiple).any()
    assert size.tolist() in buckets.sizes.tolist() if upscale else (size <= crop.box[2:]).all()
    if min(width, height) > 512 and 0.3 < width / height < 3.3:
        # The widest gap is between sd15's 256x1024 and 320x768.
        assert crop.box.area > 0.77 * width * height


@pytest.mark.slow
def test_names_folders_and_captions_carry_over(source, tmp_path):
    before, out = contents(source), tmp_path / "out"
    result = bucket_folder(source, out, **SMALL)
    made = contents(out)
    ours = {"manifest.jsonl", "contact_sheet.html", "dataset.toml", ".cropper-settings", ".cropper-files"}
    assert made.keys() == before.keys() - {"a.png"} | ours | {"a_png.png", "a_png.txt", "10_trip/Été & 1.txt"}
    assert contents(source) == before and made["a.txt"] == made["a_png.txt"] == before["a.txt"]
    records = {record["source"]: record for record in map(json.loads, made["manifest.jsonl"].splitlines())}
    assert {name: Image.open(out / record["output"]).size for name, record in records.items()} == {
        "a.jpg": (224, 288),
        "a.png": (256, 256),
        "10_trip/Été & 1.WEBP": (512, 128),
        "small.png": (128, 96),
    }
    assert holds(records["a.jpg"]["box"], STREET_HEAD) and "too small" in records["small.png"]["notes"][-1]
    assert len(result.tiles) == 4
    assert "Été &amp; 1.WEBP" in made["contact_sheet.html"].decode()


@pytest.mark.slow
def test_bad_files_are_listed_and_their_names_stay_text(command, source):
    (source / "<img src=x onerror=alert(1)>.png").write_text("not a picture")
    Image.new("RGB", (9, 9)).save(source / "dot.png")
    status, out, err = command("buckets", source, "--out", source / "out", *SMALL_OPTIONS)
    assert status == 1 and "Pictures: 4, buckets: 4, skipped: 2" in out and "dot.png. It is 9x9" in err
    sheet = (source / "out" / "contact_sheet.html").read_text()
    assert "&lt;img src=x" in sheet and "<img src=x" not in sheet and str(source) not in sheet
    assert (
        "Pictures: 4, buckets: 4, skipped: 2, duplicate: 1, small: 1, done earlier: 4"
        in command("buckets", source, "--out", source / "out", *SMALL_OPTIONS)[1]
    )


@pytest.mark.slow
def test_a_rerun_follows_the_source_and_keeps_edits(source, tmp_path, rider):
    out, caption = tmp_path / "out", "10_trip/Été & 1.WEBP.caption"
    bucket_folder(source, out, **SMALL)
    names = contents(out).keys()
    rider.resize((512, 256)).save(source / "small.png")
    (source / "a.txt").write_text("mended")
    (out / caption).write_text("edited in the set")
    (source / caption).write_text("and at the source")
    (out / "a.jpg").write_text("a better crop")
    assert len(bucket_folder(source, out, **SMALL).warnings) == 2
    made = contents(out)
    assert made["a.jpg"] == b"a better crop" and made.keys() == names and Image.open(out / "small.png").width > 300
    assert (made["a.txt"], made[caption]) == (b"mended", b"edited in the set")


@pytest.mark.slow
def test_an_earlier_set_within_the_source_is_no_source(source):
    assert [len(bucket_folder(source, source / name, **SMALL).records) for name in ("one", "two")] == [4, 4]


@pytest.mark.slow
def test_it_never_writes_among_other_files(source, tmp_path):
    for out, message in (
        (source, "can't be, or hold"),
        (tmp_path, "can't be, or hold"),
        (source / "10_trip", "holds other"),
    ):
        with pytest.raises(InputError, match=message):
            bucket_folder(source, out, **SMALL)
    bucket_folder(source, tmp_path / "out", **SMALL)
    for change, message in (
        ({"multiple": 64}, "settings: multiple, which buckets sets, was 32 and is now 64. Give"),
        ({"upscale": True}, "settings: upscale was off and is now on. Give"),
        ({"shots": "full, head"}, "settings: shots was not set and is now head,full. Give"),
    ):
        with pytest.raises(InputError, match=message):
            bucket_folder(source, tmp_path / "out", **SMALL | change)
    with pytest.raises(InputError, match="source was another folder"):
        bucket_folder(source / "10_trip", tmp_path / "out", **SMALL)


@pytest.mark.slow
def test_after_a_kill_a_rerun_gives_the_same_set(tmp_path, street):
    source, manifest = many(tmp_path / "in", street, 50), tmp_path / "killed" / "manifest.jsonl"
    arguments = [sys.executable, "-m", "cropper_core", "buckets", source, "--out", manifest.parent, *SMALL_OPTIONS]
    with subprocess.Popen(arguments, cwd=ROOT) as process:
        while process.poll() is None and not (manifest.exists() and manifest.stat().st_size > 1000):
            time.sleep(0.002)
        process.kill()
    with manifest.open("a") as file:
        file.write('{"source": "cut sh')
    assert 0 < bucket_folder(source, manifest.parent, **SMALL).resumed < 50
    bucket_folder(source, tmp_path / "whole", **SMALL)
    finished = {name: data for name, data in portable(manifest.parent).items() if not name.endswith(".part")}
    assert finished == portable(tmp_path / "whole")


@pytest.mark.slow
def test_ray_gives_the_same_set(tmp_path, street):
    source = many(tmp_path / "in", street, 20)
    (source / "bad.jpg").touch()
    program = (
        "import ray, sys; from cropper_core.cli import main;"
        "ray.init('local', num_cpus=2, include_dashboard=False, _node_ip_address='127.0.0.1');"
        "sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["buckets", source, "--out", tmp_path / "ray", "--ray", "local", *SMALL_OPTIONS]
    result = subprocess.run([sys.executable, "-c", program, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert "Pictures: 20" in result.stdout and "MapBatches(_Worker)" in result.stderr, result.stderr
    bucket_folder(source, tmp_path / "here", **SMALL)
    assert portable(tmp_path / "ray") == portable(tmp_path / "here")
