import json
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import STREET_HEAD, panned
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageEnhance, ImageOps, ImageSequence
from vlm_server import SMOL, Raw

from cropper_core import InputError, ReplyError, enhance
from cropper_core.cli import main
from cropper_core.colour.lab import distance, to_lab
from cropper_core.colour.scorer import ColourAnalysis
from cropper_core.colour.steps import PAPER_STEPS, SMALL_STEPS, Step, parse_edit, write_edit
from cropper_core.evaluation.colour import CASTS, burnt_percent, colour_distance, with_cast
from cropper_core.imaging.pixels import as_pixels
from cropper_core.library.folder import STARTER, Library, open_library
from cropper_core.method.colour import read_edits
from cropper_core.vlm.client import VLM, chosen_endpoint

PIL_ENHANCERS = {
    "contrast": ImageEnhance.Contrast,
    "saturation": ImageEnhance.Color,
    "brightness": ImageEnhance.Brightness,
}
BRIGHTER, DARKER = ["+brightness"] * 5 + ["+contrast"] * 3, ["-brightness"] * 8


def with_pil(picture, steps):
    for name, amount in steps:
        picture = PIL_ENHANCERS[name](picture).enhance(amount)
    return picture


def apart(first, second):
    return distance(as_pixels(first) / 255, as_pixels(second) / 255)


def edits(*sequences):
    return json.dumps({"edits": sequences})


@pytest.fixture
def dull(rider):
    return with_pil(rider, [("contrast", 0.8), ("saturation", 0.8), ("brightness", 0.8)])


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), dtype=np.uint8))


@pytest.mark.slow
@given(st.lists(st.sampled_from(list(PAPER_STEPS)), min_size=1, max_size=8))
def test_the_papers_steps_match_pil(words):
    # PIL truncates after each step, and we round once.
    difference = np.array(enhance(NOISE, steps=words).image, int) - np.array(with_pil(NOISE, parse_edit(words)))
    assert np.abs(difference).max() <= len(words) + 0.5 and abs(difference.mean()) <= 0.6 * len(words)


def test_lab_has_the_standard_values():
    lab = to_lab(torch.tensor([[1.0, 1, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]]))
    expected = [[100, 0, 0], [53.24, 80.09, 67.2], [32.3, 79.19, -107.86], [0, 0, 0]]
    assert lab.numpy() == pytest.approx(np.array(expected), abs=0.05)


def test_a_dull_picture_is_restored_and_a_good_one_left(dull, rider, street):
    assert apart(enhance(dull).image, rider) < 0.5 * apart(dull, rider)
    assert apart(enhance(street).image, street) < 4
    for colour in ("black", "white", "#446688"):
        assert enhance(Image.new("RGB", (9, 9), colour)).steps == ()


@pytest.mark.parametrize("gains", CASTS.values(), ids=CASTS)
def test_a_cast_is_reduced(gains):
    library, before, after = open_library(), 0, 0
    for picture in [library.thumbnail(example) for example in library][::4]:
        cast = with_cast(picture, gains)
        before += colour_distance(cast, picture)
        after += colour_distance(enhance(cast).image, picture)
    assert after < 0.7 * before


def test_a_cast_is_found_in_a_cut_out_whatever_lies_under_it(street):
    cut_out = np.array(with_cast(street, CASTS["green"]).convert("RGBA"))
    cut_out[:, :100] = 255, 0, 255, 0
    assert dict(enhance(cut_out).steps)["tint"] > 1.08


def test_a_sunset_keeps_its_mood():
    library = open_library()
    [sunset] = (library.thumbnail(example) for example in library if example.source.startswith("sunset"))
    assert colour_distance(enhance(sunset).image, sunset) < 2


def after(steps, *colours):
    return enhance(np.array([colours], np.uint8), steps=steps).image[0].tolist()


def test_white_balance_keeps_the_grey_level_and_clipped_whites():
    assert after("warmth 1.2", (120, 120, 120), (255, 255, 255)) == [[138, 115, 96], [255, 255, 255]]
    assert after("tint 1.2", (120, 120, 120), (255, 255, 255)) == [[133, 111, 133], [255, 255, 255]]
    assert after("+warmth, -warmth, +tint, -tint", (90, 120, 150)) == [[90, 120, 150]]


