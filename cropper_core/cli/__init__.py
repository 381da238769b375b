"""The `cropper` command. Only the chosen subcommand is imported, so that help is instant."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .. import __version__
from ..errors import CropperError


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="cropper", description="Finds the crop that a photographer would choose.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    shared = ArgumentParser(add_help=False)
    shared.add_argument("--engine", default="best", metavar="E", help="the cropper to use (default: best)")
    shared.add_argument("--device", help="cpu, cuda or mps (default: the fastest there is)")
    shared.add_argument("--json", action="store_true", help="print JSON lines, and nothing else, on standard output")

    crop = commands.add_parser("crop", parents=[shared], help="crop images")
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

    evaluate = commands.add_parser("eval", parents=[shared], help="measure quality on benchmarks")
    evaluate.set_defaults(module="evaluate")
    add = evaluate.add_argument
    add("sets", nargs="*", metavar="SET", help="gaicd, fcdb, flms, sacd, gnmc, heads, generated (default: all found)")
    add("--data", type=Path, required=True, metavar="DIR", help="a folder of sets by name, or one set's own folder")
    add("--split", default="test", help="(default: test)")
    add("--limit", type=int, metavar="N", help="only the first N images of each set")
    add("--sheets", type=Path, metavar="DIR", help="save a contact sheet for each table here")
    return parser


class ExactSize(str):
    """Text given as --size, kept apart from ratios while both stay in the order typed."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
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
