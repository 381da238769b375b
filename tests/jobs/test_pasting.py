"""An edit goes back where it was cut from, and nothing else changes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from cropper_core.cli import main
from cropper_core.errors import InputError
from cropper_core.geometry import Box
from cropper_core.jobs.cutting import apply_crop, padding_mask
from cropper_core.jobs.pasting import paste_crop, paste_into
from cropper_core.results import Crop

BOX = Box(20, 10, 60, 40)
CROP = Crop(BOX, 0.0, (100, 80))
INSIDE = np.s_[10:50, 20:80]


def noise(channels=3, size=(100, 80), seed=0):
    return np.random.default_rng(seed).integers(0, 200, (size[1], size[0], channels), dtype=np.uint8)


def white(size=(60, 40), channels=3):
    return np.full((size[1], size[0], channels), 255, np.uint8)


def random_crop(random):
    size = random.integers(8, 90, 2)
    corner = random.integers(0, size - 4)
    end = random.integers(corner + 4, size) + 1
    before, after = random.integers(0, 40, (2, 2)) * (random.random((2, 2)) < 0.3)
    corner, end = np.where(before, 0, corner), np.where(after, size, end)
    canvas = Box.from_edges([*(corner - before), *(end + after)])
    crop = Crop(Box.from_edges([*corner, *end]), 0.0, tuple(size.tolist()), canvas=canvas, pad="blur")
    output_size = tuple(np.rint(np.array(canvas[2:]) * random.uniform(0.7, 3)).astype(int).tolist())
    return replace(crop, output_size=output_size) if random.random() < 0.5 else crop


@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray, lambda array: torch.from_numpy(array) / 255])
def test_any_unedited_crop_gives_the_source_and_any_edit_stays_in_its_box(kind):
    random = np.random.default_rng(3)
    for _ in range(60):
        crop, scale = random_crop(random), int(random.integers(1, 3))
        image = kind(noise(int(random.integers(3, 5)), np.array(crop.source_size) * scale))
        cut = apply_crop(image, crop)
        assert np.array_equal(paste_crop(image, crop, cut), image)
        edit = white(np.array(np.shape(cut)[1::-1]) * random.integers(1, 4))
        changed = (np.asarray(paste_crop(image, crop, edit, feather=0)) != np.asarray(image)).any(axis=2)
        left, top, right, bottom = np.array(crop.box.edges) * scale
        inside = changed[top:bottom, left:right]
        assert changed.sum() == inside.sum()
        assert inside.all() or (crop.output_size and inside.mean() > 0.7)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "CMYK", "LAB", "I", "I;16", "F"])
def test_every_mode_takes_its_own_crop_and_an_edit_in_rgb(mode):
    if mode in ("I", "I;16", "F"):
        grey = noise()[..., 0]
        picture = Image.fromarray(grey / np.float32(255) if mode == "F" else grey * np.uint16(251)).convert(mode)
    else:
        picture = Image.fromarray(noise(4 if mode in ("RGBA", "LA") else 3)).convert(mode)
    before = picture.tobytes()
    for crop in (CROP, replace(CROP, output_size=(90, 60))):
        assert paste_crop(picture, crop, apply_crop(picture, crop)).tobytes() == before
    result = paste_crop(picture, BOX, white((120, 80)))
    assert picture.tobytes() == before
    assert result.mode == {"P": "RGB", "1": "L"}.get(mode, mode)
    lightest = {"I": 65535, "I;16": 65535, "CMYK": 0, "F": 1}.get(mode, 255)
    assert result.split()[0].getpixel((50, 30)) == pytest.approx(lightest, abs=1e-4)
    expected = picture.convert(result.mode)
    result.paste(expected.crop(BOX.edges), BOX[:2])
    assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "image",
    [
        noise() * np.uint16(251),
        noise() / 255,
        noise()[..., 0] > 100,
        noise().astype(np.int64),
        (torch.from_numpy(noise()) / 255).half().permute(2, 0, 1),
        torch.from_numpy(noise())[None] / 190,
    ],
)
def test_arrays_and_tensors_keep_their_type_and_are_not_changed(image):
    before = np.array(image.tolist())
    assert np.array_equal(paste_crop(image, BOX, apply_crop(image, CROP)), before)
    result = paste_crop(image, BOX, Image.fromarray(white()))
    assert (type(result), result.dtype, result.shape) == (type(image), image.dtype, image.shape)
    assert not np.array_equal(result, before)
    assert np.array_equal(image, before)


def test_the_feather_lies_inside_the_box_but_not_along_the_pictures_edges():
    row = paste_into(torch.zeros(80, 100, 3), Box(0, 0, 60, 40), torch.ones(40, 60, 3), 0.25)[0, :, 0]
    assert (row[:50] == 1).all()
    assert (row[49:61].diff() < 0).all()
    assert row[59] < 0.02
    assert not row[60:].any()


def test_only_the_sources_part_of_a_padded_crop_goes_back():
    crop = Crop(Box(20, 0, 60, 80), 0.0, (100, 80), canvas=Box(20, -30, 60, 120), pad="outpaint")
    edit = np.dstack([~padding_mask(crop)] * 3).repeat(2, axis=0).repeat(2, axis=1)
    assert (paste_crop(noise(), crop, edit, feather=0)[:, 20:80] == 255).all()


def test_an_edit_without_alpha_keeps_the_images():
    image = noise(4)
    result = paste_crop(image, BOX, white(), feather=0)
    assert np.array_equal(result[..., 3], image[..., 3])
    assert (result[INSIDE][..., :3] == 255).all()


def test_an_edits_alpha_shows_an_opaque_image_through_and_replaces_a_cut_outs():
    edit = white(channels=4)
    edit[:, :30, 3] = 0
    result = paste_crop(noise(), BOX, edit, feather=0)
    assert np.array_equal(result[:, :50], noise()[:, :50])
    assert (result[10:50, 50:80] == 255).all()
    assert np.array_equal(paste_crop(noise(4), BOX, edit, feather=0)[INSIDE][..., 3], edit[..., 3])


@pytest.mark.parametrize("step", [8, 64])
@pytest.mark.parametrize("trimmed", [True, False])
def test_sides_that_a_vae_rounded_stay_in_line(step, trimmed):
    picture = Image.fromarray(noise(size=(60, 50))).resize((300, 250), Image.Resampling.BICUBIC)
    box = Box(30, 20, 183, 150)
    cut = picture.crop(box.edges)
    width, height = box.width // step * step, box.height // step * step
    middle = Box((box.width - width) // 2, (box.height - height) // 2, width, height)
    edit = np.asarray(cut.crop(middle.edges) if trimmed else cut.resize((width, height))) + np.uint8(10)
    change = np.asarray(paste_crop(picture, box, edit, feather=0)).astype(int) - np.asarray(picture)
    assert np.abs(change[50:140, 70:170] - 10).mean() < 2


@pytest.mark.parametrize("size", [(576, 384), (512, 320), (64, 64)])
def test_a_scaled_and_rounded_edit_is_taken(size):
    assert (paste_crop(noise(), BOX, white(size), feather=0)[INSIDE] == 255).all()


@pytest.mark.parametrize(
    ("crop", "size", "feather", "message"),
    [
        (BOX, (512, 512), 0, "another shape"),
        (BOX, (40, 60), 0, "another shape"),
        (Box(50, 10, 60, 40), (60, 40), 0, "doesn't lie within"),
        ([CROP], (60, 40), 0, "one Crop"),
        (replace(CROP, source_size=(100, 200)), (60, 40), 0, "100x200"),
        (BOX, (60, 40), 8, "feather must be"),
    ],
)
def test_bad_input_is_refused(crop, size, feather, message):
    with pytest.raises(InputError, match=message):
        paste_crop(noise(), crop, white(size), feather=feather)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("photos/a.png", noise())
    save("edit.png", white())


def save(name, array):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(name)


def read(name):
    with Image.open(name) as picture:
        return np.array(picture.convert("RGB"))


def record(image, *crops):
    return json.dumps({"image": image, "crops": [box._asdict() | more for box, more in crops]}) + "\n"


@pytest.mark.usefixtures("folder")
class TestCommand:
    def test_a_box_is_pasted_and_no_file_is_replaced(self):
        for feather in ("0.2", "0"):
            assert main(["paste", "photos/a.png", "edit.png", "--box", "20,10,60,40", "--feather", feather]) == 0
        assert np.array_equal(read("pasted/a_pasted.png"), paste_crop(noise(), BOX, white(), feather=0.2))
        assert len(list(Path("pasted").iterdir())) == 2

    def test_a_run_is_matched_by_name(self, capsys):
        save("photos/sub/a.png", noise(seed=1))
        save("edits/a_1.tif", white((20, 20)))
        save("edits/a_2.png", white((40, 40)))
        save("edits/sub/a_1.png", white((100, 100)))
        corner, other = Box(0, 0, 10, 10), Box(50, 50, 20, 20)
        crops = (corner, {"file": "cut/a_1.png"}), (other, {"file": "cut/a_2.png"}), (BOX, {"file": "cut/a_3.png"})
        whole = Box(0, 0, 100, 80), {"file": "cut/sub/a_1.png", "canvas": Box(0, -10, 100, 100)._asdict()}
        Path("run.jsonl").write_text(record("photos/a.png", *crops) + record("photos/sub/a.png", whole), "utf-16")
        assert main(["paste", "photos", "edits", "--crops", "run.jsonl", "--feather", "0"]) == 0
        expected = noise()
        expected[:10, :10] = expected[50:70, 50:70] = 255
        assert np.array_equal(read("pasted/a_pasted.png"), expected)
        assert (read("pasted/sub/a_pasted.png") == 255).all()
        assert "a_3.png" in capsys.readouterr().err

    def test_an_enlarged_copy_takes_the_originals_crop(self):
        save("large.png", noise(size=(200, 160)))
        Path("run.jsonl").write_text(record("photos/a.png", (BOX, {})))
        assert main(["paste", "large.png", "edit.png", "--crops", "run.jsonl", "--feather", "0"]) == 0
        assert (read("pasted/large_pasted.png")[20:100, 40:160] == 255).all()

    def test_a_palette_picture_keeps_its_other_pixels(self):
        Image.fromarray(noise()).quantize(256).save("flat.png")
        assert main(["paste", "flat.png", "edit.png", "--box", "20,10,60,40", "--feather", "0.3"]) == 0
        assert np.array_equal(read("pasted/flat_pasted.png")[50:], read("flat.png")[50:])

    def test_an_animation_is_pasted_frame_by_frame(self):
        for name, size, colours in (("in.gif", (100, 80), ("red", "blue")), ("edit.gif", (60, 40), ("white", "black"))):
            first, second = (Image.new("RGB", size, colour) for colour in colours)
            first.save(name, save_all=True, append_images=[second], duration=80)
        assert main(["paste", "in.gif", "edit.gif", "--box", "20,10,60,40"]) == 0
        with Image.open("pasted/in_pasted.gif") as saved:
            assert [frame.convert("L").getpixel((50, 30)) for frame in ImageSequence.Iterator(saved)] == [255, 0]

    def test_deep_colour_keeps_its_depth(self):
        pyvips = pytest.importorskip("pyvips")
        deep, edit = noise() * np.uint16(251), noise(size=(60, 40), seed=1) * np.uint16(253)
        for name, pixels in (("deep.png", deep), ("deep_edit.png", edit)):
            pyvips.Image.new_from_array(pixels, interpretation="rgb16").pngsave(name)
        assert main(["paste", "deep.png", "deep_edit.png", "--box", "20,10,60,40", "--feather", "0"]) == 0
        deep[INSIDE] = edit
        assert np.array_equal(pyvips.Image.new_from_file("pasted/deep_pasted.png").numpy(), deep)

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ("photos/a.png edit.png --box 1,2,3", "four whole numbers"),
            ("photos/a.png edit.png --box 0,0,20,70", "Can't paste edit.png"),
            ("photos edit.png --box 20,10,60,40", "is a folder"),
            ("photos edits --crops run.jsonl", "There is no edits"),
            ("photos photos --crops run.jsonl", "named like a crop"),
            ("photos photos --crops broken.jsonl", "Line 1"),
        ],
    )
    def test_bad_input_saves_nothing(self, arguments, message, capsys):
        Path("run.jsonl").write_text(record("photos/a.png", (BOX, {"file": "cut/a_1.png"})))
        Path("broken.jsonl").write_text("cut/a_1.png")
        assert main(["paste", *arguments.split()]) == 1
        assert message in capsys.readouterr().err
        assert not Path("pasted").exists()
