"""The command's arguments. Those that Python and the nodes have too come from their groups of options."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Container
from pathlib import Path
from typing import Any

from .. import __version__
from ..constraints.value import Constraints, SubjectKeywords
from ..jobs.options import (
    CLIP_RATIO,
    COLOUR_ROUNDS,
    BucketOptions,
    CameraOptions,
    ColourOptions,
    PasteOptions,
    SaveOptions,
)
from ..jobs.training_sets.options import ContentOptions, CurationOptions
from ..jobs.video.options import ClipOptions
from ..method.options import MethodOptions
from ..scorers import Scoring
from ..search.options import KEYLESS_ENGINES, EngineOptions, Selection
from ..support.options import Option, Options
from ..vlm.options import VLMOptions

_FLAGS = {"eight_bit": "--8-bit", "file_type": "--type"}
_METAVARS = {int: "N", float: "X", Path: "PATH"}


class ExactSize(str):
    """Text given as --size, kept apart from ratios while both stay in the order typed."""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="cropper", description="Finds the crop that a photographer would choose.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module, summary, add_arguments in (
        ("crop", "crop", "crop images", _crop),
        ("paste", "paste", "put edited crops back into their images", _paste),
        ("subjects", "subjects", "list the subjects of images, as JSON", _subjects),
        ("formats", "formats", "make a set of named formats at exact sizes", _formats),
        ("buckets", "buckets", "make a training set in aspect buckets", _buckets),
        ("reframe", "reframe", "crop videos, following the subject", _reframe),
        ("enhance", "enhance", "improve images' tone and colour", _enhance),
        ("eval", "evaluate", "measure quality on benchmarks", _evaluate),
        ("library", "library", "build and inspect example libraries", _library),
        ("doctor", "doctor", "check the set-up, and try the VLM you name", _doctor),
    ):
        command = commands.add_parser(name, help=summary)
        command.set_defaults(module=module)
        add_arguments(command)
    return parser


def flag_of(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _add_options(parser: Any, group: type[Options], *only: str, without: Container[str] = (), **defaults: Any) -> None:
    """One that isn't given is None, and the group fills in its default. `defaults` are those that a job overrides."""
    for name, option in group.options().items():
        if name in without or (only and name not in only):
            continue
        summary = _summary(option, defaults.get(name, option.default))
        if option.kind is bool:
            parser.add_argument(flag_of(name), dest=name, action="store_true", help=summary)
        else:
            metavar = _METAVARS.get(option.kind, name.upper())
            parser.add_argument(flag_of(name), dest=name, type=option.kind, metavar=metavar, help=summary)


def _summary(option: Option, default: Any) -> str:
    facts = [", ".join(option.choices)] if option.choices else []
    if isinstance(default, (int, float, str)) and option.kind is not bool and default != "":
        facts.append(f"default: {default}")
    return (option.help + (f" ({'; '.join(facts)})" if facts else "")).replace("%", "%%")


def _add_paths(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="Files, or folders to search in depth.")


def _add_files(parser: ArgumentParser, folder: str) -> None:
    add = parser.add_argument
    _add_paths(parser)
    add("--out", type=Path, metavar="DIR", help=f"Where to save. (default: {folder})")
    add("--json", action="store_true", help="Prints JSON lines, and saves nothing unless --out is given.")
    parser.set_defaults(usual_out=Path(folder))


def _add_quiet(parser: ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="Prints only failures, and any JSON.")


def _add_reports(parser: ArgumentParser) -> None:
    parser.add_argument("--review", action="store_true", help="Writes a contact sheet, with doubtful crops first.")
    _add_quiet(parser)


def _add_engine_with_method(parser: ArgumentParser) -> None:
    _add_options(parser, EngineOptions)
    method = parser.add_argument_group("the method, with a VLM")
    for group in (VLMOptions, MethodOptions, Scoring):
        _add_options(method, group)


def _crop(parser: ArgumentParser) -> None:
    _add_files(parser, "cropped")
    _add_reports(parser)
    add, options = parser.add_argument, Constraints.options()
    for name, kind, metavar in (("ratio", str, "W:H"), ("size", ExactSize, "WxH")):
        summary = f"{options[name].help} Repeatable."
        add(flag_of(name), action="append", default=[], dest="formats", type=kind, metavar=metavar, help=summary)
    _add_options(parser, Constraints, without=("ratio", "size"))
    add("--each", action="store_true", help="A crop for each person, or for each match of --subject.")
    _add_options(parser, Selection)
    _add_options(parser, SaveOptions)
    add("--trace", action="store_true", help="Adds each round's boxes, scores, reply and tokens to the JSON.")
    _add_engine_with_method(parser)


