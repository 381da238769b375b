"""The manual's Python and commands, run as they are written, in a folder with the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from benchmark_layouts import write_layouts
from pictures import ROOT, SAMPLES, STREET_WOMAN, mask_of
from PIL import Image

import cropper_core
from cropper_core.cli.parser import build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& ) *(?:\.venv[/\\]\w+[/\\])?(cropper .*)", re.MULTILINE)
INLINE_COMMAND = re.compile(r"`(cropper [^`]*)`")
PLACEHOLDERS = {"COMMAND": "crop", "NAME": "ollama", "FOLDER": str(ROOT / "cropper_core" / "starter")}


def python_in(page):
    return [code for language, code in FENCE.findall(page.read_text(encoding="utf-8")) if language == "python"]


def commands_in(page):
    """Those in blocks, and then those in the text."""
    text = page.read_text(encoding="utf-8")
    lines = []
    for _, code in FENCE.findall(text):
        lines += COMMAND.findall(code)
    lines += INLINE_COMMAND.findall(FENCE.sub("", text))
    return list(dict.fromkeys(lines))


def arguments_of(line):
    words = shlex.split(line.partition(" > ")[0].replace("\\", "/"), comments=True)[1:]
    return [PLACEHOLDERS.get(word, word) for word in words]


def runnable(arguments):
    """One that is only named, as in "see `cropper eval`", is asked for its help."""
    only_named = len(arguments) == 1 and not arguments[0].startswith("-")
    return [*arguments, "--help"] if only_named else arguments


def pages_with(find):
    return pytest.mark.parametrize("page", [page for page in PAGES if find(page)], ids=lambda page: page.name)


@pytest.fixture
def files(tmp_path, monkeypatch, street, rider, server):
    """The files that the examples name. Every VLM that they name is the scripted server."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES, "docs/samples")
    shutil.copytree(ROOT / "workflows" / "samples", "workflows/samples")
    shutil.copy("workflows/samples/cropper_pan.mp4", "clip.mp4")
    for folder in ("photos", "frames", "originals", "before", "my_crops", "after"):
        (tmp_path / folder).mkdir()
    for name in ("photo.jpg", "1.png", "2.png", "photos/a.jpg", "frames/1.png", "originals/a.png", "before/a.png"):
        street.save(name)
    for name in ("my_crops/a.png", "after/a.png"):
        street.crop(STREET_WOMAN.edges).save(name)
    rider.save("other.jpg")
    rider.resize((512, 512)).save("edited.png")
    Image.fromarray(mask_of(street.size, STREET_WOMAN)).save("subject.png")
    (tmp_path / "boxes.csv").write_text("image,x,y,width,height\nother.jpg,20,20,300,300\n")

    data = write_layouts(tmp_path / "DATA")
    shutil.copy(data / "fcdb/cropping_testing_set.json", data / "fcdb/cropping_training_set.json")
    rider.resize((400, 300)).save(data / "gaicd/images/train/2.jpg")
    shutil.copytree(data / "flms", "FLMS_FOLDER")


@pytest.mark.slow
@pages_with(python_in)
def test_python_runs(page, files):
    """A page's blocks share their names, as in one session."""
    names = {}
    for code in python_in(page):
        exec(compile(code, page.name, "exec"), names)  # noqa: S102


@pytest.mark.slow
@pages_with(commands_in)
def test_commands_run(page, files, command, request):
    for line in commands_in(page):
        arguments = runnable(arguments_of(line))
        if "--ablations" in arguments and "--vlm" in arguments:
            request.getfixturevalue("laion")
        try:
            status, printed, errors = command(*arguments)
        except SystemExit as stop:
            status, errors = stop.code, "stopped by the parser"
        assert status == 0, f"{line}\n{errors}"
        if redirected := line.partition(" > ")[2]:
            Path(redirected).write_text(printed)


@pages_with(commands_in)
def test_commands_parse(page):
    for line in commands_in(page):
        try:
            build_parser().parse_args(runnable(arguments_of(line)))
        except SystemExit as stop:
            assert stop.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_missed(page):
    text = page.read_text(encoding="utf-8")
    blocks = FENCE.findall(text)
    assert 2 * len(blocks) == text.count("```")
    for language, code in blocks:
        assert len(COMMAND.findall(code)) == len(re.findall(r"\bcropper ", code)), code
        assert language == "python" or not re.search(r"^\s*(from \S+ )?import ", code, re.MULTILINE), code


def test_the_python_page_covers_every_public_name():
    text = FENCE.sub("", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"))
    assert set(cropper_core.__all__) - set(re.findall(r"`(\w+)[`(]", text)) == set()
