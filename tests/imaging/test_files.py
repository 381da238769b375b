"""Pictures as people really save them, through the command and Python."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
import pyvips
import torch
from file_formats import MISSING, distance, need
from pictures import SAMPLES, box_iou, contents, holds, mask_of
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence
from PIL.TiffImagePlugin import IFDRational

from cropper_core import Box, InputError, apply_crop, crop, enhance, save_crop

pytestmark = pytest.mark.slow

UNDOING = [None, None, *(Image.Transpose[name] for name in ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM"))]
UNDOING += [Image.Transpose[name] for name in ("TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270")]


@pytest.fixture
def cropped(command):
    """Crops a file at 16:9, and gives the box and the saved file's path."""

    def run(name, *options):
        status, out, err = command("crop", name, "--ratio", "16:9", "--json", "--out", "out", *options)
        assert status == 0, err
        best = json.loads(out)["crops"][0]
        return Box(*(best[key] for key in Box._fields)), "out/" + name.replace(".", "_16x9.")

    return run


def in_profile(picture, name):
    """The same colours in one of libvips's profiles."""
    converted = pyvips.Image.new_from_array(picture, interpretation="srgb").icc_transform(name, input_profile="srgb")
    mode = "CMYK" if name == "cmyk" else "RGB"
    return Image.frombytes(mode, picture.size, bytes(converted.write_to_memory())), converted.get("icc-profile-data")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "scale"), [("jpg", 1), ("jpg", 4), ("png", 1), ("tif", 1)])
def test_every_orientation_gives_the_upright_crop_and_its_mask_lines_up(cropped, street, orientation, suffix, scale):
    upright, exif = street.crop((50, 0, 350, 400)).resize((300 * scale, 400 * scale)), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = upright.transpose(UNDOING[orientation]) if orientation > 1 else upright
    stored.save(f"a.{suffix}", exif=exif.tobytes(), **({"quality": 95} if suffix == "jpg" else {}))
    box, saved = cropped(f"a.{suffix}", "--engine", "fast")
    assert box_iou(box, crop(upright, "16:9", engine="fast")[0].box) >= 0.9
    assert distance(ImageOps.exif_transpose(Image.open(saved)), upright.crop(box.edges)) < 4
    subject = Box(*(scale * number for number in (10, 330, 40, 40)))
    assert holds(crop(f"a.{suffix}", "16:9", mask_of(upright.size, subject), engine="fast")[0].box, subject)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *((suffix, "RGB") for suffix in ("webp", "avif", "heic", "tif", "bmp")),
        *(("jpg", "CMYK"), ("tif", "CMYK"), ("jpg", "L"), ("png", "P"), ("gif", "P"), ("tif", "LAB")),
    ],
)
def test_formats_and_modes_give_the_plain_crop_and_keep_their_colours(cropped, street, suffix, mode):
    need(suffix)
    street.resize((900, 900)).convert(mode).save(f"a.{suffix}")
    source, (box, saved) = Image.open(f"a.{suffix}"), cropped(f"a.{suffix}")
    assert box_iou(box, crop(source.convert("RGB"), "16:9")[0].box) >= 0.9
    assert (Image.open(saved).mode, Image.open(saved).format) == (source.mode, source.format)
    assert distance(Image.open(saved).convert("RGB"), source.crop(box.edges).convert("RGB")) < 3


@pytest.mark.parametrize(
    ("name", "suffix"), [("cmyk", "jpg"), ("cmyk", "tif"), *(("p3", x) for x in ("png", "avif", "heic"))]
)
def test_a_profile_is_honoured_and_kept(cropped, rider, name, suffix):
    need(suffix)
    converted, profile = in_profile(rider, name)
    converted.save(f"a.{suffix}", icc_profile=profile)
    box, saved = cropped(f"a.{suffix}")
    assert box_iou(box, crop(rider, "16:9")[0].box) >= 0.9 and Image.open(saved).info["icc_profile"] == profile
    if name == "cmyk":
        assert (
            distance(enhance(f"a.{suffix}", steps="none").image, rider)
            < distance(converted.convert("RGB"), rider) / 1.5
        )


