"""Reads a clip's frames, and saves them reframed."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry import Box, Size
from ...imaging.file_formats.animations import animation_frames
from ...imaging.finding import FORMATS
from ...imaging.pixels import ImageLike
from ...imaging.reading import FilePath, reading, upright
from ...imaging.saving import save_changed, writing
from ...results import Crop
from ...support.storage import draft_for, keep_as_new
from ..cutting import apply_crop
from .decoding import may_have_alpha, opened_video, pyav
from .encoding import Encoding, encoding_for, traits_of

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".avi": "avi"}

logger = logging.getLogger(__name__)


def read_frames(path: FilePath) -> Iterator[ImageLike]:
    """Upright, and with square pixels."""
    source = Path(path)
    if source.suffix.lower() in FORMATS:
        picture = upright(source)
        yield from animation_frames(picture, source) or [picture]
        return
    with opened_video(source) as video, reading(source):
        for frame in video.frames():
            yield video.pixels(frame, "rgba" if may_have_alpha(frame) else "rgb24")


def save_reframed(source: Path, boxes: Sequence[Box], size: Size | None, target: Path) -> Path:
    """Saves each frame's box at `target` or the first free name like it, with the sound and the timing as they were."""
    waiting = cycle(boxes)

    def cut(frame: Any) -> Any:
        own = frame.shape[1::-1] if isinstance(frame, np.ndarray) else frame.size
        return apply_crop(frame, Crop(next(waiting), 0.0, own, size))

    if source.suffix.lower() in FORMATS:
        return save_changed(upright(source), source, cut, target)
    with reading(source):
        traits = traits_of(source)
    sides = size or (boxes[0].width, boxes[0].height)
    encoding = encoding_for(traits, target.suffix, sides)
    target = target.with_suffix(encoding.suffix)
    with writing(target), draft_for(target) as draft:
        _transcode(source, cut, traits.layout, sides, encoding, draft)
        return keep_as_new(draft, target)


def _transcode(
    source: Path, cut: Callable[[Any], Any], layout: str, size: Size, encoding: Encoding, draft: Path
) -> None:
    av, kind = pyav(), CONTAINERS[encoding.suffix.lower()]
    with opened_video(source) as video, av.open(str(draft), "w", kind, {"fflags": "+bitexact"}) as output:
        track = output.add_stream(encoding.codec, video.rate, dict(encoding.options), width=size[0], height=size[1])
        track.codec_context.pix_fmt = encoding.pixel_format
        track.codec_context.thread_type = "AUTO"
        track.codec_context.time_base = video.stream.time_base
        for name, value in encoding.tags.items():
            setattr(track.codec_context, name, value)
        sounds = {sound: _sound_writer(sound, output) for sound in video.container.streams.audio}
        durations: dict[int, int] = {}

        def write(frame: Any) -> None:
            for packet in track.encode(frame):
                # Encoders give every frame the usual duration, or none.
                packet.duration = durations.pop(packet.pts)
                output.mux(packet)

        for frame, start, duration in video.timed(video.frames(sounds)):
            made = av.VideoFrame.from_ndarray(np.ascontiguousarray(cut(video.pixels(frame, layout))), layout)
            # PyAV 17 takes the BT.2020 matrix from the frame, but not as an argument.
            made.colorspace = encoding.tags["colorspace"]
            made = made.reformat(format=encoding.pixel_format, dst_color_range=encoding.tags["color_range"])
            made.pts, made.time_base = start, video.stream.time_base
            durations[start] = duration
            write(made)
        write(None)


def _sound_writer(sound: Any, output: Any) -> Callable[[Any], None]:
    """Copies a track's packets, or encodes them anew if the container can't hold their codec."""
    if sound.codec_context is None:
        logger.warning("Cropper: sound track %d is in a format that can't be read, and is left out.", sound.index)
        return lambda packet: None
    try:
        track = output.add_stream_from_template(sound)
    except ValueError:
        codec = "libopus" if output.format.name == "webm" else "aac"
        track = output.add_stream(codec, 48000, layout="mono" if sound.codec_context.channels == 1 else "stereo")

        def convert(packet: Any) -> None:
            frames = list(packet.decode())
            if not packet.size:
                # The last packet is empty, and None flushes the encoder.
                frames.append(None)
            for frame in frames:
                output.mux(track.encode(frame))

        return convert

    def copy(packet: Any) -> None:
        if packet.size:
            packet.stream = track
            output.mux(packet)

    return copy
