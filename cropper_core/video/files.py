"""Reads and writes clips. Video needs PyAV, the extra `video`, which ComfyUI has already."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cutting import apply_crop
from ..errors import InputError
from ..files import FORMATS, animation_frames, save_changed, writing
from ..geometry import Box, Size
from ..images import FilePath, ImageLike, reading, upright
from ..results import Crop
from ..storage import draft_for, keep_as_new

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".avi": "avi"}

_H264 = "libx264", {"crf": "18", "preset": "veryfast"}
_VP9 = "libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_UNSPECIFIED, _RGB = 2, 0
_MISSING_SECONDS = 0.1

logger = logging.getLogger(__name__)


def read_frames(path: FilePath) -> Iterator[ImageLike]:
    """Upright, and with square pixels."""
    source = Path(path)
    if source.suffix.lower() in FORMATS:
        picture = upright(source)
        yield from animation_frames(picture, source) or [picture]
        return
    with _video(source) as (container, stream), reading(source):
        end = start = 0.0
        for at, frame in enumerate(container.decode(stream)):
            start, end = (
                start if at else frame.time or 0,
                max(end, (frame.time or 0) + (frame.duration or 0) * stream.time_base),
            )
            yield _pixels(frame, stream, "rgb24")
        # A file that was cut short just stops, so only its header can tell.
        clock = stream.metadata.get("DURATION", "0").split(":")
        declared = sum(float(part) * 60**place for place, part in enumerate(reversed(clock))) - start
        if container.format.name.startswith("matroska") and end - start < declared - max(
            _MISSING_SECONDS, 0.02 * declared
        ):
            raise InputError(f"{source} is truncated: it ends after {end - start:.1f} of its {declared:.1f} seconds.")


def save_reframed(source: Path, boxes: Sequence[Box], size: Size | None, target: Path) -> Path:
    """Saves each frame's box at `target` or the first free name like it, with the sound and the timing as they were."""
    waiting = iter(boxes)

    def cut(frame: Any) -> Any:
        own = frame.shape[1::-1] if isinstance(frame, np.ndarray) else frame.size
        return apply_crop(frame, Crop(next(waiting), 0.0, own, size))

    if source.suffix.lower() in FORMATS:
        return save_changed(upright(source), source, cut, target)
    # AVI has no times for frames that are stored out of order.
    target = target if CONTAINERS.get(target.suffix.lower(), "avi") != "avi" else target.with_suffix(".mkv")
    with writing(target), draft_for(target) as draft:
        _transcode(source, cut, size or (boxes[0].width, boxes[0].height), draft, CONTAINERS[target.suffix.lower()])
        return keep_as_new(draft, target)


def _transcode(source: Path, cut: Any, size: Size, draft: Path, kind: str) -> None:
    av = _pyav()
    with _video(source) as (container, stream), av.open(str(draft), "w", kind, {"fflags": "+bitexact"}) as output:
        (codec, options), given = _VP9 if kind == "webm" else _H264, stream.codec_context
        video = output.add_stream(codec, stream.guessed_rate or 30, dict(options), width=size[0], height=size[1])
        deep = given.format.components[0].bits > 8
        video.pix_fmt = ("yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p") + "10le" * deep
        video.codec_context.time_base, video.thread_type = stream.time_base, "AUTO"
        tags = {name: getattr(given, name) for name in _COLOUR_TAGS}
        if tags["colorspace"] == _RGB:
            tags |= {"colorspace": _UNSPECIFIED, "color_range": 0}
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        sounds = {sound.index: _sound_writer(sound, output) for sound in container.streams.audio}
        # AVI stores only a rate.
        ticks = 1 / (stream.time_base * (stream.guessed_rate or 30))
        times = count(stream.start_time or 0, ticks)
        timed = container.format.name != "avi"
        layout = "rgb48le" if deep else "rgb24"
        for packet in container.demux(stream, *container.streams.audio):
            if packet.stream.type == "video":
                for frame in packet.decode():
                    made = av.VideoFrame.from_ndarray(np.ascontiguousarray(cut(_pixels(frame, stream, layout))), layout)
                    matrix = None if tags["colorspace"] == _UNSPECIFIED else tags["colorspace"]
                    made = made.reformat(
                        format=video.pix_fmt, dst_colorspace=matrix, dst_color_range=tags["color_range"]
                    )
                    made.pts = frame.pts if timed and frame.pts is not None else round(next(times))
                    made.time_base = stream.time_base
                    output.mux(video.encode(made))
            else:
                sounds[packet.stream.index](packet)
        output.mux(video.encode())


def _sound_writer(sound: Any, output: Any) -> Callable[[Any], None]:
    """Copies a track's packets, or encodes them anew if the container can't hold their codec."""
    if sound.codec_context is None:
        logger.warning("Cropper: sound track %d is in a format that can't be read, and is left out.", sound.index)
        return lambda packet: None
    try:
        track = output.add_stream_from_template(sound)
    except ValueError:
        codec = "libopus" if output.format.name == "webm" else "aac"
        track = output.add_stream(codec, 48000, layout="mono" if sound.channels == 1 else "stereo")

        def convert(packet: Any) -> None:
            for frame in [*packet.decode(), *[None] * (not packet.size)]:
                output.mux(track.encode(frame))

        return convert

    def copy(packet: Any) -> None:
        if packet.size:
            packet.stream = track
            output.mux(packet)

    return copy


def _pixels(frame: Any, stream: Any, layout: str) -> NDArray[Any]:
    pixels = frame.to_ndarray(format=layout, width=round(frame.width * (stream.sample_aspect_ratio or 1)))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    # It sends a pixel at x, y to a x + c y, b x + d y.
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5]
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


@contextmanager
def _video(source: Path) -> Iterator[tuple[Any, Any]]:
    av = _pyav()
    with reading(source):
        # A playlist, whatever its name, would make FFmpeg open the files and hosts that it lists.
        container = av.open(f"file:{source}", options={"format_whitelist": "mov,matroska,avi,mpegts,flv,asf,ogg"})
    with container:
        if not container.streams.video:
            raise InputError(f"{source} holds no video.")
        container.streams.video[0].thread_type = "AUTO"
        yield container, container.streams.video[0]


def _pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise InputError("Video files need `pip install av`.") from error
    return av
