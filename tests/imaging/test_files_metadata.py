"""A saved crop shows in its source's colours, and keeps its depth and its credits."""

import io
import json
import struct
from xml.etree import ElementTree

import numpy as np
import pillow_heif
import pytest
import pyvips
from file_formats import distance, need
from PIL import ExifTags, Image, ImageCms, IptcImagePlugin

from cropper_core import Box, Crop, InputError, bucket_folder, save_crop
from cropper_core.imaging.file_formats import deep
from cropper_core.imaging.file_formats.containers import jpeg_segment, with_auxiliary, with_nclx, with_png_chunks
from cropper_core.imaging.file_formats.credits import xmp_of
from cropper_core.imaging.file_formats.gain_maps import APPLE_ROLE
from cropper_core.imaging.reading import encoded
from cropper_core.imaging.views import viewed

pytestmark = pytest.mark.slow

BOX = Box(40, 80, 320, 160)
CUT = Crop(BOX, 0.0, (400, 400))
LINEAR = (b"gAMA", struct.pack(">I", 100_000))
P3 = (b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000))
PQ = (b"cICP", bytes([9, 16, 0, 1]))
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:r="http://ns.adobe.com/xap/1.0/rights/"
 xmlns:ps="http://ns.adobe.com/photoshop/1.0/" r:WebStatement="the terms" ps:City="secret city">
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">© 写真家</rdf:li></rdf:Alt></dc:rights>
<dc:subject><rdf:Bag><rdf:li>secret keyword</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()
XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"


def tagged_png(path, picture, *chunks):
    path.write_bytes(with_png_chunks(encoded(picture, "PNG", icc_profile=None), chunks))
    return path


def on_screen(path):
    picture = Image.open(path)
    profile = ImageCms.ImageCmsProfile(io.BytesIO(picture.info["icc_profile"]))
    return ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")


def by_vips(path):
    return pyvips.Image.new_from_buffer(path.read_bytes(), "")


def xmp_texts(path):
    return {text for text in ElementTree.fromstring(xmp_of(Image.open(path))).itertext() if text.strip()}


def deep_pixels(picture):
    ramp = np.arange(400, dtype=np.uint16)[:, None, None] % 256
    return np.array(picture, np.uint16) * 256 + ramp


@pytest.mark.parametrize("chunks", [[LINEAR, P3], [PQ, (b"cLLI", bytes(range(8)))], [(b"sRGB", b"\1"), LINEAR]])
@pytest.mark.parametrize("arguments", [["crop", "--engine", "fast", "--size", "99x99"], ["enhance", "--steps", "none"]])
def test_a_pngs_colour_chunks_are_kept(command, tmp_path, street, chunks, arguments):
    tagged_png(tmp_path / "a.png", street, *chunks)
    assert command(arguments[0], "a.png", *arguments[1:], "--out", "out")[0] == 0
    [saved] = (tmp_path / "out").iterdir()
    assert all(saved.read_bytes().count(name + data) == 1 for name, data in chunks)
    assert "icc_profile" not in Image.open(saved).info


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_linear_light_is_seen_as_a_screen_shows_it_and_stays_so_in_other_formats(tmp_path, street, mode):
    shown = np.array(street.convert(mode)) / 255
    light = np.where(shown <= 0.04045, shown / 12.92, ((shown + 0.055) / 1.055) ** 2.4)
    source = tagged_png(tmp_path / "a.png", Image.fromarray((light * 255).round().astype(np.uint8)), LINEAR)
    wanted = street.convert(mode).convert("RGB")
    assert distance(viewed(source).pixels.numpy(), wanted) < 5
    assert distance(on_screen(save_crop(source, CUT, tmp_path / "b.tif")), wanted.crop(BOX.edges)) < 5
    assert distance(Image.open(save_crop(source, CUT, tmp_path / "b.bmp")), wanted.crop(BOX.edges)) < 5


def test_primaries_become_the_profile_that_libvips_has_for_them(tmp_path, rider):
    source = tagged_png(tmp_path / "a.png", rider, P3)
    wanted = pyvips.Image.new_from_array(rider, interpretation="srgb").icc_transform("srgb", input_profile="p3").numpy()
    assert distance(viewed(source).pixels.numpy(), wanted) < distance(rider, wanted) / 4


@pytest.mark.parametrize("chunk", [(b"gAMA", struct.pack(">I", 45455)), (b"gAMA", bytes(4)), (b"cHRM", bytes(32))])
def test_tags_that_mean_srgb_or_nothing_change_nothing(tmp_path, street, chunk):
    assert np.array_equal(viewed(tagged_png(tmp_path / "a.png", street, chunk)).pixels, street)


