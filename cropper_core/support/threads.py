"""Runs slow work on other threads, so that several jobs overlap and the caller can leave at any moment."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from itertools import islice
from threading import Event, Thread, local
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 4
"""For decoding, and as many for saving, even on fewer cores: they work ahead while the model has a batch.
Each holds a picture, so this bounds the memory."""

_POLL_SECONDS = 0.05
_PARTING_SECONDS = 0.25

_this_thread = local()


class Abandoned(BaseException):
    """Ends a job whose result nobody waits for any more."""


def checkpoint() -> None:
    """Jobs call this between steps. Outside a job it does nothing."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise Abandoned


def pause(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        checkpoint()
        time.sleep(min(left, _POLL_SECONDS))


def in_flight(
    work: Callable[[Item], Result], items: Iterable[Item], count: int, poll: Callable[[], None] = checkpoint
) -> Generator[Result, None, None]:
    """`work` of each item, in order, with up to `count` under way. 0 saves quick work the threads' cost.

    `poll` is called many times a second on the caller's thread, and may raise to cancel.
    """
    if not count:
        for item in items:
            poll()
            yield work(item)
        return
    abandoned, waiting = Event(), iter(items)
    started: deque[Future[Result]] = deque()

    def run(item: Item, future: Future[Result]) -> None:
        _this_thread.abandoned = abandoned
        try:
            future.set_result(work(item))
        except BaseException as error:
            future.set_exception(error)

    try:
        while True:
            poll()
            for item in islice(waiting, count - len(started)):
                started.append(Future())
                # A pool's threads would hold up the program's exit until their sockets time out.
                Thread(target=run, args=(item, started[-1]), daemon=True).start()
            if not started:
                return
            if wait([started[0]], _POLL_SECONDS).done:
                yield started.popleft().result()
    finally:
        abandoned.set()
        wait(started, _PARTING_SECONDS)


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Waits for a blocking call, but not past `seconds` (TimeoutError) and not once the job is abandoned."""
    deadline = time.monotonic() + seconds

    def poll() -> None:
        checkpoint()
        if time.monotonic() > deadline:
            raise TimeoutError

    return next(in_flight(lambda call: call(), [work], 1, poll))
