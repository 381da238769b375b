"""A large JPEG is decoded no larger than its crops need, and they come out the same."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageFile

from cropper_core import Box, Crop, apply_crop, crop
from cropper_core.imaging.drafts import drafted
from cropper_core.imaging.reading import upright
from cropper_core.jobs.cutting import cut_draft


def psnr(first, second):
    return 10 * np.log10(255**2 / np.square(np.array(first, float) - np.array(second)).mean())


def save_turned(picture, path, orientation, **options):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Artist: "someone"})
    picture.save(path, exif=exif, quality=95, subsampling=0, **options)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_draft_is_cut_in_line_with_its_original(tmp_path, street, orientation):
    # With these sides, a quarter's last row and column are mostly filler.
    save_turned(street.resize((801, 641)), source := tmp_path / "a.jpg", orientation)
    whole, draft = upright(source), drafted(source, 160)
    assert (draft.factor, draft.size) == (4, whole.size)
    cut = Crop(Box(33, 18, 600, 600), 0.0, whole.size, (100, 100))
    padded = Crop(Box(0, 18, 600, 500), 0.0, whole.size, (120, 80), canvas=Box(-150, 18, 750, 500), pad="blur")
    for each in (cut, padded):
        assert psnr(cut_draft(draft.picture, draft, each), apply_crop(whole, each)) > 40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formats", "widths"),
    [
        (["--size", "200x200"], [500]),
        (["--size", "500x500", "--size", "480x480"], [500, 1000]),
        (["--ratio", "1:1", "--ratio", "2:1"], [500, 2000]),
    ],
)
def test_a_run_decodes_only_what_it_needs_and_keeps_the_rest(command, street, monkeypatch, formats, widths):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = street.resize((1800, 2000)).transpose(Image.Transpose.ROTATE_90)
    save_turned(photo, "a.jpg", 6, icc_profile=profile, dpi=(300, 300))
    load, decoded = ImageFile.ImageFile.load, []

    def counted(picture):
        if picture.tile:
            decoded.append(picture.width)
        return load(picture)

    with monkeypatch.context() as patch:
        patch.setattr(ImageFile.ImageFile, "load", counted)
        out = command("crop", "a.jpg", *formats, "--tightness", -1, "--json", "--out", "out", "--engine", "fast")[1]
    assert decoded == widths
    found = json.loads(out.splitlines()[0])["crops"][0]
    [expected] = crop("a.jpg", engine="fast", tightness=-1, **{formats[0][2:]: formats[1]})
    saved = Image.open(Path(found["file"]))
    assert Box(*map(found.get, Box._fields)) == expected.box and psnr(saved, apply_crop("a.jpg", expected)) > 37
    assert (saved.info["icc_profile"], saved.info["dpi"]) == (profile, (300, 300))
    assert dict(saved.getexif()) == {ExifTags.Base.Artist: "someone"}
