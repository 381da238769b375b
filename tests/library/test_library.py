import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pytest
from pictures import SAMPLES, mask_of
from PIL import Image
from safetensors.numpy import save_file
from vlm_server import Handler, Raw, scripted_server

from cropper_core import Box, InputError, LibraryError, ModelError, crop
from cropper_core.cli import main
from cropper_core.constraints.value import Constraints
from cropper_core.imaging.pixels import as_pixels
from cropper_core.library import index, writing
from cropper_core.library.examples import Label
from cropper_core.library.folder import STARTER, open_library
from cropper_core.library.writing import Entry, add_examples
from cropper_core.method.retrieval import Query, retrieve
from cropper_core.scorers.encoders import load_encoder
from cropper_core.support.downloads import GitHubFile
from cropper_core.support.models import Models

LEFT, RIGHT = Box(20, 100, 60, 60), Box(300, 100, 60, 60)
LABELS = [
    *(Label(0.01 * n, 0, 1, 0.9, rating=n / 2) for n in (3, 9, 2, 7, 8, 4, 6)),
    Label(0, 0, 1, 0.56, ratio=16 / 9),
    Label(0.2, 0, 0.76, 1, ratio=9 / 16),
    Label(0, 0, 0.5, 0.7, subject=0),
    Label(0.5, 0, 1, 0.7, subject=1),
]
ENTRIES = [Entry(path, LABELS, [LEFT, RIGHT], path.stem, "MIT") for path in sorted(SAMPLES.glob("*.webp"))]


@pytest.fixture
def folder(tmp_path):
    add_examples(tmp_path / "library", ENTRIES, Models.on())
    return tmp_path / "library"


def found(folder, image, count=3, retrieval="similar", seed=0, unseen=False, **task):
    pixels = as_pixels(image)
    query, embedding = Query.of(pixels, Constraints.parse(**task)), load_encoder(Models.on()).embed([pixels])[0]
    return retrieve(open_library(folder), embedding, query, count, retrieval, seed, unseen)


@pytest.mark.slow
def test_examples_come_by_cosine_and_crops_by_the_tasks_rule(folder, rider):
    free = found(folder, rider)
    assert free[0].source == "rider" and free[0].similarity > 0.99 > free[1].similarity > free[2].similarity
    assert free[0].ratings == (4.5, 4, 3.5, 3, 2)
    assert found(folder, rider, ratio="2:1")[0].boxes.tolist() == [[0, 0, 1, 0.56]]
    assert found(folder, rider, ratio="3:5")[0].boxes.tolist() == [[0.2, 0, 0.76, 1]]
    assert found(folder, rider, mask=Box(250, 0, 9, 9))[0].boxes.tolist() == [[0.5, 0, 1, 0.7]]
    assert found(folder, rider, mask=Box(90, 0, 9, 9))[0].subject.centre.tolist() == [0.125, 0.325]
    assert {example.source for example in found(folder, rider, unseen=True)} == {"hiker", "street"}


@pytest.mark.slow
def test_random_retrieval_follows_the_seed(rider):
    first, again, other = ([x.source for x in found(None, rider, 10, "random", seed)] for seed in (1, 1, 2))
    assert first == again != other and len(set(first)) == 10


@pytest.mark.slow
def test_a_library_works_wherever_it_is_copied(folder, tmp_path, street):
    copy = shutil.move(folder, tmp_path / "shared with é")
    assert crop(street, vlm="none", library=copy, rounds=0, candidates=1)[0].box == Box(36, 0, 364, 360)


@pytest.mark.slow
@pytest.mark.parametrize("writes", range(1, 12))
def test_a_kill_at_any_write_leaves_a_library_that_a_rerun_finishes(tmp_path, monkeypatch, rider, writes):
    monkeypatch.setattr(writing, "PART_SIZE", 1)
    real, left = writing.write_whole, iter(range(writes - 1, -1, -1))

    def dying(path, content):
        real(path, content)
        if not next(left):
            (path.parent / ".cropper-1.part").write_bytes(b"half")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "write_whole", dying)
        add_examples(tmp_path, ENTRIES, Models.on())
    before = len(open_library(tmp_path))
    assert before == (writes - 1) // 5
    outcome = add_examples(tmp_path, ENTRIES, Models.on())
    assert (outcome.present, outcome.added) == (before, 3 - before) and len(found(tmp_path, rider, mask=LEFT)) == 3


@pytest.mark.slow
def test_two_writers_lose_nothing_and_repeat_nothing(tmp_path, rider):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda part: add_examples(tmp_path, part, Models.on()), [ENTRIES[:2], ENTRIES[1:]]))
    assert sorted(example.source for example in found(tmp_path, rider, 9)) == ["hiker", "rider", "street"]


@pytest.mark.slow
def test_the_command_builds_from_all_five_layouts(data, capsys):
    target = str(data / "mine")
    for name in ("gaicd", "fcdb", "flms", "sacd", "gnmc", "gaicd"):
        assert main(["library", "add", target, name, "--data", str(data), "--split", "test"]) == 0
    assert capsys.readouterr().err.endswith("0 examples added, 1 there already.\n")
    library = open_library(target)
    examples = {example.source.split()[0]: example for example in library}
    assert examples["GAICD"].labels[0] == Label(0.05, 0.0333, 0.95, 0.9667, 4.5)
    assert [label.ratio for label in examples["GNMC"].labels] == [16 / 9, 1]
    assert library.mask(examples["SACD"], 0).getbbox() == (100, 20, 150, 80)
    assert main(["library", "info", target]) == 0 and "5 examples, embedded by ViT-B-32" in capsys.readouterr().out


