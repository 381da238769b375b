"""A rerun leaves a set true to its source, and keeps what the user did to it."""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from pictures import contents
from PIL import Image

from cropper_core import bucket_folder

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path, street, rider):
    (folder := tmp_path / "in").mkdir()
    for name, picture in (("a", street), ("b", rider)):
        picture.save(folder / f"{name}.jpg")
        (folder / f"{name}.txt").write_text(name)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(source, out):
    return lambda **options: bucket_folder(source, out, pixels=256**2, multiple=32, engine="fast", **options)


def seen(out):
    """The pictures and captions that a trainer would find."""
    return {name for name in contents(out) if name[0] != "." and name.endswith((".jpg", ".png", ".gif", ".txt"))}


def test_an_idle_rerun_changes_nothing(run, out):
    run()
    before = contents(out)
    assert run().resumed == 2 and contents(out) == before


def test_a_renamed_source_takes_its_edits_and_its_deletion_along(run, source, out):
    (source / "a.txt").unlink()
    run()
    (out / "a.txt").write_text("from a tagger")
    (out / "a.jpg").write_text("retouched")
    (out / "b.jpg").unlink()
    (source / "sub").mkdir()
    (source / "a.jpg").rename(source / "sub" / "c.jpg")
    (source / "b.jpg").rename(source / "d.jpg")
    run()
    assert {name: (out / name).read_text() for name in seen(out)} == {
        "sub/c.jpg": "retouched",
        "sub/c.txt": "from a tagger",
    }


@pytest.mark.parametrize("swapped", [True, False])
def test_renumbered_sources_keep_their_own_edits(run, source, out, swapped):
    run()
    before = contents(out)
    for stem in "ab":
        (out / f"{stem}.txt").write_text(f"{stem}, edited")
    (source / "a.jpg").rename(source / "away")
    (source / "b.jpg").rename(source / "a.jpg")
    if swapped:
        (source / "away").rename(source / "b.jpg")
    run()
    after, place = contents(out), "b" if swapped else ".set-aside/a"
    assert (after["a.jpg"], after["a.txt"]) == (before["b.jpg"], b"b, edited")
    assert (after[f"{place}.jpg"], after[f"{place}.txt"]) == (before["a.jpg"], b"a, edited")
    assert len(seen(out)) == (4 if swapped else 2)


@pytest.mark.parametrize("side", ["in", "out"])
def test_a_deleted_caption_doesnt_give_the_picture_twice(run, tmp_path, out, side):
    run()
    (out / "a.jpg").write_text("retouched")
    (tmp_path / side / "a.txt").unlink()
    run()
    assert seen(out) - {"b.jpg", "b.txt"} == ({"a.jpg"} if side == "in" else {"a.jpg", "a.txt"})
    assert (out / "a.jpg").read_text() == "retouched"


def test_a_deleted_sources_picture_is_set_aside_and_returns_with_it(run, source, out, tmp_path):
    run()
    made = (out / "a.jpg").read_bytes()
    (out / "a.txt").write_text("edited")
    (source / "a.jpg").rename(tmp_path / "away.jpg")
    result = run()
    assert "a.jpg" not in seen(out) and (out / ".set-aside" / "a.jpg").read_bytes() == made
    assert [record.source for record in result.records] == ["b.jpg"] and ".set-aside/a.jpg" in result.warnings[0]
    (tmp_path / "away.jpg").rename(source / "a.jpg")
    run()
    assert (out / "a.jpg").read_bytes() == made and (out / "a.txt").read_text() == "edited"


def test_a_source_that_has_become_unreadable_keeps_its_output(run, source, out, rider):
    run()
    made = (out / "a.jpg").read_bytes()
    (source / "a.jpg").write_text("damaged")
    for _ in range(2):
        assert "stays in the set" in run().warnings[0] and (out / "a.jpg").read_bytes() == made
    rider.save(source / "a.jpg")
    assert not run().warnings and (out / "a.jpg").read_bytes() == (out / "b.jpg").read_bytes()


def test_a_picture_deleted_from_the_set_stays_out_until_it_is_restored(run, source, out):
    run()
    (out / "a.jpg").unlink()
    assert "deleted: 1" in str(run()) and seen(out) == {"b.jpg", "b.txt"}
    (source / "a.txt").write_text("mended")
    run()
    assert seen(out) == {"b.jpg", "b.txt"}
    run(restore=True)
    assert seen(out) == {"a.jpg", "a.txt", "b.jpg", "b.txt"} and (out / "a.txt").read_text() == "mended"


