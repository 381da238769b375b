import json
import shutil

import pytest
from pictures import contents
from PIL import Image

from cropper_core import Box, InputError, LibraryError, add_boxes, crop, forget, list_examples, remember, restore
from cropper_core.library.folder import STARTER, Library, open_library, parts_in

CLOSE_UP = Box(150, 0, 105, 130)


@pytest.fixture
def library(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "copy")


def test_forgetting_changes_no_file_and_can_be_undone(library):
    before, listed = contents(library), list_examples(library)
    gone = listed[5]
    assert forget(library, gone.id[:8].upper()) == [gone] and forget(library, gone.id) == []
    assert list_examples(library) == listed[:5] + listed[6:] and list_examples(library, forgotten=True) == [gone]
    assert contents(library).items() >= before.items()
    assert restore(library, gone.id) == [gone] and contents(library) == before and list_examples(library) == listed


def test_the_others_keep_their_embeddings(library):
    whole = Library(library, parts_in(library))
    forget(library, whole.example(5).id)
    rest = open_library(library)
    assert rest.example(5) == whole.example(6) and (rest.embeddings[5] == whole.embeddings[6]).all()


@pytest.mark.parametrize("slip", ["", "*", "0", "../library.json", "f" * 16])
def test_a_slip_forgets_nothing(library, slip):
    with pytest.raises(InputError, match=r"isn't an example's id|has no example"):
        forget(library, list_examples(library)[0].id, slip)
    assert not list_examples(library, forgotten=True)


def test_nothing_outside_a_users_library_is_changed(library, tmp_path, monkeypatch):
    first = list_examples(library)[0].id
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / first).write_text("mine")
    (library / "forgotten").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(LibraryError, match="is a link"):
        restore(library, first)
    (library / "forgotten").unlink()
    monkeypatch.setattr("cropper_core.library.forgetting.STARTER", library)
    with pytest.raises(LibraryError, match="starter"):
        forget(library, first)


def test_the_command(library, command):
    first = json.loads(command("library", "list", library, "--json")[1].splitlines()[0])
    assert Image.open(first["picture"]).format == "JPEG"
    assert command("library", "forget", library, first["id"])[0] == 0
    assert first["id"] not in command("library", "list", library)[1]
    assert "63 examples" in command("library", "info", library)[1]
    _, out, _ = command("library", "list", library, "--forgotten", "--sheet", library.parent / "sheet.jpg")
    assert out.split()[0] == first["id"] and Image.open(library.parent / "sheet.jpg").width < 250
    assert command("library", "restore", library, first["id"])[0] == 0 and len(open_library(library)) == 64


@pytest.mark.slow
def test_a_forgotten_choice_stops_steering_and_does_not_revive_an_older_one(street, tmp_path):
    mine = tmp_path / "mine"
    for box in (Box(0, 200, 150, 150), CLOSE_UP):
        remember(mine, street, box)
    steered = crop(street, engine="fast", library=mine)[0].box
    forget(mine, *(example.id for example in list_examples(mine)))
    assert crop(street, engine="fast", library=mine)[0].box == crop(street, engine="fast")[0].box != steered
    assert remember(mine, street, CLOSE_UP).added == 1
    assert crop(street, engine="fast", library=mine)[0].box == steered


@pytest.mark.slow
def test_a_rerun_leaves_it_forgotten_but_a_new_crop_counts(street, tmp_path):
    def add(width):
        (tmp_path / "list.csv").write_text(f"image,x,y,w,h\na.png,0,0,{width},400")
        return add_boxes(tmp_path / "mine", tmp_path / "list.csv")

    street.save(tmp_path / "a.png")
    add(200)
    [gone] = forget(tmp_path / "mine", list_examples(tmp_path / "mine")[0].id)
    assert add(200).forgotten == [gone.id] and not list_examples(tmp_path / "mine")
    assert add(300).added == 1 and [each.crop for each in list_examples(tmp_path / "mine")] == [(0, 0, 0.75, 1)]
