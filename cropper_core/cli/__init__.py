"""The `cropper` command. Only the chosen subcommand is imported, so that help is instant."""

from __future__ import annotations

import glob
import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import CropperError


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="cropper", description="Finds the crop that a photographer would choose.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    device = ArgumentParser(add_help=False)
    device.add_argument("--device", help="cpu, cuda or mps (default: the fastest there is)")

    vlm = ArgumentParser(add_help=False)
    add = vlm.add_argument_group("the VLM and its examples").add_argument
    add("--vlm", metavar="NAME", help="local, ollama, gemini, openai, one of your own endpoints, or none")
    add("--vlm-url", metavar="URL", help="an OpenAI-compatible server, which is sent no key")
    add("--vlm-model", metavar="NAME", help="(default: the endpoint's own)")
    add(
        "--library",
        type=Path,
        metavar="DIR",
        help="examples to follow, also with no VLM (default for a VLM: the starter)",
    )

    method = ArgumentParser(add_help=False, parents=[device, vlm])
    add = method.add_argument_group("the method, with a VLM").add_argument
    add("--instruction", metavar="TEXT", help="your wishes, like 'leave room for a title on the left'")
    add("--examples", type=int, metavar="K", help="examples to show (default: 10)")
    add("--retrieval", metavar="R", help="similar (the default) or random")
    add("--candidates", type=int, metavar="N", help="proposals a round (default: 5)")
    add("--rounds", type=int, metavar="N", help="rounds of refinement (default: 2 for crops, 0 for colour)")
    add("--patience", type=int, metavar="N", help="stop after N rounds with no gain; 0 never does (default: 1)")
    add("--temperature", type=float, metavar="T", help="(default: the model's own)")
    add("--seed", type=int, metavar="N", help="another seed asks afresh instead of using cached replies (default: 0)")
    method.add_argument("--json", action="store_true", help="print JSON lines, and nothing else, on standard output")

    shared = ArgumentParser(add_help=False, parents=[method])
    add = shared.add_argument_group("the method, for crops").add_argument
    add("--preset", metavar="P", help="default, or paper: its tuples, 10 rounds and no early stop")
    add("--scorer", metavar="S", help="ranker (the default), laion, blend, fang or fast")
    add("--laion-weight", type=float, metavar="W", help="LAION's share of a blend (default: 0.5)")
    shared.add_argument(
        "--engine", default="best", metavar="E", help="best (the default), fast, fang, or vlm, as --vlm implies"
    )

    depth = ArgumentParser(add_help=False)
    depth.add_argument(
        "--8-bit", action="store_true", dest="eight_bit", help="save deeper pictures at 8 bits a channel"
    )

    crop = commands.add_parser("crop", parents=[shared, depth], help="crop images")
    crop.set_defaults(module="crop", formats=[])
    add = crop.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="image files, or folders to search in depth")
    add("--ratio", action="append", dest="formats", metavar="R", help="like 16:9, or free (the default); repeatable")
    add("--size", action="append", dest="formats", type=ExactSize, metavar="WxH", help="output pixels; repeatable")
    add("--mask", type=Path, metavar="M", help="an image that marks the subject to keep")
    add("--margin", type=float, help="room around the subject, as a share of its longer side (default: 0.05)")
    add("--avoid", type=Path, metavar="M", help="an image that marks what must stay out")
    add("--min-size", metavar="WxH", help="the least crop size; one number sets both sides")
    add("--multiple-of", type=int, metavar="N", help="make both sides multiples of N")
    add("--tightness", type=float, metavar="T", help="from -1 (loosest) to 1 (closest) (default: 0)")
    add("--top", type=int, default=1, metavar="K", help="distinct crops per image and format (default: 1)")
    add("--out", type=Path, metavar="DIR", help="where to save (default: cropped; with --json, nothing is saved)")
    add("--trace", action="store_true", help="add each round's boxes, scores, reply and tokens to the JSON")

    _add_jobs(commands, device, depth)

    enhance = commands.add_parser("enhance", parents=[method, depth], help="improve images' tone and colour")
    enhance.set_defaults(module="enhance")
    add = enhance.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="image files, or folders to search in depth")
    add("--strength", type=float, default=1.0, metavar="S", help="from 0 to 2 (default: 1)")
    add("--steps", metavar="TEXT", help="apply these instead of choosing, like 'black 0.04, +contrast'")
    add("--same-edit", action="store_true", help="one edit for all, as the frames of a video need")
    add("--preview", action="store_true", help="also save a small before-and-after picture")
    add("--out", type=Path, metavar="DIR", help="where to save (default: enhanced; with --json, nothing is saved)")

    evaluate = commands.add_parser("eval", parents=[shared], help="measure quality on benchmarks")
    evaluate.set_defaults(module="evaluate")
    add = evaluate.add_argument
    add(
        "sets",
        nargs="*",
        metavar="SET",
        help="gaicd, fcdb, flms, sacd, gnmc, heads, generated (default: all found); or colour alone",
    )
    add("--data", type=Path, required=True, metavar="DIR", help="a folder of sets by name, or one set's own folder")
    add("--split", default="test", help="(default: test)")
    add("--limit", type=int, metavar="N", help="only the first N images of each set")
    add("--sheets", type=Path, metavar="DIR", help="save a contact sheet for each table here")
    add("--ablations", action="store_true", help="the papers' ablations, with a VLM or with --engine fang")

    library = commands.add_parser("library", help="build and inspect example libraries")
    library.set_defaults(module="library")
    actions = library.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", parents=[device], help="make or extend a library; a rerun resumes").add_argument
    add("library", type=Path, metavar="LIBRARY", help="its folder")
    add("set", nargs="?", metavar="SET", help="a benchmark: gaicd, fcdb, flms, sacd or gnmc")
    add("--pairs", nargs=2, type=Path, metavar=("BEFORE", "AFTER"), help="folders of originals and of your crops")
    add("--boxes", type=Path, metavar="FILE", help="a CSV or JSON Lines list of pictures and boxes")
    add("--data", type=Path, metavar="DIR", help="where the benchmark is, or the pictures that --boxes lists")
    add("--split", help="(default: train; FLMS has only test)")
    add("--limit", type=int, metavar="N", help="only the first N images")
    add("--encoder", metavar="NAME", help="an open_clip model, for a new library (default: ViT-B-32-quickgelu/openai)")
    add = actions.add_parser("info", help="say what a library holds").add_argument
    add("library", nargs="?", type=Path, metavar="LIBRARY", help="(default: the starter library)")

    doctor = commands.add_parser("doctor", parents=[device, vlm], help="check the set-up, and try the VLM you name")
    doctor.set_defaults(module="doctor")
    return parser