@pytest.mark.slow
def test_a_library_is_not_mixed_with_other_files_or_encoders(folder, tmp_path):
    with pytest.raises(LibraryError, match="holds other files"):
        add_examples(tmp_path, ENTRIES, Models.on())
    with pytest.raises(LibraryError, match="was built with the encoder"):
        add_examples(folder, ENTRIES, Models.on(), "RN50/openai")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "change", "message"),
    [
        ("library.json", lambda text: text.replace(b"1", b"2"), "format 2.*Update Cropper"),
        ("library.json", lambda text: b"[]", "damaged at library.json"),
        ("parts/*.safetensors", lambda content: content[:-9], "damaged at parts/"),
        ("parts/*.jsonl", lambda text: text.split(b"\n", 1)[1], "one embedding for each"),
        ("parts/*.jsonl", lambda text: text.replace(b'"id":"', b'"id":"../'), "16 hexadecimal digits"),
        ("parts/*.jsonl", lambda text: text.replace(b"null,1]", b'null,"/a"]'), "damaged at parts"),
        ("parts/*.jsonl", lambda text: text.replace(b"0.76", b"NaN"), "isn't a crop"),
        ("thumbnails/*", lambda content: content[:200], "damaged at thumbnails/"),
    ],
)
def test_a_damaged_library_says_so(folder, rider, pattern, change, message):
    path = next(folder.glob(pattern))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(LibraryError, match=message):
        found(folder, rider)


@pytest.mark.slow
def test_a_shared_library_cannot_reach_other_files(folder, tmp_path, rider):
    thumbnail = next(folder.glob("thumbnails/*"))
    thumbnail.symlink_to(thumbnail.rename(tmp_path / "private.jpg"))
    with pytest.raises(LibraryError, match="outside the library"):
        found(folder, rider)
    (folder / "library.json").write_text(json.dumps({"format": 1, "encoder": f"local-dir:{tmp_path}"}))
    with pytest.raises(InputError, match="open_clip has no model"):
        crop(rider, vlm="none", library=folder)


def test_the_starter_covers_every_task_with_credit():
    library = open_library()
    assert len(library) >= 60 and sum(path.stat().st_size for path in STARTER.rglob("*")) < 4e6
    for example in library:
        assert ", by " in example.source and example.licence in ("MIT", "CC-BY-4.0", "CC0-1.0")
        assert all(any(label[field] is not None for label in example.labels) for field in (4, 5, 6))
    fresh = load_encoder(Models.on()).embed([as_pixels(library.thumbnail(library.example(7)))])[0]
    assert library.embeddings[7] @ fresh > 0.97


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="faiss is used only on Linux")
def test_faiss_finds_what_the_exact_search_finds(monkeypatch):
    rows = np.random.default_rng(0).normal(1, size=(20_020, 64)).astype(np.float32)
    queries, rows = np.split(rows / np.linalg.norm(rows, axis=1, keepdims=True), [20])
    exact = index.Index(rows)
    monkeypatch.setattr(index, "LARGE", 10_000)
    quick = index.Index(rows)
    assert quick._codes.ntotal == len(rows) and exact.nearest(queries[0], 3)[0] == (rows @ queries[0]).argmax()
    assert np.mean([np.isin(quick.nearest(query, 10), exact.nearest(query, 10)) for query in queries]) >= 0.95


def test_a_download_is_kept_only_with_the_pinned_hash(home, monkeypatch):
    served = [b"tampered", b"weights"]
    monkeypatch.setattr(Handler, "do_GET", lambda handler: handler.answer(Raw(200, served.pop(0))))
    with scripted_server() as host:
        file = GitHubFile("maker/repo", "abc", "head.pth", "head.pth", sha256(b"weights").hexdigest(), host.url)
        with pytest.raises(ModelError, match="expected hash"):
            file.read()
        assert file.on_disk() is None and file.read() == b"weights"
    assert file.read() == b"weights"


@pytest.mark.slow
def test_format_1_opens(tmp_path, street):
    """Written out here, so that it stays format 1 whatever the writer becomes."""
    for name in ("parts", "thumbnails", "masks"):
        (tmp_path / name).mkdir()
    (tmp_path / "library.json").write_text('{"format": 1, "encoder": "ViT-B-32-quickgelu/openai"}')
    labels = "[[0,0,0.5,1,4.2,null,null],[0,0.1,1,0.6,null,2,null],[0.2,0,1,1,null,null,0]]"
    line = f'{{"id":"0123456789abcdef","source":"a","licence":"MIT","labels":{labels}}}\r\n'
    (tmp_path / "parts/a.jsonl").write_bytes(line.encode())
    save_file({"embeddings": np.eye(1, 512, dtype=np.float16)}, tmp_path / "parts/a.safetensors")
    street.save(tmp_path / "thumbnails/0123456789abcdef.jpg")
    Image.fromarray(mask_of(street.size, RIGHT)).save(tmp_path / "masks/0123456789abcdef-0.png")
    shown = [found(tmp_path, street, **task)[0].boxes.tolist() for task in ({}, {"ratio": 2}, {"mask": LEFT})]
    assert shown == [[[0, 0, 0.5, 1]], [[0, 0.1, 1, 0.6]], [[0.2, 0, 1, 1]]]
