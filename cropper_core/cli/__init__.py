"""The `cropper` command. Only the chosen subcommand is imported, so that help is instant."""

from __future__ import annotations

import gc
import glob
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from types import ModuleType

from ..errors import CropperError
from .parser import build_parser


def _expanded(path: Path) -> list[Path]:
    """Windows' shells leave wildcards to the program. Brackets are common in names, so they stand for themselves."""
    if os.path.lexists(path) or not {"*", "?"} & set(str(path)):
        return [path]
    matches = glob.glob(str(path).replace("[", "[[]"), recursive=True)
    return sorted(map(Path, matches)) or [path]


@contextmanager
def _uncollected() -> Iterator[None]:
    """What torch's import makes lasts until the end. Searching it for garbage, then and at exit, takes long."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _command(options: Namespace) -> ModuleType:
    """Those that look at many pictures find the first in `options.drafts`."""
    load = partial(import_module, f".{options.module}", __name__)
    if options.module not in ("crop", "formats", "subjects"):
        return load()
    # Imported here, so that help doesn't wait for numpy.
    from .head_start import decoding_ahead

    with decoding_ahead(options.paths, filter(None, [options.out])) as options.drafts:
        return load()


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if "paths" in options:
        options.paths = [match for path in options.paths for match in _expanded(path)]
    # Pictures up to our own limit are expected, and a file's name may not fit the console's encoding.
    warnings.filterwarnings("ignore", r"Image size \(\d+ pixels\) exceeds")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:
        # Between steps, torch's idle threads would spin on the cores that decode and save.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        # A caller that gives the arguments has a process of its own, whose collector isn't ours to change.
        with _uncollected() if arguments is None else nullcontext():
            command = _command(options)
        return int(command.run(options))
    except CropperError as error:
        print(f"cropper: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