def test_exposure_and_vibrance_clip_nothing():
    skin, shadow = (240, 190, 160), (20, 16, 12)
    lit, lifted = after("exposure 2", skin, shadow)
    assert 240 < lit[0] < 253 and lit[2] / lit[0] == pytest.approx(160 / 240, abs=0.01) and lifted == [40, 32, 24]
    vivid, doubled = after("vibrance 2", skin, (130, 120, 110))
    assert 240 < vivid[0] < 250 and doubled[0] - doubled[2] == 40


def test_earlier_steps_keep_their_meaning():
    steps = "black 0.04, white 0.9, gamma 1.1, curve 1.2, saturation 1.3"
    assert after(steps, (200, 150, 120), (30, 60, 90)) == [[244, 172, 122], [12, 58, 110]]


@pytest.mark.parametrize("skin", [(205, 150, 120), (150, 95, 65)], ids=["light", "dark"])
def test_a_small_face_that_is_the_brightest_thing_is_not_burnt(street, skin):
    pixels = np.array(street) * (0.8 * skin[0] / 255)
    face = STREET_HEAD._replace(width=22, height=26)
    pixels[face.y :, face.x :][: face.height, : face.width] = np.linspace(0.85, 1, face.width)[:, None] * skin
    dim = Image.fromarray(pixels.astype(np.uint8))
    result = enhance(dim).image
    assert np.mean(result) > 1.15 * np.mean(dim)
    assert burnt_percent(result.crop(face.edges), dim.crop(face.edges)) == 0


def test_a_pale_sky_is_not_driven_to_white(street):
    pixels = np.array(street) * 0.55
    pixels[:120] = np.random.default_rng(0).normal(160, 1, (120, 400, 1))
    dim = Image.fromarray(pixels.astype(np.uint8))
    result = enhance(dim).image
    assert np.mean(result) > 1.2 * np.mean(dim) and burnt_percent(result, dim) < 2


def test_each_shot_of_an_animation_gets_its_own_edit(dull, street, tmp_path, command):
    shots = [dull.rotate(at / 2) for at in range(3)], panned(street, [0, 4], dull.size)
    frames = [*shots[0], *map(Image.fromarray, shots[1])]
    frames[0].save(tmp_path / "a.png", save_all=True, append_images=frames[1:])
    _, out, _ = command("enhance", tmp_path / "a.png", "--json", "--out", tmp_path / "out")
    assert [shot["frames"] for shot in json.loads(out)["shots"]] == [[0, 1, 2], [3, 4]]
    saved = [np.array(frame) for frame in ImageSequence.Iterator(Image.open(tmp_path / "out/a_enhanced.png"))]
    assert [apart(*pair) for pair in zip(saved, enhance(frames).image, strict=True)] == [0] * 5
    assert apart(saved[0], dull) > 5


@pytest.mark.slow
def test_a_vlm_can_correct_a_cast(server, street):
    cure = ["+tint"] * 3
    server.script = [edits(["-tint"] * 3, ["+saturation"], cure)]
    assert enhance(with_cast(street, CASTS["green"]), vlm="openai", examples=0).steps == parse_edit(cure)
    assert "+warmth" in server.calls[0].text


@pytest.mark.parametrize(("paper", "ink"), [("#1e1e1e", "#9cdcfe"), ("white", "black")])
def test_a_screenshot_is_left_alone(paper, ink):
    screen = Image.new("RGB", (1920, 1080), paper)
    ImageDraw.Draw(screen).multiline_text((20, 20), "def crop(image): return image * 2\n" * 50, ink, font_size=15)
    assert enhance(screen).steps == ()


@pytest.mark.parametrize("colour", ["white", "black"])
def test_borders_and_blank_frames_do_not_count(dull, colour):
    expected = enhance(dull, steps=" ").image
    assert apart(ImageOps.crop(enhance(ImageOps.expand(dull, 20, colour)).image, 20), expected) < 2
    assert apart(enhance([Image.new("RGB", dull.size, colour), dull]).image[1], expected) < 0.1


