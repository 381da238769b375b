import io
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import SAMPLES, STREET_HEAD, box_iou, holds, panned
from PIL import Image, ImageEnhance, ImageOps
from vlm_server import boxes

from cropper_core import Box, InputError, add_boxes, add_pairs, crop, remember
from cropper_core.constraints.value import Constraints
from cropper_core.engines import load_engine
from cropper_core.geometry import frame, iou
from cropper_core.imaging.pixels import as_pixels
from cropper_core.library.box_lists import read_rows
from cropper_core.library.folder import open_library
from cropper_core.library.matching import find_crop
from cropper_core.library.taste import taste_of

CLOSE_UP = Box(150, 0, 105, 130)


def recompressed(picture, scale=1.0):
    file = io.BytesIO()
    picture.resize((round(picture.width * scale), round(picture.height * scale))).save(file, "JPEG", quality=50)
    return Image.open(file)


def crops_in(folder):
    return sorted(
        (example.source, *np.round(label[:4], 2)) for example in open_library(folder) for label in example.labels
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("box", "scale"),
    [((40, 10, 250, 330), 0.5), ((0, 0, 400, 400), 0.3), ((170, 5, 70, 70), 3), ((0, 290, 400, 90), 1)],
)
def test_a_resized_recompressed_copy_is_found(street, box, scale):
    copy = recompressed(ImageEnhance.Brightness(street.crop(Box(*box).edges)).enhance(1.1), scale)
    assert iou(find_crop(as_pixels(street), as_pixels(copy)) * frame(street.size), np.array(Box(*box).edges)) > 0.97