def test_another_picture_under_a_deleted_ones_name_is_let_in(run, source, out, street):
    run()
    (out / "a.jpg").unlink()
    run()
    street.rotate(180).save(source / "a.jpg")
    assert len(run().pictures) == 2 and "a.jpg" in seen(out)


def test_a_linked_folder_is_named_and_what_it_gave_stays(run, source, out, tmp_path):
    (source / "sub").mkdir()
    (source / "a.jpg").rename(source / "sub" / "a.jpg")
    run()
    (source / "sub").rename(tmp_path / "elsewhere")
    (source / "sub").symlink_to(tmp_path / "elsewhere")
    assert [line[:25] for line in run().warnings] == ["Skipped sub. It is a link"] and "sub/a.jpg" in seen(out)
    (source / "sub").unlink()
    assert not run().skipped


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [("metadata.jsonl", "", '{{"file_name": "{}", "text": "{}"}}\n'), ("metadata.csv", "file_name,text\n", "{},{}\n")],
)
def test_metadata_follows_the_source_and_the_set_until_it_is_edited(run, source, out, street, name, head, row):
    street.rotate(180).save(source / "c.gif")
    (source / name).write_text(head + row.format("a.jpg", "old"))
    run()
    (source / name).write_text(head + "".join(row.format(each, "new") for each in ("a.jpg", "b.jpg", "c.gif")))
    (out / "b.jpg").unlink()
    run()
    assert (out / name).read_text() == head + row.format("a.jpg", "new") + row.format("c.png", "new")
    (out / name).write_text("mine")
    assert not run().warnings
    (source / name).write_text(head + row.format("a.jpg", "newer"))
    assert run().outdated == [name] and (out / name).read_text() == "mine"


def test_dropping_is_asked_for_and_can_be_undone(run, source, out, street):
    street.reduce(2).save(source / "0.jpg", quality=50)
    (source / "0.txt").write_text("copy")
    assert [record.duplicate_of for record in run().pictures] == ["a.jpg", None, None]
    (out / "0.txt").write_text("edited")
    assert "dropped: 1" in str(run(drop="duplicate")) and "0.jpg" not in seen(out)
    assert run(drop="duplicate").resumed == 3 and "0.jpg" not in seen(out)
    run()
    assert "0.jpg" in seen(out) and (out / "0.txt").read_text() == "edited"
    run(drop="duplicate")
    (source / "a.jpg").unlink()
    assert [record.output for record in run(drop="duplicate").pictures] == ["0.jpg", "b.jpg"] and "0.jpg" in seen(out)


@pytest.mark.parametrize("stale", [False, True])
def test_a_set_made_by_0_4_0_resumes(tmp_path, stale):
    shutil.copytree(Path(__file__).with_name("set_from_0_4_0"), tmp_path, dirs_exist_ok=True)
    source, out = tmp_path / "in", tmp_path / "set"
    # Its stamps hold the sources' times, and its settings a digest of where they lay.
    for path in tmp_path.rglob("*.*"):
        os.utime(path, ns=(10**18, 10**18))
    settings = json.loads((out / ".cropper-settings").read_text())
    settings["source"] = sha256(bytes(source.resolve())).hexdigest()[:8]
    (out / ".cropper-settings").write_text(json.dumps(settings))
    (out / "sub" / "c.png").write_text("retouched")
    if stale:
        (source / "metadata.jsonl").write_text('{"file_name": "b.gif", "text": "new"}\n')
    result = bucket_folder(source, out, pixels=64**2, multiple=16, engine="fast")
    assert result.resumed == 2 and seen(out) == {"a.png", "a.txt", "a-masklabel.png", "b.png", "sub/c.png"}
    assert [record.source for record in result.records] == ["a.png", "b.gif", "sub/c.png"]
    assert result.records[1].box == [0, 16, 80, 80] and Image.open(out / "b.png").size == (64, 64)
    assert (out / "sub" / "c.png").read_text() == "retouched"
    assert json.loads((out / "metadata.jsonl").read_text()) == {"file_name": "b.png", "text": "new" if stale else "b"}
    assert list(result.set_aside) == ["metadata.jsonl"] * stale
    assert bucket_folder(source, out, pixels=64**2, multiple=16, engine="fast").resumed == 3