def test_an_animation_that_fades_in_is_not_blown_out(street, tmp_path):
    street.point(lambda level: level // 4).save(tmp_path / "a.png", save_all=True, append_images=[street])
    assert main(["enhance", str(tmp_path / "a.png"), "--out", str(tmp_path / "out")]) == 0
    *_, last = ImageSequence.all_frames(Image.open(tmp_path / "out/a_enhanced.png"))
    assert apart(last, street) < 5


def test_strength_scales_the_edit_and_the_steps_repeat_it(dull):
    results = [enhance(dull, strength) for strength in (0, 0.5, 1, 2)]
    moves = [apart(result.image, dull) for result in results]
    assert moves[0] == 0 and moves == sorted(moves) and moves[1] == pytest.approx(moves[2] / 2, rel=0.25)
    for result in results:
        assert enhance(dull, steps=write_edit(result.steps)).image.tobytes() == result.image.tobytes()


def test_alpha_is_kept_and_what_lies_under_it_is_ignored(dull):
    cut_out = np.dstack([np.array(dull), np.full((400, 400), 255, np.uint8)])
    cut_out[:, :200] = np.random.default_rng(0).integers(0, 256, (400, 200, 4)) * [1, 1, 1, 0]
    result = enhance(cut_out).image
    assert np.array_equal(result[..., 3], cut_out[..., 3])
    assert apart(result[:, 200:, :3], enhance(np.array(dull)[:, 200:]).image) < 1.5


def test_every_kind_of_image_comes_back_as_it_came(dull):
    expected, array = np.array(enhance(dull).image), np.array(dull)
    floats = enhance(torch.from_numpy(array).permute(2, 0, 1)[None] / 255).image
    assert floats.shape == (1, 3, 400, 400) and np.abs(floats[0].permute(1, 2, 0).numpy() * 255 - expected).max() < 3
    assert len(floats.unique()) > 256 and np.array_equal(array, np.array(dull))
    assert enhance(array.astype(np.uint16) * 257).image.dtype == np.uint16
    modes = {mode: enhance(dull.convert(mode)).image.mode for mode in ("L", "LA", "P", "CMYK", "1")}
    assert modes == {"L": "L", "LA": "LA", "P": "RGB", "CMYK": "RGB", "1": "L"}
    assert apart(enhance(dull.resize((1600, 1600))).image.resize((400, 400)), expected) < 2


@pytest.mark.parametrize("steps", [None, "contrast 1.5"])
def test_frames_of_a_batch_map_each_colour_alike(dull, steps):
    frames = np.stack([np.array(dull)] * 3)
    frames[1, :200] //= 3
    result = enhance(frames, steps=steps).image
    assert np.array_equal(result[0, 200:], result[1, 200:]) and not np.array_equal(result[0], frames[0])


@pytest.mark.slow
@pytest.mark.parametrize("backdrop", [None, "white", "black"])
def test_a_good_picture_does_not_cancel_the_others_edits(dull, rider, street, backdrop):
    hazy = street.point(lambda level: 70 + 0.5 * level).resize(dull.size)
    pictures = [dull, street.resize(dull.size), hazy, rider]
    pictures = [ImageOps.expand(picture, 70, backdrop) if backdrop else picture for picture in pictures]
    alone = [enhance(picture) for picture in pictures]
    assert alone[0].steps and alone[2].steps
    for batch in (pictures, np.stack(pictures)):
        result = enhance(batch)
        assert result.edits == tuple(each.steps for each in alone)
        assert all(np.array_equal(got, each.image) for got, each in zip(result.image, alone, strict=True))


def test_same_edit_overrules_the_shots(dull, street):
    assert len(set(enhance([dull, street], same_edit=True).edits)) == 1
    frames = [dull, dull.point(lambda level: 0.98 * level)]
    assert [len(set(enhance(frames, same_edit=same).edits)) for same in (None, False)] == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "gains"),
    [(2, [1] * 20), (40, [1] * 8), (0, [1, 0.96, 1.03, 0.98, 1.02] * 3), (6, [1, 1, *np.linspace(1, 0, 16)])],
    ids=["pan", "whip pan", "unsteady light", "fade"],
)
def test_the_frames_of_a_shot_share_an_edit(street, step, gains):
    wide, random = np.array(street) * 0.6 + 20, np.random.default_rng(0)
    frames = [wide[:, step * at :][:, :240] * gain for at, gain in enumerate(gains)]
    frames = [(frame + random.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]
    result = enhance(frames)
    assert result.steps and set(result.edits) == {result.steps}


def test_a_shot_goes_on_after_a_flash_and_ends_at_a_cut(dull, street):
    good = panned(street, range(0, 20, 4), dull.size)
    frames = [dull.rotate(at / 10) for at in range(9)]
    frames[4] = Image.new("RGB", dull.size, "white")
    result = enhance([*good, *frames])
    assert set(result.edits[:5]) == {enhance(good).steps}
    assert set(result.edits[5:9] + result.edits[10:]) == {result.steps}
    assert apart(result.image[5], enhance(dull).image) < 1


@pytest.mark.parametrize("bad", [np.full((9, 9, 3), np.nan), "missing.png"])
def test_an_error_names_the_picture(dull, bad):
    with pytest.raises(InputError, match="Image 2 of 3: "):
        enhance([dull, bad, dull])


@pytest.mark.slow
def test_strength_0_asks_and_loads_nothing(server, dull, monkeypatch):
    monkeypatch.setattr("cropper_core.jobs.enhancing.ColourAnalysis", None)
    assert enhance(dull, 0, vlm="gemini", library="nowhere").image.tobytes() == dull.tobytes()
    vlm = VLM(chosen_endpoint("gemini", None, None), torch.device("cpu"))
    assert enhance(dull, 0, vlm=vlm).steps == () and not server.calls


@pytest.mark.slow
@pytest.mark.parametrize("library", [None, Library(STARTER, ())], ids=["none", "empty"])
def test_with_no_examples_the_vlm_gets_the_starters(server, dull, library):
    server.script = [edits(BRIGHTER)]
    vlm = VLM(chosen_endpoint("gemini", None, None), torch.device("cpu"))
    assert enhance(dull, vlm=vlm, library=library).steps == parse_edit(BRIGHTER)
    assert len(server.calls[0].images) == 11


@pytest.mark.parametrize(
    "text", ["+contrast, gamma 1.2", " ['+ Contrast'; GAMMA=1.20]\r\n", "\uff0bcontrast\ngamma: 1.2,"]
)
def test_steps_as_people_type_them(text):
    assert parse_edit(text) == (Step("contrast", 1.05), Step("gamma", 1.2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma 1,2", "decimal point"),
        ("+hue", r"at '\+hue'"),
        ("black 1", "from 0 to 0.95"),
        ("+contrast " * 65, "at most 64"),
    ],
)
def test_steps_that_cannot_be_read(text, message):
    with pytest.raises(InputError, match=message):
        parse_edit(text)


@pytest.mark.slow
@given(st.lists(st.sampled_from(["black", "white", "gamma", "curve", "+contrast", " ", ",", ".", "0", "1", "5", "-"])))
def test_any_text_raises_nothing_but_a_refusal(pieces):
    with suppress(InputError):
        write_edit(parse_edit("".join(pieces)))


EXTREMES = "black 0.95,white 0.05,gamma 0.1,gamma 10,curve 0.5,curve 1.5,brightness 0,contrast 20,saturation 20"
EXTREMES += ",warmth 0.5,warmth 2,tint 0.5,tint 2,exposure 0.1,exposure 10,vibrance 0,vibrance 20"


@pytest.mark.slow
@given(st.lists(st.sampled_from(EXTREMES.split(",")), min_size=1))
def test_extreme_steps_give_pixels_in_range(steps):
    pixels = enhance(np.array(NOISE) / 255, 2, steps).image
    assert 0 <= pixels.min() <= pixels.max() <= 1


@pytest.mark.parametrize(
    "reply",
    [
        edits(["+contrast", "-saturation"]),
        "Try (+contrast,\n-saturation).",
        "1. +Contrast, \N{MINUS SIGN} saturation\nDone.",
    ],
)
def test_edits_as_models_write_them(reply):
    assert read_edits(reply) == [parse_edit("+contrast -saturation")]


@pytest.mark.slow
def test_the_starters_edits_improve_its_pictures():
    library, gains = open_library(), []
    for example in library:
        shown = enhance(library.thumbnail(example), steps=parse_edit(example.spoilt_by)).image
        with_edit, without = ColourAnalysis([as_pixels(shown)]).score([parse_edit(example.edit), ()])
        gains.append(with_edit - without)
        assert len(parse_edit(example.edit)) == 8
    assert np.median(gains) > 2


@pytest.mark.slow
def test_a_vlm_proposes_from_examples_and_the_scorer_picks(server, dull):
    server.script = [edits(DARKER, BRIGHTER)]
    result = enhance(dull, vlm="gemini")
    [call] = server.calls
    assert result.steps == parse_edit(BRIGHTER) and len(call.images) == 11 and call.text.count('{"edits": [["') == 10
    assert enhance(dull, vlm="gemini", instruction="moodier").steps == parse_edit(DARKER)
    assert "moodier" in server.calls[1].text


@pytest.mark.slow
def test_refinement_shows_the_edits_and_survives_a_late_failure(server, dull):
    server.script = [edits(DARKER), edits(BRIGHTER), Raw(400), "Lovely!"]
    result = enhance(dull, vlm="openai", rounds=5, examples=2)
    assert result.steps == parse_edit(BRIGHTER) and "Round 2 failed" in result.notes[0] and result.usage.calls == 2
    assert [len(call.images) for call in server.calls] == [3, 4, 5] and " scored -" in server.calls[1].text
    with pytest.raises(ReplyError, match="no usable edit"):
        enhance(dull, vlm="openai", examples=0)


@pytest.mark.slow
def test_the_in_process_model_writes_eight_steps(dull):
    result = enhance(dull, vlm="local", vlm_model=SMOL, examples=0, candidates=1, device="cpu")
    assert len(result.steps) == 8 and set(result.steps) <= set(SMALL_STEPS.values())


def test_the_command(dull, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    dull.crop((0, 0, 400, 300)).rotate(90, expand=True).save("a.png", icc_profile=profile, exif=exif)
    dull.save("b.gif", save_all=True, append_images=[dull.rotate(180)], duration=[50, 70])
    (tmp_path / "c.jpg").write_text("no picture")
    assert main(["enhance", ".", "--preview"]) == 1 and "c.jpg" in capsys.readouterr().err
    saved = Image.open("enhanced/a_enhanced.png")
    assert saved.tobytes() == enhance("a.png").image.tobytes() and saved.size == (400, 300)
    assert saved.info["icc_profile"] == profile and Image.open("enhanced/a_before_after.jpg").size == (800, 300)
    assert [frame.info["duration"] for frame in ImageSequence.Iterator(Image.open("enhanced/b_enhanced.gif"))] == [
        50,
        70,
    ]
    assert main(["enhance", "a.png", "b.gif", "--json", "--same-edit"]) == 0
    first, second = (json.loads(line)["steps"] for line in capsys.readouterr().out.splitlines())
    assert first == second and first


@pytest.mark.slow
def test_eval_prints_autocontrast_beside_each_figure(data, capsys):
    assert main(["eval", "colour", "--data", str(data), "--json"]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    tables = defaultdict(dict)
    for row in rows:
        [measure] = row["measures"].values()
        tables[row["table"].removesuffix(" (n=1)")][row["method"]] = measure["value"]
    dulled, cast = tables["GAICD, dulled"], tables["GAICD, green cast, a*b* only"]
    assert max(dulled["Cropper"], dulled["PIL autocontrast"]) < dulled["untouched"]
    assert cast["Cropper"] < cast["untouched"] / 2
    assert any(title.endswith("faces, dulled, % burnt") for title in tables)