@pytest.mark.parametrize("suffix", ["avif", "heic"])
def test_nclx_is_kept_and_becomes_cicp(tmp_path, street, suffix):
    need(suffix)
    kind = {"avif": "AVIF", "heic": "HEIF"}[suffix]
    (source := tmp_path / f"a.{suffix}").write_bytes(with_nclx(encoded(street, kind, quality=95), 9, 16))
    saved = save_crop(source, CUT, source)
    assert b"nclx\0\x09\0\x10" in saved.read_bytes() and b"colrprof" not in saved.read_bytes()
    assert distance(Image.open(saved), street.crop(BOX.edges)) < 4
    assert b"".join(PQ) in save_crop(source, CUT, tmp_path / "b.png").read_bytes()


def test_adobe_rgb_by_exif_is_kept(tmp_path, rider):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    Image.new("RGB", (400, 400), (150, 100, 60)).save(source := tmp_path / "a.jpg", exif=exif, quality=100)
    kept = Image.open(save_crop(source, CUT, source)).getexif()
    assert kept.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ColorSpace] == 0xFFFF
    assert kept.get_ifd(ExifTags.IFD.Interop)[1] == "R03"
    # In sRGB, red is 1.398 of Adobe's red less 0.398 of its green, as light.
    assert distance(on_screen(save_crop(source, CUT, tmp_path / "b.png")), (166, 100, 55)) < 1.5


@pytest.fixture
def hdr_photo(tmp_path, street):
    """An Ultra HDR JPEG, as libultrahdr writes it, which is eight times as bright in one quarter."""
    light = pyvips.Image.new_from_array(street, interpretation="srgb").colourspace("scrgb").numpy()
    light[:200, :200] *= 8
    path = tmp_path / "hdr.jpg"
    path.write_bytes(pyvips.Image.new_from_array(light, interpretation="scrgb").uhdrsave_buffer(Q=95))
    return path


def second_picture(path):
    return Image.open(io.BytesIO(path.read_bytes()[path.read_bytes().rindex(b"\xff\xd8\xff") :]))


def with_apples_mark(both):
    mark = jpeg_segment(0xE1, XMP_MARK + b"<HDRGainMapVersion>65536</HDRGainMapVersion>")
    second = both.rindex(b"\xff\xd8\xff") + 2
    return both[:second] + mark + both[second:]


def in_hdr(path):
    return np.log1p(by_vips(path).uhdr2scRGB().numpy().clip(0))


def test_a_gain_map_is_cut_with_its_picture(hdr_photo):
    saved = save_crop(hdr_photo, CUT, hdr_photo)
    left, top, right, bottom = BOX.edges
    wanted = in_hdr(hdr_photo)[top:bottom, left:right]
    assert distance(in_hdr(saved), wanted) < 0.05 * wanted.mean()


def test_a_gain_map_is_given_up_for_another_type_only_when_asked(hdr_photo):
    with pytest.raises(InputError, match="gain map, which WEBP can't hold"):
        save_crop(hdr_photo, CUT, hdr_photo, file_type="webp")
    assert Image.open(save_crop(hdr_photo, CUT, hdr_photo, file_type="webp", eight_bit=True)).size == BOX[2:]


def test_a_gain_map_is_cut_with_a_draft_of_its_picture(command, tmp_path, street, rider):
    gain = rider.convert("L")
    both = encoded(street.resize((1700, 1700)), "MPO", save_all=True, append_images=[gain])
    (tmp_path / "a.jpg").write_bytes(with_apples_mark(both))
    found = json.loads(command("crop", "a.jpg", "--size", "200x100", "--json", "--out", ".", "--engine", "fast")[1])
    box = Box(*map(found["crops"][0].get, Box._fields))
    made = second_picture(tmp_path / "a_200x100.jpg")
    assert distance(made, gain.resize((1700, 1700)).crop(box.edges).resize(made.size)) < 3


def test_enhancing_leaves_a_gain_map_as_it_is(command, hdr_photo):
    assert command("enhance", hdr_photo, "--steps", "+brightness, +contrast")[0] == 0
    enhanced = hdr_photo.parent / "enhanced/hdr_enhanced.jpg"
    assert distance(Image.open(hdr_photo), Image.open(enhanced)) > 2
    assert distance(second_picture(hdr_photo), second_picture(enhanced)) < 1


