import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from pictures import ROOT, SAMPLES, box_iou, holds, mask_of
from PIL import ExifTags, Image, ImageCms, ImageSequence

from cropper_core import Box, crop


@pytest.fixture
def cropper(command):
    return partial(command, "crop")


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def first_box(line):
    best = json.loads(line)["crops"][0]
    return Box(best["x"], best["y"], best["width"], best["height"])


@pytest.mark.slow
def test_json_is_a_line_per_image_and_ratio_and_nothing_else(cropper, tmp_path):
    status, out, err = cropper(SAMPLES, "--ratio", "16:9", "--size", "100x200", "--top", 2, "--json")
    records = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [record["ratio"] for record in records] == ["16:9", "100x200"] * 3
    assert "3 done" in err and names(tmp_path) == []
    crops = crop(SAMPLES / "hiker.webp", "16:9", top=2)
    expected = [{**each.box._asdict(), "score": each.score, "doubt": each.doubt} for each in crops]
    assert records[0].pop("notes", []) == list(crops.notes)
    assert records[0] == {"image": str(SAMPLES / "hiker.webp"), "ratio": "16:9", "crops": expected}


def test_saved_pixels_are_the_box_and_sizes_are_exact(cropper, rider, tmp_path):
    rider.save("a.png")
    _, out, _ = cropper("a.png", "--ratio", "9:16", "--size", "16x9", "--json", "--out", "out")
    assert np.array_equal(Image.open("out/a_9x16.png"), rider.crop(first_box(out.splitlines()[0]).edges))
    assert Image.open("out/a_16x9.png").size == (16, 9)


def test_a_ratio_never_resizes(cropper, rider):
    rider.save("a.png")
    assert cropper("a.png", "--ratio", "128x64", "--tightness", -1)[0] == 0
    assert Image.open("cropped/a_128x64.png").size == (400, 200)
    assert [crop(rider, ratio, engine="fast")[0].output_size for ratio in ("128x64", (128, 64))] == [None, None]


def test_constraints_reach_the_crop(cropper, rider):
    rider.save("a.png")
    Image.fromarray(mask_of(rider.size, (20, 200, 50, 50))).save("keep.png")
    Image.fromarray(mask_of(rider.size, (300, 0, 100, 400))).save("avoid.png")
    options = ["--mask", "keep.png", "--avoid", "avoid.png", "--multiple-of", 16, "--min-size", 130, "--tightness", 1]
    box = first_box(cropper(".", *options, "--json")[1])
    assert holds(box, (20, 200, 50, 50)) and box[2:] == (144, 144) and box.edges[2] <= 300


@pytest.mark.slow
def test_a_folder_is_done_once_past_bad_files_and_nothing_is_overwritten(cropper, rider, street, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "sub/Été 1.JPG"):
        rider.save(f"in/{name}")
    (tmp_path / "in/empty.png").touch()
    (tmp_path / "in/short.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:5000])
    for _ in range(2):
        status, _, err = cropper("in", "in/a.png", "--out", "in/out")
        assert status == 1 and "empty.png" in err and "short.png: image file is truncated" in err
        assert names(tmp_path / "in/out") == ["a_crop.jpg", "a_crop.png", "sub/Été 1_crop.JPG"]
    first = (tmp_path / "in/out/a_crop.png").read_bytes()
    street.save("a.png")
    cropper("a.png", "--out", "in/out")
    assert (tmp_path / "in/out/a_crop.png").read_bytes() == first and (tmp_path / "in/out/a_crop (2).png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_turned_photo_is_saved_upright_with_its_profile_and_without_its_place(cropper, street, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "someone"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    upright = street.crop((50, 0, 350, 400))
    upright.transpose(Image.Transpose.ROTATE_90).save(f"a.{suffix}", exif=exif.tobytes(), icc_profile=profile)
    box = first_box(cropper(f"a.{suffix}", "--ratio", "3:2", "--json", "--out", "out")[1])
    saved = Image.open(f"out/a_3x2.{suffix}")
    assert box_iou(box, crop(upright, "3:2")[0].box) >= 0.9
    assert np.abs(np.array(saved, int) - np.array(upright.crop(box.edges))).mean() < 6
    assert saved.info["icc_profile"] == profile
    assert not {ExifTags.IFD.GPSInfo, ExifTags.Base.Orientation} & set(saved.getexif())
    assert saved.getexif()[ExifTags.Base.Artist] == exif[ExifTags.Base.Artist]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_animation_keeps_its_frames_and_timing(cropper, rider, street, suffix):
    rider.save(f"a.{suffix}", save_all=True, append_images=[street, rider], duration=[100, 200, 300], loop=0)
    assert cropper(f"a.{suffix}", "--size", "160x90")[0] == 0
    frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(f"cropped/a_160x90.{suffix}"))]
    assert [(frame.size, frame.info["duration"]) for frame in frames] == [((160, 90), time) for time in (100, 200, 300)]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_modes_survive(cropper, rider, mode):
    source = Image.fromarray(np.array(rider.convert("L"), np.uint16) * 257) if mode == "I;16" else rider.convert(mode)
    source.save("a.png")
    status, out, _ = cropper("a.png", "--ratio", "2:1", "--size", "90x160", "--json", "--out", "out")
    saved = Image.open("out/a_2x1.png")
    assert status == 0 and saved.mode == Image.open("a.png").mode and Image.open("out/a_90x160.png").size == (90, 160)
    assert np.array_equal(saved, source.crop(first_box(out.splitlines()[0]).edges))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.webp", "--ratio", "abc"], "'abc' is not a ratio"),
        (["a.webp", "--size", "16:9"], "'16:9' is not a size"),
        (["a.webp", "--min-size", "900"], "a.webp: No crop of this 400x400 image satisfies least size"),
        (["a.webp", "--mask", "none.png"], "none.png: No such file"),
        (["a.webp", "--out", "a.webp"], "Can't write"),
        (["b.webp"], "b.webp: No such file"),
        (["empty"], "no images in empty"),
    ],
)
def test_errors_name_their_cause(cropper, tmp_path, arguments, message):
    shutil.copy(SAMPLES / "rider.webp", "a.webp")
    (tmp_path / "empty").mkdir()
    status, out, err = cropper(*arguments)
    assert status == 1 and out == "" and message in err


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "cropper_core", "crop", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--ratio" in result.stdout and "torch" not in result.stderr and "numpy" not in result.stderr
