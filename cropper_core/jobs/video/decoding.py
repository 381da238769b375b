"""Opens a video, and gives its frames and their times. It needs PyAV, the extra `video`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...imaging.reading import reading
from .filters import pyav
from .truncation import is_truncated

# FFmpeg's own decoders of these pass over the alpha.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# What FFmpeg writes as the length of an AVI that it sends down a pipe.
_UNKNOWN_FRAME_COUNT = 2**30
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_UNSPECIFIED_MATRIX = 2


class Video:
    """The first video track of an open file, which can be gone through once. Times are in the track's ticks."""

    def __init__(self, container: Any, path: Path) -> None:
        self.container, self.path = container, path
        self.stream = container.streams.video[0]
        self.rate = self.stream.guessed_rate or 30
        self.decoder = self.stream.codec_context
        if self.decoder is None:
            raise InputError(f"Can't read {path}: its video codec is unknown.")
        # Read now, since a frame with no tags of its own clears the container's.
        self.colour_tags: dict[str, int] = {name: getattr(self.decoder, name) for name in _COLOUR_TAGS}
        metadata = {name.lower(): value for name, value in self.stream.metadata.items()}
        if metadata.get("alpha_mode") == "1" and self.decoder.codec.canonical_name in _ALPHA_DECODERS:
            self.decoder = pyav().CodecContext.create(_ALPHA_DECODERS[self.decoder.codec.canonical_name], "r")
        self.decoder.thread_type = "AUTO"
        self._is_avi = container.format.name == "avi"
        self._usual_duration = max(1, round(1 / (self.stream.time_base * self.rate)))

    def frames(self, others: Mapping[Any, Callable[[Any], None]] | None = None) -> Iterator[Any]:
        """`others` maps more tracks to what takes their packets on the way."""
        takers = {track.index: take for track, take in (others or {}).items()}
        for packet in self.container.demux(self.stream, *(others or ())):
            if packet.stream.index in takers:
                takers[packet.stream.index](packet)
                continue
            with reading(self.path):
                decoded = self.decoder.decode(packet)
            for frame in decoded:
                if frame.colorspace == _UNSPECIFIED_MATRIX:
                    frame.colorspace = self.colour_tags["colorspace"]
                yield frame

    def timed(self, frames: Iterator[Any]) -> Iterator[tuple[Any, int, int]]:
        """Each of `frames` with its start and its duration."""
        after_last: tuple[Any, Any] = (None, None)
        for (frame, start), (_, following) in pairwise(chain(self._started(frames), [after_last])):
            end = self._end(start, frame.duration) if following is None else following
            yield frame, start, end - start

    def _started(self, frames: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        first = self.stream.start_time or 0
        previous, delay = None, 0
        for frame in frames:
            # An AVI has only the slots that frames are stored in, which the decoder gives back some frames late.
            stamp = frame.dts if self._is_avi else frame.pts
            if self._is_avi and previous is None and stamp is not None:
                delay = stamp - first
            if stamp is None:
                start = first if previous is None else previous + self._usual_duration
            else:
                start = stamp - delay if previous is None else max(stamp - delay, previous + 1)
            previous = start
            yield frame, start

    def _end(self, start: int, duration: int = 0) -> int:
        """Of the last frame. A screen recording can hold it for long, which only an MP4's or AVI's header says."""
        indexed = self._is_avi or "mov" in self.container.format.name
        if indexed and self.stream.duration and self.stream.frames < _UNKNOWN_FRAME_COUNT:
            declared = (self.stream.start_time or 0) + self.stream.duration
            if declared > start:
                return int(declared)
        return int(start + (duration or self._usual_duration))

    def has_steady_rate(self) -> bool:
        """But for rounding to ticks."""
        starts = sorted(packet.pts for packet in self.container.demux(self.stream) if packet.pts is not None)
        durations = np.diff([*starts, self._end(starts[-1])]) if starts else [0]
        return bool(np.ptp(durations) <= 1)


def may_have_alpha(frame: Any) -> bool:
    return bool(frame.format.has_palette or any(component.is_alpha for component in frame.format.components))


@contextmanager
def opened_video(path: Path) -> Iterator[Video]:
    av = pyav()
    with reading(path):
        if is_truncated(path):
            raise InputError(f"{path} is truncated: its end is missing. Copy, download or export it again.")
        # A playlist, whatever its name, would make FFmpeg open the files and hosts that it lists.
        container = av.open(f"file:{path}", options={"format_whitelist": "mov,matroska,avi,mpegts,flv,asf,ogg"})
    with container:
        if not container.streams.video:
            raise InputError(f"{path} holds no video.")
        yield Video(container, path)
