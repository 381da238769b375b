"""Palettes, animations and pages."""

import numpy as np
import pytest
import pyvips
from file_formats import distance, need
from pictures import box_iou, contents
from PIL import Image, ImageDraw, ImageEnhance, ImageSequence, TiffImagePlugin

from cropper_core import Box, Crop, InputError, bucket_folder, crop, save_crop

pytestmark = pytest.mark.slow

BOX = Box(20, 10, 360, 360)
CUT = Crop(BOX, 0.0, (400, 400))
RESIZED = Crop(BOX, 0.0, (400, 400), (300, 300))


def shown(path):
    """Every frame as libvips decodes it, which shares no code with Pillow. Clear pixels are black."""
    image = pyvips.Image.new_from_buffer(path.read_bytes(), "", **({"n": -1} if path.suffix == ".gif" else {}))
    pixels = (image if image.hasalpha() else image.addalpha()).numpy()
    return (pixels * (pixels[..., 3:] > 0)).reshape(image.get_n_pages(), -1, image.width, 4)


def inside(frames):
    left, top, right, bottom = BOX.edges
    return frames[:, top:bottom, left:right]


def with_a_ball(picture, place):
    frame = picture.copy()
    ImageDraw.Draw(frame).ellipse((place, 100, place + 30, 130), fill=1)
    return frame


@pytest.mark.parametrize("suffix", ["gif", "png"])
@pytest.mark.parametrize("colours", [2, 63, 255])
def test_a_sticker_keeps_its_colours_and_its_transparency(command, tmp_path, street, suffix, colours):
    sticker = street.quantize(colours)
    sticker.putpalette([*sticker.getpalette()[: 3 * colours], 0, 255, 0])
    sticker.paste(colours, (0, 0, 400, 40))
    sticker.save(source := tmp_path / f"a.{suffix}", transparency=colours)
    assert command("crop", source, "--engine", "fast", "--min-size", 400)[0] == 0
    assert np.array_equal(shown(tmp_path / f"cropped/a_crop.{suffix}"), shown(source))
    resized = Image.open(save_crop(source, RESIZED, source))
    alpha = np.array(resized.convert("RGBA"))[..., 3]
    assert resized.mode == "P" and not alpha[:20].any() and (alpha[30:] == 255).all()


@pytest.mark.parametrize("suffix", ["gif", "png"])
@pytest.mark.parametrize("wanted", [CUT, RESIZED])
def test_an_animation_with_a_still_background_stays_small(tmp_path, street, suffix, wanted):
    first, *rest = (with_a_ball(street.quantize(200), 40 + 10 * step) for step in range(20))
    first.save(source := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=50, loop=3)
    saved = save_crop(source, wanted, source)
    assert saved.stat().st_size < 1.2 * source.stat().st_size and Image.open(saved).info["loop"] == 3
    for made, given in zip(ImageSequence.Iterator(Image.open(saved)), [first, *rest], strict=True):
        whole = given.convert("RGB").crop(BOX.edges).resize(made.size, Image.Resampling.LANCZOS)
        assert distance(made.convert("RGB"), whole) <= (4 if wanted.output_size else 0) and made.info["duration"] == 50


@pytest.mark.parametrize("wanted", [CUT, RESIZED])
@pytest.mark.parametrize("colours", [16, 256])
def test_a_palette_png_stays_small(tmp_path, street, wanted, colours):
    street.quantize(colours).save(source := tmp_path / "a.png", optimize=True)
    assert save_crop(source, wanted, source).stat().st_size < 1.5 * source.stat().st_size


@pytest.mark.parametrize("clear", [False, True])
def test_a_gif_with_a_palette_for_each_frame_is_exact(tmp_path, street, rider, clear):
    frames = np.array([street.convert("RGBA")] * 4)
    for step, frame in enumerate(frames):
        frame[50 * step : 50 * step + 60] = np.array(rider.convert("RGBA"))[50 * step : 50 * step + 60]
        frame[:, : (25, 90, 30, 60)[step] * clear] = 0
    strip = pyvips.Image.new_from_array(np.concatenate(frames), interpretation="srgb")
    strip.gifsave(source := tmp_path / "a.gif", page_height=400, interpalette_maxerror=0, interframe_maxerror=8)
    saved = save_crop(source, CUT, source)
    assert np.array_equal(shown(saved), inside(shown(source)))
    assert saved.stat().st_size < 1.2 * source.stat().st_size


def test_frames_that_come_out_alike_are_one_longer_frame(tmp_path, street):
    first, *rest = (with_a_ball(street.quantize(64), place) for place in (200, 382, 384, 386))
    first.save(source := tmp_path / "a.gif", save_all=True, append_images=rest, duration=50)
    frames = ImageSequence.Iterator(Image.open(save_crop(source, CUT, source)))
    assert [frame.info["duration"] for frame in frames] == [50, 150]


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
@pytest.mark.parametrize("levels", [(0, 0.5, 1, 0.98), (0, 0.01, 0.02, 0.03, 0.04, 1, 0)])
def test_a_fade_is_cropped_by_what_it_shows(tmp_path, street, suffix, levels):
    need(suffix)
    (folder := tmp_path / "in").mkdir()
    first, *rest = (ImageEnhance.Brightness(street).enhance(level) for level in levels)
    first.save(source := folder / f"a.{suffix}", save_all=True, append_images=rest, duration=200, quality=95)
    [best], [wanted], [of_black] = (crop(each, "16:9", engine="fast") for each in (source, street, first))
    assert box_iou(best.box, wanted.box) > 0.9 > box_iou(of_black.box, wanted.box)
    assert best.score == pytest.approx(wanted.score, abs=abs(wanted.score - of_black.score) / 2)


def test_a_training_set_sees_an_animation_as_the_command_does(tmp_path, street):
    (folder := tmp_path / "in").mkdir()
    wide = street.resize((900, 100))
    wide.save(folder / "still.png")
    Image.new("RGB", wide.size).save(folder / "moving.png", save_all=True, append_images=[wide], duration=200)
    moving, still = bucket_folder(folder, tmp_path / "out", engine="fast").records
    assert (moving.box, moving.doubt) == (still.box, still.doubt)


@pytest.mark.parametrize("suffix", ["tif", "heic"])
def test_pages_are_refused_and_not_lost(command, tmp_path, street, rider, suffix):
    need(suffix)
    street.save(source := tmp_path / f"a.{suffix}", save_all=True, append_images=[rider])
    for arguments in (["crop", "--engine", "fast"], ["enhance", "--steps", "none"]):
        status, _, err = command(*arguments, source)
        assert status == 1 and "has 2 pages" in err and list(contents(tmp_path)) == [source.name]
    with pytest.raises(InputError, match="Save each as a file of its own"):
        save_crop(source, CUT, source)


def test_a_tiffs_preview_is_no_page(tmp_path, street):
    with TiffImagePlugin.AppendingTiffWriter(source := tmp_path / "a.tif", new=True) as file:
        for picture, role in ((street, 0), (street.reduce(4), 1)):
            picture.save(file, "TIFF", tiffinfo={254: role})
            file.newFrame()
    assert np.array_equal(Image.open(save_crop(source, CUT, source)), street.crop(BOX.edges))