def _paste(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("image", type=Path, metavar="IMAGE", help="The picture that was cropped or, with --crops, a folder of them.")
    add("edited", type=Path, metavar="EDITED", help="The edited crop or, with --crops, a folder of them.")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--box", metavar="X,Y,W,H", help="Where the crop was, in the picture's pixels.")
    where.add_argument("--crops", type=Path, metavar="FILE", help="What `cropper crop --json --out DIR` printed.")
    add("--out", type=Path, default=Path("pasted"), metavar="DIR", help="Where to save. (default: pasted)")
    _add_quiet(parser)
    _add_options(parser, PasteOptions)
    _add_options(parser, SaveOptions)


def _subjects(parser: ArgumentParser) -> None:
    _add_paths(parser)
    _add_options(parser, Constraints, "subject")
    parser.add_argument("--out", type=Path, metavar="DIR", help="Saves a mask for each here.")
    _add_quiet(parser)
    _add_options(parser, EngineOptions, "engine", "device")


def _formats(parser: ArgumentParser) -> None:
    _add_files(parser, "cropped")
    _add_reports(parser)
    add = parser.add_argument
    add("--format", action="append", default=[], dest="formats", metavar="F", help="Like 'story = 9:16 title top'.")
    add(
        "--list", action="append", default=[], type=Path, metavar="FILE", help="A text file with a format on each line."
    )
    _add_options(parser, Constraints, "mask", *SubjectKeywords.__annotations__)
    add("--extend", action="store_true", help="Short for --pad outpaint.")
    _add_options(parser, SaveOptions)
    _add_options(parser, EngineOptions)


def _buckets(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="A folder of pictures and captions.")
    add("--out", type=Path, required=True, metavar="DIR", help="A new folder, or one to resume.")
    _add_options(parser, BucketOptions)
    _add_options(parser, ContentOptions)
    add("--drop", nargs="?", const=True, metavar="FLAGS", help=CurationOptions.options()["drop"].help)
    _add_options(parser, CurationOptions, "restore")
    add(flag_of("eight_bit"), action="store_true", help="Has no effect: every set has 8 bits a channel.")
    _add_options(parser, EngineOptions, "engine", "device")
    _add_quiet(parser)
    add("--ray", metavar="ADDRESS", help="Runs on this Ray cluster: auto, local or an address.")


def _reframe(parser: ArgumentParser) -> None:
    _add_files(parser, "reframed")
    _add_quiet(parser)
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--ratio", default=CLIP_RATIO, metavar="W:H", help=f"Width to height. (default: {CLIP_RATIO})")
    _add_options(shape, Constraints, "size")
    parser.add_argument("--mask", type=Path, metavar="PATH", help="What to follow, or a folder of one for each frame.")
    _add_options(parser, Constraints, "subject", "shot")
    _add_options(parser, ClipOptions, without=("fps",))
    _add_options(parser, CameraOptions)
    _add_options(parser, EngineOptions)


def _enhance(parser: ArgumentParser) -> None:
    _add_files(parser, "enhanced")
    _add_quiet(parser)
    _add_options(parser, ColourOptions)
    parser.add_argument("--same-edit", action="store_true", help="One edit for all, as the frames of a video need.")
    parser.add_argument("--preview", action="store_true", help="Also saves a small before-and-after picture.")
    _add_options(parser, SaveOptions)
    _add_options(parser, EngineOptions, "library", "device")
    method = parser.add_argument_group("the method, with a VLM")
    _add_options(method, VLMOptions)
    _add_options(method, MethodOptions, without=("preset",), rounds=COLOUR_ROUNDS)


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    sets = "gaicd, fcdb, flms, sacd, gnmc, heads or generated; or blunders or colour alone. (default: all found)"
    add("sets", nargs="*", metavar="SET", help=sets)
    add("--data", type=Path, required=True, metavar="DIR", help="A folder of sets by name, or one set's own folder.")
    add("--split", default="test", help="(default: test)")
    add("--limit", type=int, metavar="N", help="Only the first N images of each set.")
    add("--sheets", type=Path, metavar="DIR", help="Saves a contact sheet for each table here.")
    add("--ablations", action="store_true", help="The papers' ablations, with a VLM or with --engine fang.")
    add("--json", action="store_true", help="Prints JSON lines.")
    _add_engine_with_method(parser)


def _library(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    adding = actions.add_parser("add", help="make or extend a library; a rerun resumes")
    add = adding.add_argument
    add("library", type=Path, metavar="LIBRARY", help="Its folder.")
    add("set", nargs="?", metavar="SET", help="A benchmark: gaicd, fcdb, flms, sacd or gnmc.")
    add("--pairs", nargs=2, type=Path, metavar=("BEFORE", "AFTER"), help="Folders of originals and of your crops.")
    add("--boxes", type=Path, metavar="FILE", help="A CSV or JSON Lines list of pictures and boxes.")
    add("--data", type=Path, metavar="DIR", help="Where the benchmark is, or the pictures that --boxes lists.")
    add("--split", help="(default: train; FLMS has only test)")
    add("--limit", type=int, metavar="N", help="Only the first N images.")
    add("--encoder", metavar="NAME", help="An open_clip model, for a new library. (default: CLIP ViT-B/32)")
    _add_options(adding, EngineOptions, "device")
    info = actions.add_parser("info", help="say what a library holds")
    info.add_argument("library", nargs="?", type=Path, metavar="LIBRARY", help="(default: the starter library)")
    add = actions.add_parser("list", help="list the examples: id, crop, ratio and source").add_argument
    add("library", nargs="?", type=Path, metavar="LIBRARY", help="(default: the starter library)")
    add("--forgotten", action="store_true", help="List the forgotten ones instead.")
    add("--sheet", type=Path, metavar="FILE", help="Also save a JPEG of them, with their crops and ids.")
    add("--json", action="store_true", help="A line of JSON for each.")
    for name, purpose in (("forget", "stop examples from counting"), ("restore", "bring forgotten examples back")):
        add = actions.add_parser(name, help=purpose).add_argument
        add("library", type=Path, metavar="LIBRARY", help="Its folder.")
        add("ids", nargs="+", metavar="ID", help="From `cropper library list`. Eight digits are enough.")


def _doctor(parser: ArgumentParser) -> None:
    _add_options(parser, EngineOptions, "library", "device")
    _add_options(parser, VLMOptions, "vlm", "vlm_url", "vlm_model")
    timing = "Times these engines on the device, and compares their crops with the CPU's. (default: fast and best)"
    parser.add_argument("--benchmark", nargs="*", choices=list(KEYLESS_ENGINES), metavar="ENGINE", help=timing)
