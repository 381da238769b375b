"""Saving in a chosen format and quality."""

import numpy as np
import pytest
from PIL import ExifTags, Image, JpegImagePlugin

from cropper_core import Box, Crop, InputError, save_crop

CUT = Crop(Box(40, 60, 200, 100), 0.0, (400, 400))


def error_of(saved, source):
    return np.abs(np.array(Image.open(saved).convert("RGB"), int) - np.array(source.crop(CUT.box.edges))).mean()


@pytest.mark.parametrize(
    ("file_type", "name", "kind"), [("JPEG", "b.jpg", "JPEG"), ("webp", "b.webp", "WEBP"), (".tiff", "b.tif", "TIFF")]
)
def test_a_type_sets_the_format_and_the_extension_and_keeps_the_credit(tmp_path, street, file_type, name, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "someone"
    street.save(tmp_path / "a.png", exif=exif)
    saved = save_crop(tmp_path / "a.png", CUT, tmp_path / "b.png", file_type=file_type)
    assert (saved.name, Image.open(saved).format) == (name, kind) and error_of(saved, street) < 2
    assert Image.open(saved).getexif()[ExifTags.Base.Artist] == "someone"


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif"])
def test_a_lower_quality_is_smaller_and_coarser(tmp_path, street, suffix):
    if f".{suffix}" not in Image.registered_extensions():
        pytest.skip("this Pillow has no AVIF")
    street.save(source := tmp_path / "a.png")
    low, high, usual = (save_crop(source, CUT, source, file_type=suffix, quality=each) for each in (30, 70, None))
    assert low.stat().st_size < high.stat().st_size < usual.stat().st_size
    assert error_of(low, street) > error_of(high, street) > error_of(usual, street)


@pytest.mark.parametrize(("quality", "sampling"), [(89, 2), (90, 0)])
def test_only_a_fine_jpeg_has_colour_at_full_size(tmp_path, street, quality, sampling):
    street.save(source := tmp_path / "a.jpg")
    assert JpegImagePlugin.get_sampling(Image.open(save_crop(source, CUT, source, quality=quality))) == sampling


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1"])
def test_an_opaque_picture_becomes_a_jpeg_whatever_its_mode(tmp_path, street, mode):
    street.convert(mode).save(source := tmp_path / "a.png")
    saved = save_crop(source, CUT, source, file_type="jpg")
    assert saved.suffix == ".jpg" and error_of(saved, street.convert(mode).convert("RGB")) < 3


def test_transparency_is_kept_or_refused(tmp_path, street):
    street.putalpha(255)
    street.putpixel((50, 70), (0, 0, 0, 254))
    street.save(source := tmp_path / "a.png")
    with pytest.raises(InputError, match="has transparency, which JPEG can't hold"):
        save_crop(source, CUT, source, file_type="jpg", eight_bit=True)
    assert Image.open(save_crop(source, CUT, source, file_type="webp", quality=50)).getpixel((10, 10))[3] == 254


def test_frames_are_kept_or_refused(tmp_path, street, rider):
    street.save(source := tmp_path / "a.png", save_all=True, append_images=[rider], duration=100)
    for file_type in ("jpg", "tif"):
        with pytest.raises(InputError, match="is an animation"):
            save_crop(source, CUT, source, file_type=file_type, eight_bit=True)
    assert Image.open(save_crop(source, CUT, source, file_type="webp", quality=50)).n_frames == 2


@pytest.mark.parametrize("file_type", ["jpg", "webp"])
def test_depth_is_given_up_only_when_asked(tmp_path, street, file_type):
    grey = street.convert("L")
    Image.fromarray(np.array(grey, np.uint16) * 257).save(source := tmp_path / "a.png")
    with pytest.raises(InputError, match=r"16 bits a channel.*--8-bit"):
        save_crop(source, CUT, source, file_type=file_type)
    assert error_of(save_crop(source, CUT, source, file_type=file_type, eight_bit=True), grey.convert("RGB")) < 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file_type": "gif"}, "Choose from: jpg"),
        ({"quality": 0}, "1 to 100"),
        ({"file_type": "png", "quality": 9}, "lossless"),
    ],
)
def test_bad_choices_are_refused(tmp_path, street, options, message):
    street.save(source := tmp_path / "a.png")
    with pytest.raises(InputError, match=message):
        save_crop(source, CUT, source, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        ["crop", "a.png", "--engine", "fast"],
        ["formats", "a.png", "--format", "200x200", "--engine", "fast"],
        ["paste", "a.png", "a.png", "--box", "0,0,200,200"],
    ],
)
def test_the_commands_take_both(command, tmp_path, street, arguments):
    street.save("a.png")
    saved = [command(*arguments, "--type", "jpg", "--quality", quality)[1].strip() for quality in (20, 80)]
    low, high = ((tmp_path / name).stat().st_size for name in saved)
    assert Image.open(saved[0]).format == "JPEG" and low < high
