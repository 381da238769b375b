"""Decodes the first pictures of a run while torch loads, which takes a second or two on one core."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from threading import Event, Thread

from ..errors import InputError
from ..imaging.drafts import Draft, drafted
from ..imaging.finding import each_image
from ..support.threads import THREADS, in_flight

_MOST_PIXELS = 50_000_000
# One core is left to the import.
_DECODERS = min(max((os.cpu_count() or 1) - 1, 1), THREADS)
# A decoder needs Python's lock after each block of its file, and would wait 5 ms for it each time.
_SWITCH_SECONDS = 0.0005


@contextmanager
def decoding_ahead(paths: Iterable[Path], skip: Iterable[Path]) -> Iterator[dict[Path, Draft]]:
    """Fills a dictionary for as long as the block lasts, or until it holds enough."""
    drafts: dict[Path, Draft] = {}
    enough = Event()

    def decode(path: Path) -> int:
        # A bad file is named when its turn comes.
        with suppress(InputError):
            drafts[path] = drafted(path)
            return drafts[path].picture.width * drafts[path].picture.height
        return 0

    def decode_all() -> None:
        files = (path for path, _ in each_image(paths, skip) if path.is_file())
        held = 0
        with suppress(OSError):
            for pixels in in_flight(decode, takewhile(lambda _: not enough.is_set(), files), _DECODERS):
                held += pixels
                if held >= _MOST_PIXELS:
                    enough.set()

    usual_interval, thread = sys.getswitchinterval(), Thread(target=decode_all, daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread.start()
    try:
        yield drafts
    finally:
        enough.set()
        sys.setswitchinterval(usual_interval)
    thread.join()
