import numpy as np
import pytest
import torch
from PIL import Image

from cropper_core import Box, Crop, InputError, apply_crop
from cropper_core.imaging.previews import preview_pixels

NOISE = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)


def a_crop(output_size=None, box=(10, 20, 32, 18)):
    return Crop(Box(*box), 0.0, (80, 60), output_size)


@pytest.mark.parametrize(
    "convert",
    [
        lambda array: array,
        lambda array: array[..., 0] > 127,
        lambda array: array.astype(np.uint16) * 251,
        lambda array: array.astype(np.int64),
        lambda array: torch.tensor(array)[None] / 100,
        lambda array: torch.tensor(array).permute(2, 0, 1),
        lambda array: torch.tensor(array)[None, ..., 0].half(),
        lambda array: Image.fromarray(array).convert("CMYK"),
    ],
)
def test_pixels_come_out_untouched_in_the_form_they_came_in(convert):
    cut, expected = apply_crop(convert(NOISE), a_crop()), convert(NOISE[20:38, 10:42])
    assert type(cut) is type(expected) and np.asarray(cut).dtype == np.asarray(expected).dtype
    assert np.array_equal(cut, expected)


def test_a_crop_applies_to_an_upscaled_copy():
    large = NOISE.repeat(3, axis=0).repeat(3, axis=1)
    assert np.array_equal(apply_crop(large, a_crop())[::3, ::3], NOISE[20:38, 10:42])


def test_shrinking_does_not_alias():
    stripes = np.tile([0.0, 1.0], (600, 400))
    assert apply_crop(stripes, a_crop((48, 27))) == pytest.approx(0.5, abs=0.05)


def test_clear_pixels_do_not_bleed_when_resizing():
    pixels = np.zeros((60, 80, 4))
    pixels[:, :25], pixels[:, 25:] = (1, 0, 0, 0), (0, 1, 0, 1)
    cut = apply_crop(pixels, a_crop((64, 36)))
    assert cut[cut[..., 3] > 0.01][:, 0].max() == 0


def test_a_near_shape_is_trimmed_and_a_far_one_refused():
    edged = np.zeros((600, 800))
    edged[:, :8] = 1
    assert apply_crop(edged, a_crop((130, 100), (0, 0, 80, 60))).max() == 0
    with pytest.raises(InputError, match=r"32x18.*64x64 would distort"):
        apply_crop(NOISE, a_crop((64, 64)))


def test_a_copy_with_rounded_sides_is_resized_from_the_same_region():
    ramp = np.tile(np.linspace(0, 1, 800), (600, 1))
    assert apply_crop(ramp[:576], a_crop((64, 36))) == pytest.approx(apply_crop(ramp, a_crop((64, 36))), abs=0.01)


@pytest.mark.parametrize("kind", [np.array, torch.tensor, Image.fromarray])
@pytest.mark.parametrize("output_size", [None, (64, 36)])
def test_a_picture_of_another_shape_is_refused(kind, output_size):
    with pytest.raises(InputError, match=r"of a 80x60 image, and this one is 60x60\. Give"):
        apply_crop(kind(NOISE[:, :60].copy()), a_crop(output_size))


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_changing_a_crop_leaves_its_source_alone(kind):
    source = kind(np.zeros((20, 30, 3), np.uint8))
    apply_crop(source, Crop(Box(0, 5, 30, 10), 0.0, (30, 20)))[:] = 9
    assert not source.any()


def test_a_preview_dims_what_the_best_crop_leaves_out_and_keeps_the_source():
    source = torch.full((100, 200, 3), 0.8)
    preview = preview_pixels(source, [Box(20, 10, 80, 80), Box(199, 99, 1, 1)])
    assert preview[50, 60].tolist() == pytest.approx([0.8] * 3) and preview[50, 150].max() < 0.4
    assert preview[50, 20].tolist() == pytest.approx([1, 0.83, 0]) and (source == 0.8).all()