def test_apples_gain_map_turns_with_its_picture_and_keeps_only_its_headroom(tmp_path, street):
    entries = struct.pack(">H" + "HHII" * 2 + "4x", 2, 17, 2, 8, 44, 33, 10, 1, 52)
    headroom, exif = struct.pack(">ii", 1234, 1000), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: b"Apple iOS\0\0\1MM" + entries + b"secret\0\0" + headroom}
    gain = Image.linear_gradient("L").resize((200, 200))
    both = encoded(street, "MPO", save_all=True, append_images=[gain], exif=exif)
    (source := tmp_path / "a.jpg").write_bytes(with_apples_mark(both))
    saved = Image.open(path := save_crop(source, CUT, source))
    note = saved.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote]
    assert note[struct.unpack_from(">I", note, 24)[0] :] == headroom and b"secret" not in path.read_bytes()
    assert distance(second_picture(path), gain.rotate(-90).crop([edge // 2 for edge in BOX.edges])) < 2


def heic_with(path, picture, gain, role):
    pictures = pillow_heif.from_pillow(picture)
    xmp = b"<x:xmpmeta><HDRGainMapVersion>131072</HDRGainMapVersion></x:xmpmeta>"
    pictures.add_from_pillow(gain).info |= {"xmp": xmp, "icc_profile": bytes(200)}
    pictures.save(path, quality=90, primary_index=0)
    path.write_bytes(with_auxiliary(path.read_bytes(), role.encode()))
    return path


def test_a_heics_gain_map_is_cut_with_its_picture(tmp_path, street, rider):
    need("heic")
    gain = rider.convert("L").reduce(2)
    source = heic_with(tmp_path / "a.heic", street, gain, APPLE_ROLE)
    heic, jpeg = (save_crop(source, CUT, tmp_path / name) for name in ("b.heic", "b.jpg"))
    saved, second = pillow_heif.open_heif(heic), second_picture(jpeg)
    [item] = saved.info["aux"][APPLE_ROLE]
    for made in (saved.get_aux_image(item).to_pillow(), second):
        assert distance(made, gain.crop([edge // 2 for edge in BOX.edges])) < 4
    assert len(saved) == 1 and all(b">131072<" in path.read_bytes() for path in (heic, jpeg))


def test_a_gain_map_that_cant_be_kept_is_refused(tmp_path, street):
    need("heic")
    source = heic_with(tmp_path / "a.heic", street, street.convert("L"), "another role")
    source.write_bytes(source.read_bytes().replace(b"mime", b"tmap"))
    with pytest.raises(InputError, match="gain map that can't be kept"):
        save_crop(source, CUT, source)
    assert Image.open(save_crop(source, CUT, source, eight_bit=True)).size == BOX[2:]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_credits_are_kept_in_every_format_and_the_place_is_not(tmp_path, street, suffix):
    need(suffix)
    exif = Image.Exif()
    exif.update({315: "Zoë".encode(), 33432: "(c) 2026", 274: 6, 270: "secret caption"})
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "secret place"}
    street.save(source := tmp_path / "a.jpg", exif=exif, extra=jpeg_segment(0xE1, XMP_MARK + XMP))
    once = save_crop(source, CUT, tmp_path / f"b.{suffix}")
    twice = save_crop(once, Crop(Box(0, 0, 99, 99), 0.0, BOX[2:]), once)
    for saved in (once, twice):
        kept = Image.open(saved).getexif()
        assert (kept[315].encode("latin-1").decode(), kept[33432], kept.get(274, 1)) == ("Zoë", "(c) 2026", 1)
        assert xmp_texts(saved) == {"© 写真家", "the terms"} and b"secret" not in saved.read_bytes()


def test_credits_in_iptc_and_in_a_pngs_text_are_kept(tmp_path, street):
    records = b"\x1c\x02\x50\0\x04Zo\xc3\xab" + b"\x1c\x02\x74\0\x05\xa9 Zoe" + b"\x1c\x02\x5a\0\x06secret"
    resource = b"Photoshop 3.0\0" + b"8BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    street.save(source := tmp_path / "a.jpg", extra=jpeg_segment(0xED, resource))
    assert IptcImagePlugin.getiptcinfo(Image.open(source))[2, 90] == b"secret"
    assert xmp_texts(save_crop(source, CUT, source)) == {"Zoë", "© Zoe"}
    source = tagged_png(tmp_path / "a.png", street, (b"tEXt", b"Author\0Zoe"), (b"tEXt", b"workflow\0secret"))
    saved = save_crop(source, CUT, source)
    assert Image.open(saved).info["Author"] == "Zoe" and b"secret" not in saved.read_bytes()


def deep_file(path, picture, **options):
    image = pyvips.Image.new_from_array(deep_pixels(picture), interpretation="rgb16").copy(xres=11.811, yres=11.811)
    image.set_type(pyvips.GValue.blob_type, "xmp-data", XMP)
    image.write_to_file(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_files_keep_their_dpi_and_credits(tmp_path, street, suffix):
    source = deep_file(tmp_path / f"a.{suffix}", street)
    saved = save_crop(source, CUT, source)
    assert by_vips(saved).format == "ushort" and np.allclose(np.array(Image.open(saved).info["dpi"], float), 300, 0.001)
    assert xmp_texts(saved) == {"© 写真家", "the terms"}


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_deep_heic_keeps_its_depth_and_its_colour_tags(tmp_path, street, bits, mode):
    need("heic")
    pixels, source = deep_pixels(street.convert(mode)), tmp_path / "a.heic"
    tags = {"color_primaries": 9, "transfer_characteristics": 18, "matrix_coefficients": 9, "full_range_flag": 1}
    pillow_heif.encode(f"{mode};16", (400, 400), pixels.tobytes(), source, bit_depth=bits, quality=90, **tags)
    saved = pillow_heif.open_heif(save_crop(source, CUT, source), convert_hdr_to_8bit=False)
    assert (saved.info["bit_depth"], saved.info["nclx_profile"]["transfer_characteristics"]) == (bits, 18)
    assert distance(saved, pixels[80:240, 40:360]) < 3 * 256


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_deep_avif_keeps_its_depth_and_its_colour_tags(tmp_path, street, mode):
    need("avif")
    source = deep_file(tmp_path / "a.avif", street.convert(mode), bitdepth=10, Q=95, effort=0, profile="p3")
    source.write_bytes(with_nclx(source.read_bytes(), 9, 16))
    saved = save_crop(source, CUT, source)
    assert by_vips(saved).get("bits-per-sample") == 10 and b"colrnclx\0\x09\0\x10" in saved.read_bytes()
    assert distance(Image.open(saved), street.convert(mode).crop(BOX.edges)) < 3
    assert xmp_texts(saved) == {"© 写真家", "the terms"} and "icc_profile" not in Image.open(saved).info


@pytest.mark.parametrize("job", ["crop", "formats", "enhance"])
def test_depth_that_would_be_lost_is_refused_until_eight_bits_are_asked_for(
    command, tmp_path, street, monkeypatch, job
):
    (tmp_path / "in").mkdir()
    deep_file(tmp_path / "in" / "a.png", street)
    monkeypatch.setattr(deep, "find_spec", lambda name: None)
    options = {"enhance": ["--steps", "none"], "formats": ["--engine", "fast", "--format", "99x99px"]}
    arguments = [job, "in", "--out", "out", *options.get(job, ["--engine", "fast"])]
    status, _, err = command(*arguments)
    assert status == 1 and "pyvips[binary]" in err and "--8-bit" in err and not list(tmp_path.glob("out/*.png"))
    assert command(*arguments, "--8-bit")[0] == 0
    assert [by_vips(path).format for path in tmp_path.glob("out/*.png")] == ["uchar"]


def test_eight_bits_from_python(tmp_path, street):
    (folder := tmp_path / "in").mkdir()
    inks = pyvips.Image.new_from_array(deep_pixels(street.convert("CMYK")), interpretation="cmyk")
    inks.write_to_file(cmyk := folder / "inks.tif")
    with pytest.raises(InputError, match=r"16 bits a channel, which can't be kept in CMYK.*eight_bit=True"):
        save_crop(cmyk, CUT, tmp_path / "b.tif")
    assert Image.open(save_crop(cmyk, CUT, tmp_path / "b.tif", eight_bit=True)).mode == "CMYK"
    assert not bucket_folder(folder, tmp_path / "set", engine="fast", eight_bit=True).skipped
    Image.fromarray(np.array(street.convert("L"), np.uint16) * 257).save(grey := tmp_path / "grey.png")
    for saved in (save_crop(grey, CUT, grey, eight_bit=True), save_crop(grey, CUT, tmp_path / "b.webp")):
        assert np.array_equal(Image.open(saved).convert("L"), street.convert("L").crop(BOX.edges))