def _add_jobs(commands: Any, device: ArgumentParser, depth: ArgumentParser) -> None:
    keyless = ArgumentParser(add_help=False, parents=[device])
    keyless.add_argument("--engine", default="best", metavar="E", help="best (the default), fast or fang")
    job = ArgumentParser(add_help=False, parents=[keyless])
    add = job.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="files, or folders to search in depth")
    add("--library", type=Path, metavar="DIR", help="examples of your taste to follow")
    add("--json", action="store_true", help="print JSON lines, and save nothing unless --out is given")

    formats = commands.add_parser("formats", parents=[job, depth], help="make a set of named formats at exact sizes")
    formats.set_defaults(module="formats")
    add = formats.add_argument
    add("--format", action="append", default=[], dest="formats", metavar="F", help="like 'story = 9:16 title top'")
    add("--list", action="append", default=[], type=Path, metavar="FILE", help="a text file with a format on each line")
    add("--mask", type=Path, metavar="M", help="an image that marks the subject")
    add("--extend", action="store_true", help="where the subject can't fit, pad the picture and save a mask")
    add("--out", type=Path, metavar="DIR", help="where to save (default: cropped)")

    buckets = commands.add_parser("buckets", parents=[keyless, depth], help="make a training set in aspect buckets")
    buckets.set_defaults(module="buckets")
    add = buckets.add_argument
    add("source", type=Path, metavar="SOURCE", help="a folder of pictures and captions")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume")
    add("--buckets", default="sdxl", metavar="B", help="sd15, sdxl (the default) or flux")
    add("--pixels", type=int, metavar="N", help="the most pixels in a bucket, such as 589824 for 768x768")
    add("--multiple", type=int, metavar="N", help="what the sides are multiples of")
    add("--upscale", action="store_true", help="enlarge small pictures, which otherwise get smaller buckets")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster: auto, local or an address")

    reframe = commands.add_parser("reframe", parents=[job], help="crop videos, following the subject")
    reframe.set_defaults(module="reframe")
    add = reframe.add_mutually_exclusive_group().add_argument
    add("--ratio", default="9:16", metavar="R", help="(default: 9:16)")
    add("--size", metavar="WxH", help="output pixels")
    add = reframe.add_argument
    add("--mask", type=Path, metavar="M", help="an image that marks the subject, or a folder with one for each frame")
    add("--one-box", action="store_true", help="the same box for all the frames")
    add("--zoom", type=float, default=1.0, metavar="Z", help="from 1, the largest crop, to 8")
    add("--out", type=Path, metavar="DIR", help="where to save (default: reframed)")


def method_options(options: Namespace) -> dict[str, Any]:
    from ..engines import METHOD_OPTIONS

    return {name: getattr(options, name) for name in METHOD_OPTIONS}


class ExactSize(str):
    """Text given as --size, kept apart from ratios while both stay in the order typed."""


def _expanded(path: Path) -> list[Path]:
    """Windows' shells leave wildcards to the program. Brackets are common in names, so they stand for themselves."""
    if os.path.lexists(path) or not {"*", "?"} & set(str(path)):
        return [path]
    matches = glob.glob(str(path).replace("[", "[[]"), recursive=True)
    return sorted(map(Path, matches)) or [path]


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if "paths" in options:
        options.paths = [match for path in options.paths for match in _expanded(path)]
    # Pictures up to our own limit are expected, and a file's name may not fit the console's encoding.
    warnings.filterwarnings("ignore", r"Image size \(\d+ pixels\) exceeds")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(import_module(f".{options.module}", __name__).run(options))
    except CropperError as error:
        print(f"cropper: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
