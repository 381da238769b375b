"""A folder run of `crop` or `formats`: what it says, its masks, and running it again."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from threading import Thread

import pytest
from pictures import contents, holds, mask_of
from PIL import Image

from cropper_core import Box
from cropper_core.cli import head_start
from cropper_core.engines import AnalysedImage
from cropper_core.jobs import review
from cropper_core.results import Crops

FAST = ("--engine", "fast")
LEFT, RIGHT = (10, 150, 60, 90), (330, 150, 60, 90)
EITHER_COMMAND = pytest.mark.parametrize(
    "arguments", [("crop", "--size", "90x160"), ("formats", "--format", "tall = 90x160")], ids=["crop", "formats"]
)


def save(picture, *names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        picture.save(name)


def marked(box):
    return Image.fromarray(mask_of((400, 400), box))


def boxes_in(out):
    records = map(json.loads, out.splitlines())
    crops = {Path(each["image"]).as_posix(): each.get("crop") or each["crops"][0] for each in records}
    return {name: Box(*map(crop.get, Box._fields)) for name, crop in crops.items()}


def captions_in(sheet):
    return re.findall(r"<figcaption>(.*?)</figcaption>", Path(sheet).read_text(), re.DOTALL)


@pytest.fixture
def doubted(command, rider, monkeypatch):
    """A folder in which each crop's doubt is its picture's name, in hundredths."""
    search = AnalysedImage.search
    crop = AnalysedImage.crop

    def marked_up(image, crops):
        doubt = int(image.view.path.stem) / 100
        return Crops(replace(each, doubt=doubt, notes=("Cuts <the dog>.",) * (doubt >= 0.5)) for each in crops)

    monkeypatch.setattr(AnalysedImage, "search", lambda image, *given: marked_up(image, search(image, *given)))
    monkeypatch.setattr(AnalysedImage, "crop", lambda image, *given: [marked_up(image, *crop(image, *given))])
    save(rider, "in/10.jpg", "in/49.jpg", "in/50.jpg", "in/90.jpg")
    Path("in/a&b.png").write_text("not a picture")


@EITHER_COMMAND
def test_doubt_is_in_the_json_the_last_line_and_the_sheet(command, doubted, arguments):
    status, out, err = command(*arguments, "in", "--json", "--review", *FAST)
    records = [json.loads(line) for line in out.splitlines()]
    assert [each.get("crops", [each])[0]["doubt"] for each in records] == [0.1, 0.49, 0.5, 0.9]
    sheet = Path("cropped/contact_sheet.html")
    assert status == 1 and err.splitlines()[-1] == f"cropper: 4 done, 2 doubtful, 1 failed. See {sheet}"
    captions = captions_in(sheet)
    assert [caption[:4] for caption in captions] == ["0.90", "0.50", "0.49", "0.10"]
    assert captions[0].endswith("90.jpg\nCuts &lt;the dog&gt;.") and "a&amp;b.png</b> Can" in sheet.read_text()
    assert list(contents(sheet.parent)) == [sheet.name]


def test_a_full_sheet_still_has_every_doubtful_crop(command, doubted, monkeypatch):
    monkeypatch.setattr(review, "USUAL_TILES", 1)
    command("crop", "in", "--review", "--out", "out", *FAST)
    assert [caption[:4] for caption in captions_in("out/contact_sheet.html")] == ["0.90", "0.50"]


@EITHER_COMMAND
def test_quiet_says_only_what_failed(command, doubted, arguments):
    assert command(*arguments, "in/90.jpg", "--quiet", *FAST) == (0, "", "")
    _, out, err = command(*arguments, "in", "--quiet", "--json", *FAST)
    assert len(out.splitlines()) == 4 and len(err.splitlines()) == 2 and "a&b.png" in err


@pytest.mark.parametrize(("terminal", "options", "shown"), [(1, [], True), (0, [], False), (1, ["--quiet"], False)])
def test_progress_is_drawn_only_on_a_terminal(command, rider, monkeypatch, terminal, options, shown):
    save(rider, "in/a.jpg", "in/b.jpg")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert ("2/2" in command("crop", "in", *options, *FAST)[2]) == shown


@EITHER_COMMAND
def test_each_picture_gets_its_own_mask(command, rider, arguments):
    save(rider, "in/a.jpg", "in/trip/a.jpg", "in/trip/b.jpg", "in/other/a.jpg")
    save(marked(LEFT), "in/masks/A.png")
    save(marked(RIGHT), "in/masks/trip/a_mask.png", "in/masks/b.jpg.png")
    status, out, err = command(*arguments, "in", "--mask", "in/masks", "--json", *FAST)
    boxes = boxes_in(out)
    assert holds(boxes["in/a.jpg"], LEFT) and holds(boxes["in/trip/a.jpg"], RIGHT)
    assert holds(boxes["in/trip/b.jpg"], RIGHT) and len(boxes) == 3
    assert status == 1 and f"{Path('in/other/a.jpg')}: {Path('in/masks')} has no mask" in err


@pytest.mark.parametrize("paths", ["in", "in/*"])
def test_masks_may_lie_among_the_pictures(command, rider, paths):
    save(rider, "in/a.png")
    save(marked(RIGHT), "in/a_mask.png")
    boxes = boxes_in(command("crop", paths, "--mask", "in", "--ratio", "1:2", "--json", *FAST)[1])
    assert list(boxes) == ["in/a.png"] and holds(boxes["in/a.png"], RIGHT)
    Path("in/a_mask.png").unlink()
    assert "no masks in in" in command("crop", paths, "--mask", "in", *FAST)[2]


@EITHER_COMMAND
@pytest.mark.parametrize("wish", [("--mask", "masks"), ("--shot", "half")], ids=["mask", "shot"])
def test_a_missing_subject_fails_is_skipped_or_is_noted(command, street, arguments, wish):
    save(street, "in/a.png")
    save(Image.new("RGB", (400, 400), "teal"), "in/b.png")
    save(marked(LEFT), "masks/a.png")
    for choice, status, files, said in [
        ("error", 1, 1, "1 failed."),
        ("skip", 0, 1, "0 failed, 1 skipped."),
        ("crop", 0, 2, "It is cropped without that."),
    ]:
        result = command(*arguments, "in", *wish, "--if-missing", choice, "--out", choice, *FAST)
        assert (result[0], len(contents(Path(choice)))) == (status, files) and said in result[2]
    printed = command("crop", "in/b.png", *wish, "--if-missing", "crop", "--json", *FAST)[1]
    assert json.loads(printed)["crops"][0]["doubt"] >= 0.5


def test_a_skipped_picture_has_a_line_for_each_format_and_is_on_the_sheet(command, rider):
    save(rider, "a.png")
    save(marked(LEFT), "masks/b.png")
    options = ["--ratio", "1:1", "--ratio", "2:1", "--mask", "masks", "--if-missing", "skip", "--json", "--review"]
    records = map(json.loads, command("crop", "a.png", *options, *FAST)[1].splitlines())
    assert [(each["ratio"], each["crops"]) for each in records] == [("1:1", []), ("2:1", [])]
    assert "Skipped</h2>\n<p><b>a.png</b> masks has no mask" in Path("cropped/contact_sheet.html").read_text()


@EITHER_COMMAND
def test_a_picture_may_have_nothing_to_keep(command, rider, arguments):
    save(rider, "in/a.png", "in/b.png", "in/c.png")
    save(marked(LEFT), "keep/a.png")
    save(marked(RIGHT), "keep/b.png")
    status, out, _ = command(*arguments, "in", "--keep", "keep", "--json", *FAST)
    first, second, _ = boxes_in(out).values()
    assert status == 0 and holds(first, LEFT) and holds(second, RIGHT)


@EITHER_COMMAND
def test_a_mask_with_words_is_refused_before_any_work(command, rider, arguments):
    save(rider, "a.png", "masks/a.png")
    status, _, err = command(*arguments, "a.png", "--mask", "masks", "--subject", "the dog")
    assert status == 1 and err.count("\n") == 1 and "use --keep" in err


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        (["crop", "--each", "--top", 2, "--ratio", "1:1"], "a_1x1_2_1.png"),
        (["crop", "--fill", 0.9, "--ratio", "4:1", "--pad", "outpaint", "--type", "jpg"], "a_4x1_mask.png"),
        (["formats", "--format", "strip = 400x50", "--extend", "--review"], "a_strip_mask.png"),
        (["subjects"], "a_subject_2.png"),
    ],
)
def test_a_rerun_takes_no_mask_or_numbered_file_for_a_source(command, rider, arguments, made):
    save(rider, "in/a.png")
    assert command(*arguments, "in", "--out", "in", *FAST)[0] == 0
    first = contents(Path("in"))
    assert "cropper: 1 done" in command(*arguments, "in", "--out", "in", *FAST)[2]
    assert made in first and contents(Path("in")) == first


def test_subjects_saves_a_mask_for_each_that_crop_leaves_alone(command, rider):
    save(rider, "in/a.png")
    subjects = json.loads(command("subjects", "in", "--out", "in", *FAST)[1])["subjects"]
    boxes = [Box(*map(each.get, Box._fields)).edges for each in subjects]
    assert len(boxes) > 1 and boxes == [Image.open(file).getbbox() for file in sorted(Path("in").glob("a_subject_*"))]
    assert "cropper: 1 done" in command("crop", "in", "--out", "in", *FAST)[2]


def test_decoding_ahead_passes_bad_files_and_stops_once_it_holds_enough(command, rider, monkeypatch):
    save(rider, *(f"in/{number}.png" for number in range(1, 10)))
    Path("in/0.png").touch()
    monkeypatch.setattr(head_start, "_MOST_PIXELS", 3 * 400 * 400)
    monkeypatch.setattr(head_start, "_DECODERS", 1)

    class Awaited(Thread):
        def start(self):
            super().start()
            self.join()

    monkeypatch.setattr(head_start, "Thread", Awaited)
    with head_start.decoding_ahead([Path("in")], []) as drafts:
        assert sorted(path.stem for path in drafts) == ["1", "2", "3"]
