"""Which files a run takes, and how it names what it saves."""

import errno
import os
import time
from multiprocessing import get_context
from pathlib import Path

import pytest
from pictures import contents

from cropper_core import bucket_folder
from cropper_core.support.storage import draft_for, keep_as_new, write_whole

FAST = ("--engine", "fast")


@pytest.fixture
def photos(tmp_path, street):
    def make(*names):
        for name in names:
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            street.reduce(4).save(path, "TIFF" if path.suffix == ".NEF" else "JPEG")
        return tmp_path / "in"

    return make


def test_systems_folders_are_skipped(command, photos, tmp_path):
    photos("a.jpg", "@eaDir/a.jpg/THUMB.jpg", "b/#recycle/c.jpg", "$RECYCLE.BIN/d.jpg", "__MACOSX/e.jpg", "@home/f.jpg")
    assert command("crop", "in", *FAST)[0] == 0
    assert contents(tmp_path / "cropped").keys() == {"a_crop.jpg", "@home/f_crop.jpg"}
    assert "THUMB" not in command("crop", "in/*", "--json", *FAST)[1]
    assert "THUMB" in command("crop", "in/@eaDir", "--json", *FAST)[1]


def test_pictures_that_we_cant_read_are_named(command, photos, tmp_path):
    others = {"b.jxl", "c.NEF", "d.psd"}
    folder = photos("a.jpg", "notes.txt", *others)
    status, _, err = command("crop", "in", *FAST)
    assert status == 1 and all(name in err for name in others) and "3 failed" in err and "notes.txt" not in err
    assert list(contents(tmp_path / "cropped")) == ["a_crop.jpg"]
    assert {record.source for record in bucket_folder(folder, tmp_path / "set", engine="fast").skipped} == others
    assert "raw file. Export it" in command("crop", "in/c.NEF", *FAST)[2]


@pytest.mark.parametrize("paths", ["in", "in/**/*.jpg"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["crop", "--ratio", "1.5", "--ratio", "16:9", "--top", 2, *FAST],
        ["formats", "--format", "my_banner = 200x100", *FAST],
        ["enhance", "--steps", "+contrast", "--preview"],
    ],
)
def test_a_rerun_into_the_source_folder_adds_nothing(command, photos, paths, arguments):
    folder = photos("a.jpg", "a_b.jpg", "trip/my_crop.jpg")
    assert command(*arguments, "--out", "in", paths)[0] == 0
    first = contents(folder)
    status, _, err = command(*arguments, "--out", "in", paths)
    assert status == 0 and contents(folder) == first and f"earlier output: {len(first) - 3}," in err


def test_earlier_output_of_other_settings_is_left_out_unless_it_is_asked_for(command, photos):
    photos("a.jpg", "a_1x1.jpg", "a_crop (2).jpg", "a_story_mask.png")
    assert command("crop", "in", "--out", "in", *FAST)[1].split() == [str(Path("in/a_crop.jpg"))]
    assert command("crop", "in/a_1x1.jpg", "--out", "in", *FAST)[1].split() == [str(Path("in/a_1x1_crop.jpg"))]
    assert len(command("crop", "in", "--out", "elsewhere", *FAST)[1].splitlines()) == 6


def test_wildcards_are_expanded(command, photos, tmp_path):
    photos("[2026]/a.jpg", "[2026]/b.jpg", "[2026]/c.jpeg", "2/d.jpg")
    assert command("crop", "in/[2026]/?.jpg", *FAST)[0] == 0
    assert contents(tmp_path / "cropped").keys() == {"a_crop.jpg", "b_crop.jpg"}
    status, _, err = command("crop", "in/*.png", *FAST)
    assert status == 1 and "*.png" in err


@pytest.mark.parametrize("held", [3, 10**6])
def test_replacing_an_open_file_is_retried_for_a_while(tmp_path, monkeypatch, held):
    (path := tmp_path / "file").write_bytes(b"old")
    replace, refusals = Path.replace, iter(range(held))

    def as_on_windows(draft, target):
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    if held == 3:
        write_whole(path, b"new")
    else:
        with pytest.raises(PermissionError):
            write_whole(path, b"new")
    assert contents(tmp_path) == {"file": b"new" if held == 3 else b"old"}


def no_links(*_):
    raise OSError(errno.EPERM, "Operation not permitted")


def slowly(step):
    """As on a network drive, which gives a rival time to take the name."""

    def delayed(*arguments):
        time.sleep(0.02)
        return step(*arguments)

    return delayed


def save_many(folder, writer, links, together):
    os.link = slowly(os.link) if links else no_links
    Path.replace = slowly(Path.replace)
    for number in range(20):
        with draft_for(target := folder / f"{number}.txt") as draft:
            draft.write_text(f"{writer} {number}")
            together.wait(30)
            keep_as_new(draft, target)


@pytest.mark.slow
@pytest.mark.parametrize("links", [True, False])
def test_two_processes_that_save_one_name_both_keep_their_file(tmp_path, links):
    context = get_context("spawn")
    together = context.Barrier(2)
    writers = [context.Process(target=save_many, args=(tmp_path, name, links, together)) for name in "ab"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(set(contents(tmp_path).values())) == len(contents(tmp_path)) == 40
