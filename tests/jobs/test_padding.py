"""A padded crop holds the source's own pixels, on a canvas that carries them on."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from cropper_core import save_crop
from cropper_core.errors import InputError
from cropper_core.geometry import Box
from cropper_core.imaging.file_formats.gain_maps import GainMap
from cropper_core.imaging.reading import encoded, plain
from cropper_core.jobs.cutting import apply_crop, cut_out, padding_mask, placement
from cropper_core.results import Crop

PADS = ("blur", "colour", "outpaint")
INNER = (10, 30, 90, 90)


def padded(pad="blur"):
    return Crop(Box(0, 0, 80, 60), 0.0, (80, 60), canvas=Box(-10, -30, 100, 120), pad=pad)


def noise(channels=3, size=(80, 60), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], channels), dtype=np.uint8)


def random_crop(random):
    size = random.integers(1, 90, 2)
    corner = random.integers(0, size)
    end = random.integers(corner, size) + 1
    before, after = random.integers(0, 40, (2, 2)) * random.integers(0, 2, (2, 2))
    corner, end = np.where(before, 0, corner), np.where(after, size, end)
    canvas = Box.from_edges([*(corner - before), *(end + after)])
    return Crop(Box.from_edges([*corner, *end]), 0.0, tuple(size.tolist()), canvas=canvas, pad=random.choice(PADS))


def test_any_canvas_holds_the_source_where_its_placement_and_mask_say():
    random = np.random.default_rng(1)
    for _ in range(100):
        crop = random_crop(random)
        image = noise(size=crop.source_size)
        output, mask = apply_crop(image, crop), padding_mask(crop)
        left, top, right, bottom = crop.box.edges
        assert output.shape[:2] == mask.shape == (crop.canvas.height, crop.canvas.width)
        assert placement(crop) == (left - crop.canvas.x, top - crop.canvas.y, *crop.box[2:])
        assert np.array_equal(output[~mask], image[top:bottom, left:right].reshape(-1, 3))


def test_any_output_size_is_met_with_no_sliver_where_the_canvas_is_within_the_picture():
    random = np.random.default_rng(2)
    for _ in range(200):
        crop = random_crop(random)
        size = tuple(np.rint(np.array(crop.canvas[2:]) * random.uniform(1, 3)).astype(int).tolist())
        crop = replace(crop, output_size=size)
        copy = np.ones(np.array(crop.source_size[::-1]) * random.integers(1, 4), np.float32)
        assert np.array_equal(apply_crop(copy, crop) == 0, padding_mask(crop))
        flush = np.equal(crop.canvas.edges, crop.box.edges)
        assert np.equal(placement(crop).edges, (0, 0, *size))[flush].all()


def test_a_resized_copy_gets_a_canvas_to_scale():
    image = noise(size=(160, 120))
    output = apply_crop(image, padded())
    assert output.shape == (240, 200, 3)
    assert np.array_equal(output[60:180, 20:180], image)


@pytest.mark.parametrize("pad", PADS)
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "CMYK", "LAB", "YCbCr", "I", "I;16", "F"])
def test_every_mode_keeps_its_pixels(mode, pad):
    if mode in ("I", "I;16", "F"):
        grey = noise()[..., 0]
        picture = Image.fromarray(grey / np.float32(255) if mode == "F" else grey * np.uint16(251)).convert(mode)
    else:
        picture = Image.fromarray(noise(4 if mode in ("RGBA", "LA") else 3)).convert(mode)
    output = apply_crop(picture, padded(pad))
    expected = plain(picture) if mode in ("P", "1") else picture
    assert (output.mode, output.size) == (expected.mode, (100, 120))
    assert output.crop(INNER).tobytes() == expected.tobytes()
    if pad == "outpaint" and mode not in ("I", "I;16", "F"):
        assert output.convert("RGB").getpixel((0, 0)) == pytest.approx((127, 127, 127), abs=9)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16, torch.float64])
def test_a_tensor_keeps_its_type_and_axes(dtype):
    image = torch.from_numpy(noise()).permute(2, 0, 1)[None]
    image = image if dtype == torch.uint8 else (image / 255).to(dtype)
    output = apply_crop(image, padded())
    assert (output.dtype, output.shape) == (dtype, (1, 3, 120, 100))
    assert torch.equal(output[..., 30:90, 10:90], image)


def test_outpaint_is_opaque_grey():
    assert apply_crop(np.zeros((60, 80, 4), np.float32), padded("outpaint"))[0, 0].tolist() == [0.5, 0.5, 0.5, 1]


@pytest.mark.parametrize("pad", PADS)
def test_masks_are_padded_with_zeros(pad):
    inside = ~padding_mask(padded())
    assert np.array_equal(apply_crop(np.ones((60, 80), bool), padded(pad)), inside)
    assert np.array_equal(cut_out(torch.ones(60, 80, 1), padded(pad), is_mask=True)[..., 0], inside)


@pytest.mark.parametrize("pad", ["blur", "colour"])
def test_a_gradient_has_no_seam_and_the_subject_no_ghost(pad):
    rows, columns = np.mgrid[:60, :80]
    image = np.dstack([170 + rows * 0.8 + columns * 0.3] * 3).round().astype(np.uint8)
    image[4:56, 20:60] = 0
    output = apply_crop(image, padded(pad))[..., 0].astype(int)
    output[34:86, 30:70] = -1000
    for axis in (0, 1):
        steps = np.abs(np.diff(output, axis=axis))
        assert steps[steps < 500].max() <= 2
    assert output[padding_mask(padded())].min() >= 168


def test_colour_passes_behind_a_subject_that_takes_most_of_an_edge():
    image = np.full((60, 80, 3), 250, np.uint8)
    image[30:, 14:66] = (200, 30, 30)
    assert np.abs(apply_crop(image, padded("colour"))[padding_mask(padded())].astype(int) - 250).max() <= 1


def test_blur_starts_from_the_edge_and_softens():
    image = np.repeat(np.repeat(noise(size=(8, 1)), 10, axis=1), 60, axis=0)
    above = apply_crop(image, padded())[:30, 10:90].astype(int)
    assert np.median(np.abs(above[-1] - image[0])) <= 2
    assert np.abs(np.diff(above[0], axis=0)).max() <= 4


@pytest.mark.parametrize("pad", ["blur", "colour"])
def test_a_cut_out_is_padded_clear(pad):
    image = np.zeros((60, 80, 4), np.uint8)
    image[20:, 10:70] = 255
    assert not apply_crop(image, padded(pad))[padding_mask(padded())].any()


def test_an_unknown_pad_is_refused():
    with pytest.raises(InputError, match="no pad 'mirror'"):
        apply_crop(noise(), padded("mirror"))


def test_a_saved_palette_picture_keeps_its_colours(tmp_path):
    picture = Image.fromarray(noise()).quantize(200)
    picture.save(tmp_path / "in.png")
    with Image.open(save_crop(tmp_path / "in.png", padded(), tmp_path / "out.png")) as saved:
        assert saved.convert("RGB").crop(INNER).tobytes() == picture.convert("RGB").tobytes()


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_each_frame_of_an_animation_is_padded(tmp_path, suffix):
    colours = [(255, 0, 0), (0, 0, 255)]
    first, second = (Image.new("RGB", (80, 60), colour) for colour in colours)
    first.save(tmp_path / f"in{suffix}", save_all=True, append_images=[second], duration=80, lossless=True)
    with Image.open(save_crop(tmp_path / f"in{suffix}", padded(), tmp_path / f"out{suffix}")) as saved:
        assert saved.size == (100, 120)
        assert [frame.convert("RGB").getpixel((0, 0)) for frame in ImageSequence.Iterator(saved)] == colours


def test_deep_colour_is_saved_at_its_depth(tmp_path):
    pyvips = pytest.importorskip("pyvips")
    deep = noise() * np.uint16(251)
    pyvips.Image.new_from_array(deep, interpretation="rgb16").pngsave(str(tmp_path / "in.png"))
    saved = pyvips.Image.new_from_file(str(save_crop(tmp_path / "in.png", padded(), tmp_path / "out.png"))).numpy()
    assert saved.shape == (120, 100, 3)
    assert np.array_equal(saved[30:90, 10:90], deep)


@pytest.mark.parametrize("pad", PADS)
def test_a_gain_map_stays_in_line_with_its_picture(tmp_path, pad):
    gains = Image.new("L", (40, 30))
    gains.paste(255, (10, 10, 20, 20))
    picture = Image.fromarray(noise())
    photo = GainMap(gains, b"<x>HDRGainMap</x>", b"", b"").joined(
        lambda extra: encoded(picture, "JPEG", extra=extra), []
    )
    (tmp_path / "in.jpg").write_bytes(photo)
    saved = GainMap.of(save_crop(tmp_path / "in.jpg", padded(pad), tmp_path / "out.jpg")).picture
    assert saved.size == (50, 60)
    assert saved.point(lambda gain: 255 * (gain > 170)).getbbox() == (15, 25, 25, 35)