@pytest.mark.slow
def test_pairs_are_found_by_name_and_strangers_are_refused(street, rider, tmp_path):
    for name, picture in {
        "before/a.png": street,
        "before/a_b.jpg": rider,
        "after/A-edit.jpg": recompressed(street.crop((100, 0, 300, 200)), 2),
        "after/a_b (1).png": rider.crop((0, 100, 400, 300)),
        "after/a_other.png": rider.crop((0, 0, 200, 200)),
        "after/a_mirrored.png": ImageOps.mirror(street),
        "after/a_flat.png": Image.new("RGB", (99, 99)),
        "after/lost.png": street,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        picture.save(tmp_path / name)
    outcome = add_pairs(tmp_path / "mine", tmp_path / "before", tmp_path / "after")
    assert crops_in(tmp_path / "mine") == [("a.png", 0.25, 0, 0.75, 0.5), ("a_b.jpg", 0, 0.25, 1, 0.75)]
    reasons = [
        "a_flat.png: The crop is too plain",
        "a_mirrored.png: It isn't",
        "a_other.png: It isn't",
        "lost.png: No original",
    ]
    assert all(reason in refusal for reason, refusal in zip(reasons, sorted(outcome.refused), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "image,x,y,width,height\nsub/été.jpg,10,20,100.5,200\n".encode(),
        "sep=;\r\nMy crops;;\r\n\r\nFile name;X;Y;W;H;\r\nsub\\été.jpg;10;20;100,5;200;\r\n;;;;\r\n".encode(
            "utf-8-sig"
        ),
        'path\tleft\ttop\tright\tbottom\r\n"sub/été.jpg"\t10\t20\t110.5\t220\r\n'.encode("utf-16"),
        '{"image": "sub/été.jpg", "x": 10, "y": "20", "width": 100.5, "height": 200}\r\n\r\n'.encode("utf-8-sig"),
        "image,width,height,x,y,w,h\nsub/été.jpg,640,480,10,20,100.5,200".encode(),
        json.dumps([{"file": "sub/été.jpg", "box": [10, 20, 100.5, 200]}], indent=2).encode(),
    ],
)
def test_lists_as_they_are_really_saved(tmp_path, content):
    (tmp_path / "list").write_bytes(content)
    [row] = read_rows(tmp_path / "list")
    assert (row.image, row.edges.tolist(), row.ratio) == ("sub/été.jpg", [10, 20, 110.5, 220], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,1,2,3,4", "no row names the columns"),
        ("image,x,y,width,height\na.jpg,12.5,10,60,80", "may be percent or pixels"),
        ("image,x,y,w,h\na.jpg,0.5,0.5,0.8,0.9\nb.jpg,0.3,0.3,0.4,0.4", "as YOLO writes them"),
        ("image,class,x,y,w,h\na.jpg,0,0.3,0.3,0.4,0.4", "as YOLO writes them"),
        ("image,x,y,w,h\n", "lists no boxes"),
        ("image;x;y;w;h\na.jpg;0;0;1.024;768", "line 2: w is '1.024', which may be thousands"),
        ("image,x,y,w,h\na.jpg,0,0,10,5,20", "line 2: it needs"),
        ("image,x,y,w,h\n\na.jpg,0,nan,10,5", "line 3: y is 'nan'"),
        ('{"image": "a", "box": [0, 0, 1, 1]}\n\n{"image": ', "line 3: this isn't JSON"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / "list")


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,w,h\na.jpg,10%,20 %,50%,60%",
        "image,x (%),y (%),width (%),height (%)\na.jpg,10,20,50,60",
        "image,left_pct,top_pct,right_pct,bottom_pct\na.jpg,10,20,60,80",
        '{"image": "a.jpg", "x": 10, "y": 20, "width": 50, "height": 60, "original_width": 640}',
        "image,class,x_center,y_center,width,height\na.jpg,0,0.35,0.5,0.5,0.6",
        "image,cx,cy,w,h\na.jpg,35%,50%,50%,60%",
    ],
)
def test_percent_and_centres_give_the_same_shares(tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert read_rows(tmp_path / "list")[0].edges == pytest.approx([0.1, 0.2, 0.6, 0.8])


def test_small_boxes_that_say_px_are_pixels(tmp_path):
    (tmp_path / "list").write_text("image,x (px),y (px),w (px),h (px)\na.jpg,10,20,50,60")
    assert read_rows(tmp_path / "list")[0].edges.tolist() == [10, 20, 60, 80]


@pytest.mark.parametrize(("name", "encoding"), [("照片", "gbk"), ("щит", "cp1251"), ("été", "cp1252")])
def test_a_list_in_an_old_code_page_is_refused_with_the_remedy(tmp_path, name, encoding):
    (tmp_path / "list").write_text(f"image,x,y,w,h\n{name}.jpg,0,0,200,200", encoding=encoding)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_rows(tmp_path / "list")


@pytest.mark.slow
@given(st.lists(st.integers(101, 9999), min_size=4, max_size=4), st.sampled_from(",;\t"), st.text('019,;."[]{}\n-ea'))
def test_a_row_is_read_right_or_the_list_refused_whatever_follows(tmp_path_factory, box, separator, rest):
    path = tmp_path_factory.getbasetemp() / "list"
    rows = "".join(separator.join(map(str, row)) + "\n" for row in (["image", *"xywh"], ["a.jpg", *box]))
    path.write_text(rows)
    [row] = read_rows(path)
    assert tuple(row.edges) == Box(*box).edges
    path.write_text(rows + rest)
    with suppress(InputError):
        assert tuple(read_rows(path)[0].edges) == Box(*box).edges


@pytest.mark.slow
@given(st.sampled_from([b"image,x,y,w,h\n", b'{"image":"a","box":']), st.binary(max_size=6))
def test_scraps_are_refused(tmp_path_factory, start, rest):
    (path := tmp_path_factory.getbasetemp() / "list").write_bytes(start + rest)
    with pytest.raises(InputError):
        read_rows(path)


@pytest.mark.slow
def test_two_copies_of_one_shape_both_count_and_a_rerun_adds_nothing(street, tmp_path):
    (tmp_path / "after").mkdir()
    street.crop((0, 0, 200, 200)).save(tmp_path / "after/street_a.png")
    street.crop((100, 0, 300, 200)).save(tmp_path / "after/street_b.png")
    first, second = (add_pairs(tmp_path / "mine", SAMPLES, tmp_path / "after") for _ in range(2))
    assert (first.added, first.present, second.added, second.present) == (2, 0, 0, 2)
    assert len(crops_in(tmp_path / "mine")) == 2


@pytest.mark.slow
def test_a_short_list_in_another_script_and_in_shares(tmp_path):
    (tmp_path / "list").write_bytes("image,x,y,w,h\r\nщит.jpg,0.100,0.000,0.900,1.000\r\n".encode())
    [row] = read_rows(tmp_path / "list")
    assert (row.image, row.edges.tolist()) == ("щит.jpg", [0.1, 0, 1, 1])


@pytest.mark.slow
def test_copies_of_two_shapes_both_count_in_a_library_under_home(street, tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.expanduser", lambda path: Path(str(path).replace("~", str(tmp_path))))
    for edges in ((0, 0, 200, 200), (0, 0, 400, 200), (100, 0, 300, 200)):
        street.crop(edges).save(tmp_path / "after.png")
        add_pairs("~/mine", SAMPLES / "street.webp", tmp_path / "after.png")
    assert [row[1:] for row in crops_in(tmp_path / "mine")] == [(0, 0, 1, 0.5), (0.25, 0, 0.75, 0.5)]


@pytest.mark.slow
def test_a_corrected_list_replaces_its_earlier_boxes(command, tmp_path):
    for width in (200, 100, 200):
        (tmp_path / "list.csv").write_text(
            f"image,x,y,w,h\nstreet.webp,0,0,{width},400\nrider.webp,0,0,900,9\nno.png,0,0,1,1"
        )
        status, _, err = command("library", "add", "mine", "--boxes", "list.csv", "--data", SAMPLES)
        assert status == 1 and "line 3: the box is empty, or not inside" in err and "no.png: No such file" in err
        assert crops_in("mine") == [("street.webp", 0, 0, width / 400, 1)]
    assert add_boxes("mine", "list.csv", SAMPLES).present == 1


@pytest.fixture
def close_ups(street, tmp_path):
    places = [0, 90, 200]
    for pixels, at in zip(panned(street, places, (640, 400)), places, strict=True):
        remember(tmp_path / "mine", pixels, CLOSE_UP._replace(x=CLOSE_UP.x + at))
    return tmp_path / "mine"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["best", "fast"])
def test_a_library_steers_the_keyless_engines(close_ups, street, engine):
    [unseen], wanted = panned(street, [330], (760, 400)), CLOSE_UP._replace(x=CLOSE_UP.x + 330)
    steered, plain = (crop(unseen, engine=engine, library=library)[0].box for library in (close_ups, None))
    assert box_iou(steered, wanted) > 0.5 and box_iou(plain, wanted) < 0.2
    wide = crop(unseen, "16:9", engine=engine, library=close_ups)[0].box
    assert wide.height < 220 and holds(wide, STREET_HEAD._replace(x=STREET_HEAD.x + 330))


def test_a_library_is_studied_once_and_again_only_where_it_changed(close_ups, street, rider, home):
    ranker, looks = load_engine("fast").scorer, []

    def after_a_restart():
        taste_of.cache_clear()
        looks.clear()
        with ranker.backbone.register_forward_hook(lambda _, given, __: looks.extend(given[0])):
            best = crop(street, engine="fast", library=close_ups)[0]
        return best, len(looks) - 1

    first, studied = after_a_restart()
    assert studied == 3 and after_a_restart() == (first, 0)
    [kept] = (home / "studies").iterdir()
    for damage in (b"", b"{}", b"[[1, 2]]", kept.read_bytes()[:99]):
        kept.write_bytes(damage)
        assert after_a_restart() == (first, 3)
    remember(close_ups, rider, CLOSE_UP)
    assert after_a_restart()[1] == 1
    rider.save(next((close_ups / "thumbnails").iterdir()), quality=30)
    assert after_a_restart()[1] == 1


def test_a_study_that_cannot_be_kept_is_still_used(close_ups, street, home, caplog):
    (home / "studies").write_text("in the way")
    assert crop(street, engine="fast", library=close_ups)[0].box.width < 200
    assert "can't keep the study" in caplog.text


def starter_picture(name):
    library = open_library()
    return next(library.thumbnail(example) for example in library if example.source.startswith(name))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["best", "fast"])