@pytest.mark.parametrize(("suffix", "bands"), [("png", 3), ("png", 4), ("png", 2), ("png", 1), ("tif", 3), ("tif", 4)])
def test_sixteen_bits_are_kept(cropped, command, street, suffix, bands):
    plain = street.convert({1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[bands])
    deep = np.atleast_3d(np.array(plain, np.uint16)) * 256 + np.random.default_rng(0).integers(
        256, size=(400, 400, 1), dtype=np.uint16
    )
    image = pyvips.Image.new_from_array(np.rot90(deep).copy(), interpretation="rgb16" if bands > 2 else "grey16").copy()
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() if bands > 2 else None
    if profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    image.set_type(pyvips.GValue.gint_type, "orientation", 6)
    image.write_to_file(f"a.{suffix}")
    box, saved = cropped(f"a.{suffix}")
    assert box_iou(box, crop(plain, "16:9")[0].box) >= 0.9 and Image.open(saved).info.get("icc_profile") == profile
    left, top, right, bottom = box.edges
    with open(saved, "rb") as file:
        assert np.array_equal(
            np.atleast_3d(pyvips.Image.new_from_buffer(file.read(), "").numpy()), deep[top:bottom, left:right]
        )


@pytest.mark.parametrize("scale", [1, 257, 2**23])
def test_integer_tiffs_of_any_range_look_alike(street, scale):
    grey = street.convert("L")
    wide = Image.fromarray(np.array(grey, np.int32) * scale)
    assert box_iou(crop(wide, "16:9", engine="fast")[0].box, crop(grey, "16:9", engine="fast")[0].box) >= 0.9


@pytest.mark.parametrize(("suffix", "side"), [("png", 400), ("png", 1300), ("webp", 400), ("tif", 400), ("avif", 400)])
def test_junk_under_clear_pixels_is_ignored_and_alpha_is_unchanged(cropped, street, rider, suffix, side):
    need(suffix)
    alpha = Image.linear_gradient("L").resize((side, side)).point(lambda level: max(0, min(255, 4 * level - 500)))
    clean = rider.resize((side, side))
    junk = Image.composite(clean, street.resize((side, side)), alpha.point(lambda level: 255 * (level > 0)))
    clean.putalpha(alpha)
    junk.putalpha(alpha)
    junk.save(f"a.{suffix}", **{"webp": {"exact": True}, "avif": {"quality": 100}}.get(suffix, {}))
    box, saved = cropped(f"a.{suffix}")
    assert box_iou(box, crop(clean, "16:9")[0].box) >= 0.9
    assert np.array_equal(Image.open(saved).getchannel("A"), alpha.crop(box.edges))
    assert crop(clean.convert("LA").convert("La"), engine="fast")


def test_a_lossless_webp_stays_lossless(cropped, street):
    street.save("a.webp", lossless=True)
    box, saved = cropped("a.webp")
    assert np.array_equal(Image.open(saved), street.crop(box.edges))


@pytest.mark.parametrize("clear", [False, True])
def test_a_gif_keeps_its_exact_colours(cropped, street, rider, clear):
    first, second = (picture.quantize(200) for picture in (street, rider))
    first.info = second.info = {}
    first.save(
        "a.gif",
        save_all=True,
        append_images=[second],
        duration=[40, 90],
        disposal=2,
        **({"transparency": 3} if clear else {}),
    )
    box, saved = cropped("a.gif")
    assert "loop" not in Image.open(saved).info and Image.open(saved).n_frames == 2
    for made, given in zip(*(ImageSequence.Iterator(Image.open(name)) for name in (saved, "a.gif")), strict=True):
        shown, wanted = (np.array(frame.convert("RGBA").convert("RGBa")) for frame in (made, given.crop(box.edges)))
        assert np.array_equal(shown, wanted) and made.info["duration"] == given.info["duration"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic"])
def test_the_place_and_the_thumbnail_are_not_saved(street, tmp_path, suffix):
    need(suffix)
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret place"
    street.save(source := tmp_path / f"a.{suffix}", exif=exif.tobytes() + b"secret thumbnail", xmp=b"<x>secret</x>")
    saved = save_crop(source, crop(source, engine="fast")[0], source)
    assert saved.name == f"a (2).{suffix}" and b"secret" in source.read_bytes() and b"secret" not in saved.read_bytes()


@pytest.mark.parametrize("engine", ["best", "fast", "fang"])
@pytest.mark.parametrize("size", [(1, 1), (1, 260), (260, 1), (20000, 200), (2, 3)])
def test_extreme_shapes_get_a_valid_crop(size, engine):
    for ratio in (None, "16:9", "9:16"):
        [best] = crop(Image.new("RGB", size, "teal"), ratio, engine=engine)
        assert best.box.area and holds((0, 0, *size), best.box) and np.isfinite(best.score)


@pytest.mark.parametrize("size", [(333, 517), (1001, 77), (63, 65)])
@pytest.mark.parametrize("wanted", [(1200, 630), (64, 192), (337, 41)])
def test_an_odd_size_comes_out_exact_with_no_dark_line(size, wanted):
    for white in (Image.new("RGB", size, "white"), torch.ones(1, *size[::-1], 4)):
        made = np.asarray(apply_crop(white, crop(white, size=wanted, engine="fast")[0])).squeeze()
        assert made.shape[:2] == wanted[::-1] and made.min() > 0.999 * made.max()


@pytest.mark.parametrize("name", ["street", "rider", "hiker"])
def test_512_and_4096_pixels_give_the_same_crop(name, tmp_path):
    picture = Image.open(SAMPLES / f"{name}.webp").convert("RGB")
    picture.resize((4096, 4096)).save(tmp_path / "a.jpg", quality=92)
    for ratio in (None, "9:16"):
        small, large = (crop(each, ratio)[0].box for each in (picture.resize((512, 512)), tmp_path / "a.jpg"))
        assert box_iou(small, large.rescaled((4096, 4096), (512, 512))) >= 0.9


def claiming(width, height):
    """A PNG whose header gives a size that it has no pixels for."""
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + file.getvalue()[24:29]
    return file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]


@pytest.mark.parametrize("pillow_limit", [Image.MAX_IMAGE_PIXELS, None])
def test_input_past_a_limit_is_refused_before_it_is_decoded(command, tmp_path, monkeypatch, pillow_limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillow_limit)
    (tmp_path / "huge.png").write_bytes(claiming(60000, 60000))
    first, *rest = (Image.new("L", (8, 8), 255 * (number % 2)) for number in range(5001))
    first.save("long.gif", save_all=True, append_images=rest)
    status, _, err = command("crop", ".", "--engine", "fast")
    assert (
        status == 1 and "huge.png: it is over the limit of 179 megapixels" in err and "long.gif has 5001 frames" in err
    )


def test_damaged_files_are_named_and_the_rest_is_done(command, street, tmp_path):
    suffixes = {"jpg", "png", "webp", "avif", "heic", "tif", "gif", "bmp"} - MISSING
    for suffix in suffixes:
        street.save(path := tmp_path / f"bad.{suffix}")
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    street.save("good.JPEG")
    status, _, err = command("crop", ".", "--engine", "fast")
    assert status == 1 and all(f"Can't read bad.{suffix}: " in err for suffix in suffixes)
    assert list(contents(tmp_path / "cropped")) == ["good_crop.JPEG"]


@pytest.mark.parametrize(
    ("values", "message"), [(torch.nan, "NaN"), (torch.inf, "NaN or infinite"), (-1, "from -1"), (255, "to 255")]
)
def test_numbers_on_another_scale_are_refused(values, message):
    pixels = torch.rand(300, 300, 3)
    pixels[:30, :30] = values
    with pytest.raises(InputError, match=message):
        crop(pixels, engine="fast")


@pytest.mark.parametrize("picture", ["dark", "a few stars", "whole numbers"])
def test_dark_pictures_from_0_to_255_are_refused_too(picture):
    pixels = {
        "dark": torch.rand(900, 900, 3) * 3,
        "a few stars": torch.zeros(900, 900, 3).index_put((torch.tensor(5), torch.tensor(5)), torch.tensor(255.0)),
        "whole numbers": np.full((900, 900, 3), 800, np.int32),
    }[picture]
    resizing = crop(torch.zeros(900, 900, 3), size=(300, 300), tightness=-1, engine="fast")[0]
    for work in (
        lambda: crop(pixels, engine="fast"),
        lambda: enhance(pixels, steps="+contrast"),
        lambda: apply_crop(pixels, resizing),
    ):
        with pytest.raises(InputError, match="give floats from 0 to 1"):
            work()


def test_an_upscalers_overshoot_is_not_refused():
    pixels = torch.rand(300, 300, 3) * 1.3 - 0.1
    pixels[0, :20] = 2
    assert crop(pixels, engine="fast")


@pytest.mark.parametrize("quirk", ["big-endian", "white is zero", "no resolution"])
def test_tiffs_as_scanners_write_them(command, street, quirk):
    grey = np.array(street.convert("L"), np.uint16) * 257
    tags = {"white is zero": {262: 0}, "no resolution": {282: IFDRational(0, 0), 283: IFDRational(0, 0), 296: 2}}
    stored = grey.astype(">u2") if quirk == "big-endian" else ~grey if quirk == "white is zero" else grey
    Image.fromarray(stored).save("a.tif", tiffinfo=tags.get(quirk, {}))
    assert command("crop", "a.tif", "--size", "200x200", "--tightness", -1, "--engine", "fast")[0] == 0
    assert distance(np.array(Image.open("cropped/a_200x200.tif")) / 257, street.convert("L").resize((200, 200))) < 2


def test_a_mistyped_tag_does_not_stop_a_photo_from_turning(street, tmp_path):
    tags = struct.pack("<HHHIIHHI4sI", 2, 274, 3, 1, 6, 282, 2, 3, b"72", 0)
    street.resize((400, 300)).save(path := tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert [crop(each, engine="fast")[0].source_size for each in (path, Image.open(path))] == [(300, 400)] * 2
