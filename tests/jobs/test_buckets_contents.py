"""What a set holds: files that trainers take as they are, flags, subjects and shots."""

import json
import random

import numpy as np
import pytest
from pictures import STREET_HEAD, holds
from PIL import Image, ImageCms, ImageFilter, ImageOps

from cropper_core import Box, InputError, bucket_folder, crop
from cropper_core.imaging.pixels import as_pixels
from cropper_core.jobs.training_sets import duplicates
from cropper_core.jobs.training_sets.blur import is_blurred
from cropper_core.jobs.training_sets.options import ContentOptions, CurationOptions


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(source, out):
    def make(side=256, **options):
        return bucket_folder(source, out, pixels=side**2, multiple=side // 8, engine="fast", **options)

    return make


def distance(first, second):
    return np.abs(np.asarray(first.convert("RGB"), float) - np.asarray(second.convert("RGB"))).mean()


def cut(picture, record):
    return picture.crop(Box(*record.box).edges).resize(record.bucket, Image.Resampling.LANCZOS)


@pytest.mark.slow
def test_every_source_becomes_one_frame_of_8_bit_srgb_in_a_format_that_trainers_read(run, source, out, street):
    grey = street.convert("L")
    Image.new("RGB", street.size).save(source / "a.gif", save_all=True, append_images=[street], duration=200)
    street.convert("CMYK").save(source / "b.tif")
    Image.fromarray(np.array(grey, np.uint16) * 257).save(source / "c.png")
    street.save(source / "d.Jpg")
    street.save(source / "e.bmp")
    # With red and blue swapped in both the pixels and the profile, it looks the same.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.merge("RGB", street.split()[::-1]).save(source / "f.png", icc_profile=profile)
    records = run().records
    assert [record.output for record in records] == ["a.png", "b.png", "c.png", "d.jpg", "e.png", "f.png"]
    for record in records:
        made = Image.open(out / record.output)
        assert made.mode in ("RGB", "L") and getattr(made, "n_frames", 1) == 1 and "icc_profile" not in made.info
        assert distance(made, cut(grey if record.source == "c.png" else street, record)) < 5


@pytest.mark.slow
def test_each_caption_reaches_the_file_that_trainers_read(run, source, out, rider):
    captions = {"a.jpg.txt": b"a", "b.caption": b"b", "c.TXT": "é".encode("utf-16"), "d.txt": b"\xe9", "e.txt": b""}
    for name, caption in captions.items():
        rider.save(source / f"{name[0]}.jpg")
        (source / name).write_bytes(caption)
    assert [line[:11] for line in run().warnings] == ["Check d.jpg"]
    assert [(out / f"{stem}.txt").read_text("utf-8") for stem in "abcde"] == ["a", "b", "é", "é", "\n"]


@pytest.mark.slow
def test_the_dataset_file_names_every_folder_and_fits_the_buckets(run, source, out, rider):
    tomllib = pytest.importorskip("tomllib")
    for folder in (".", '10_a "cat"', "2024_trip/é"):
        (source / folder).mkdir(parents=True, exist_ok=True)
        rider.resize((1200, 300)).save(source / folder / "a.jpg")
    longest = max(run().records[0].bucket)
    [dataset] = tomllib.loads((out / "dataset.toml").read_text("utf-8"))["datasets"]
    assert dataset["enable_bucket"] and dataset["bucket_no_upscale"] and dataset["max_bucket_reso"] >= longest == 512
    assert (dataset["resolution"], dataset["bucket_reso_steps"]) == (256, 32)
    assert [(each["image_dir"], each["num_repeats"], each["caption_extension"]) for each in dataset["subsets"]] == [
        (str(out), 1, ".txt"),
        (str(out / '10_a "cat"'), 10, ".txt"),
        (str(out / "2024_trip/é"), 1, ".txt"),
    ]


@pytest.mark.slow
def test_masks_are_cut_with_their_pictures_box_and_are_no_pictures(run, source, out, street, rider):
    street.save(source / "a.jpg")
    (source / "a.txt").write_text("a woman")
    ramp = Image.linear_gradient("L").rotate(90).resize(street.size)
    ramp.resize((street.width * 2, street.height * 2)).save(source / "a-masklabel.png")
    for name in ("a-condlabel.png", "a_mask.png", "stray-masklabel.png", "b-masklabel.png"):
        ramp.save(source / name)
    rider.resize((300, 600)).save(source / "b.jpg")
    rider.save(source / "face_mask.png")
    result = run()
    assert [record.output for record in result.pictures] == ["a.jpg", "face_mask.png"]
    assert [record.source for record in result.skipped] == ["b.jpg", "stray-masklabel.png"]
    for name in ("a-masklabel.png", "a-condlabel.png", "a_mask.png"):
        assert distance(Image.open(out / name), cut(ramp, result.pictures[0])) < 1
    listed = json.loads((out / ".pictures.json").read_text())
    assert listed == {str(out / "a.jpg"): {"caption": "a woman"}, str(out / "face_mask.png"): {"caption": ""}}
    assert str(out / ".pictures.json") in (out / "dataset.toml").read_text()


@pytest.mark.slow
def test_the_bucket_goes_by_what_lies_inside_bars(run, source, rider):
    ImageOps.expand(rider.resize((400, 400)), (150, 0)).save(source / "a.png")
    [record] = run().records
    assert record.bucket == [256, 256] and holds((150, 0, 400, 400), record.box)


@pytest.mark.slow
def test_the_doubt_is_the_crops_own_and_orders_the_sheet(source, out, street, rider):
    rider.save(source / "a.png")
    street.crop((160, 0, 240, 400)).resize((320, 1600)).save(source / "b.png")
    result = bucket_folder(source, out, pixels=256**2, multiple=256, engine="fast")
    crops = [
        crop(source / each.source, "256x256", min_size=each.box[2] - 2, engine="fast")[0] for each in result.records
    ]
    doubts = [record.doubt for record in result.records]
    assert doubts == pytest.approx([each.doubt for each in crops], abs=0.02) and len(set(doubts)) == 2
    assert [tile.doubt for tile in result.worst] == sorted(doubts, reverse=True)


@pytest.mark.slow
def test_flags_are_shown_and_drop_only_when_asked(command, source, out, street, rider):
    street.save(source / "a.png")
    street.resize((street.width * 4 // 5, street.height * 4 // 5)).save(source / "copy.jpg", quality=40)
    rider.filter(ImageFilter.GaussianBlur(4)).save(source / "soft.png")
    street.crop((100, 0, 250, 150)).save(source / "tiny.png")
    arguments = ["buckets", source, "--out", out, "--pixels", 256**2, "--multiple", 32, "--engine", "fast"]
    assert "Pictures: 4" in command(*arguments)[1]
    flags = [json.loads(line)["flags"] for line in (out / "manifest.jsonl").read_text().splitlines()]
    assert flags == [[], ["duplicate"], ["blurred"], ["small"]]
    assert "duplicate (a copy of a.png)" in (out / "contact_sheet.html").read_text()
    for drop, left in ((["blurred,small"], {"a", "copy"}), ([], {"a"})):
        assert command(*arguments, "--drop", *drop)[0] == 0
        assert {path.stem for path in out.glob("*.[jp][pn]g")} == left


def test_a_soft_background_or_a_plain_picture_is_no_blur(street):
    soft = street.filter(ImageFilter.GaussianBlur(4))
    assert is_blurred(soft)
    soft.paste(street.crop(STREET_HEAD.edges), STREET_HEAD[:2])
    assert not is_blurred(soft) and not is_blurred(Image.new("RGB", (99, 99)))


def test_a_mirrored_or_recoloured_picture_is_no_duplicate(street):
    darker = street.point(lambda level: level * 0.7)
    pictures = {"a": street, "mirrored": ImageOps.mirror(street), "darker": darker, "copy": street.reduce(3)}
    fingerprints = {name: duplicates.fingerprint_of(as_pixels(picture)) for name, picture in pictures.items()}
    assert duplicates.originals_of(fingerprints) == {"copy": "a"}


def test_duplicates_are_found_without_comparing_every_pair(monkeypatch):
    fingerprints = {str(number): random.Random(number).randbytes(80).hex() for number in range(3000)}
    compared, matches = [], duplicates._Look.matches
    monkeypatch.setattr(duplicates._Look, "matches", lambda *pair: compared.append(pair) or matches(*pair))
    assert duplicates.originals_of(fingerprints | {"copy": fingerprints["7"]}) == {"copy": "7"}
    assert len(compared) < len(fingerprints)


@pytest.mark.parametrize("given", ["head,knees", ["head", 3], 3])
def test_an_unknown_shot_or_flag_is_refused(given):
    for group, name in ((ContentOptions, "shots"), (CurationOptions, "drop")):
        with pytest.raises(InputError):
            group.of({name: given})


@pytest.mark.slow
def test_each_shot_that_a_picture_has_the_pixels_for_gets_a_crop_and_a_caption(run, source, out, street):
    street.resize((street.width * 3, street.height * 3)).save(source / "large.jpg")
    street.save(source / "less.jpg")
    Image.linear_gradient("L").save(source / "nobody.png")
    (source / "large.txt").write_text("a woman")
    (source / "metadata.csv").write_text("file_name,text\nlarge.jpg,her\n")
    result = run(128, shots="head,half")
    made = {record.output: record for record in result.pictures}
    assert made.keys() == {"large_head.jpg", "large_half.jpg", "less_half.jpg", "nobody.png"}
    assert all(record.box[2] >= record.bucket[0] for record in made.values())
    assert made["large_head.jpg"].box[3] < 0.6 * made["large_half.jpg"].box[3]
    assert holds(made["less_half.jpg"].box, STREET_HEAD) and "for a head shot" in made["less_half.jpg"].notes[-1]
    assert (out / "large_head.txt").read_text() == (out / "large_half.txt").read_text() == "a woman"
    assert (out / "metadata.csv").read_text() == "file_name,text\nlarge_head.jpg,her\nlarge_half.jpg,her\n"
    assert "Ordinary crops" in result.warnings[0]
    (out / "large_head.jpg").unlink()
    (source / "large.txt").write_text("mended")
    run(128, shots="head,half")
    assert {path.name for path in out.glob("large*")} == {"large_half.jpg", "large_half.txt"}


@pytest.mark.slow
@pytest.mark.parametrize(("if_missing", "counts"), [("skip", "skipped: 0, missing: 1"), ("error", "skipped: 1")])
def test_a_picture_without_a_person_can_be_left_out(run, source, if_missing, counts):
    Image.linear_gradient("L").save(source / "nobody.png")
    assert str(run(shots="head", if_missing=if_missing)) == f"Pictures: 0, buckets: 0, {counts}"


@pytest.mark.slow
def test_a_subject_in_words_is_cropped_to(run, source, street):
    wide = Image.new("RGB", (street.width * 2, street.height))
    wide.paste(street.crop((330, 0, *street.size)).resize(wide.size))
    wide.paste(street)
    wide.save(source / "a.png")
    [record] = run(subject="the woman").records
    assert holds(record.box, STREET_HEAD) and record.box[2] < wide.width / 2