def test_a_taste_in_portraits_is_not_forced_on_other_pictures(close_ups, engine):
    for picture in map(starter_picture, ("coffee", "picosdeeuropa")):
        [steered] = crop(picture, engine=engine, library=close_ups)
        assert steered.box == crop(picture, engine=engine)[0].box and "its taste isn't applied" in steered.notes[0]


@pytest.mark.slow
def test_each_kind_of_picture_follows_its_own_examples(close_ups, street):
    cup, corner = starter_picture("coffee"), Box(250, 150, 240, 180)
    remember(close_ups, cup, corner)
    assert box_iou(crop(cup, library=close_ups)[0].box, corner) > 0.8
    assert box_iou(crop(street, library=close_ups)[0].box, CLOSE_UP) > 0.5


@pytest.mark.slow
def test_taste_in_composition_is_of_size_and_not_of_place(close_ups, street):
    image = load_engine("fast", library=close_ups).analyse(street)
    candidates = np.array([CLOSE_UP.edges, CLOSE_UP._replace(x=0, y=250).edges, (0, 0, 400, 400)], dtype=float)
    on_head, elsewhere, whole = image.steered(Constraints()).composition(candidates) - image.analysis.composition(
        candidates
    )
    assert on_head == pytest.approx(elsewhere, abs=1e-4) and elsewhere > whole + 0.5


@pytest.mark.slow
def test_a_ratio_that_was_imposed_is_not_taken_for_taste(street, rider, tmp_path):
    remember(tmp_path / "mine", rider, crop(rider, "9:16")[0].box, "9:16")
    assert crop(street, library=tmp_path / "mine")[0].box.width > 300


@pytest.mark.slow
def test_a_library_steers_what_a_vlm_sees_and_which_proposal_wins(close_ups, server, street):
    server.script = [boxes((0, 0, 1000, 1000), (375, 0, 640, 325))]
    assert box_iou(crop(street, vlm="openai", library=close_ups, rounds=0)[0].box, CLOSE_UP) > 0.9
    assert len(server.calls[0].images) == 4 and crop(street, vlm="openai", rounds=0)[0].box.width == 400


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["blend", "laion", "fang"])
def test_every_scorer_follows_the_library(close_ups, server, street, laion, scorer):
    server.script = [boxes((0, 0, 1000, 1000), (375, 0, 640, 325))]
    assert box_iou(crop(street, vlm="openai", library=close_ups, rounds=0, scorer=scorer)[0].box, CLOSE_UP) > 0.9
